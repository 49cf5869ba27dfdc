"""The shortcuts that large lakes rely on give what the plain way gives."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from support import make_dataset
from tsloom.errors import DamagedFileError
from tsloom.lake.dataset import Dataset
from tsloom.lake.manifest import MANIFEST, FileRecord, Manifest
from tsloom.lake.storage import Location
from tsloom.series.recursion import autoregress


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return make_dataset(tmp_path_factory.mktemp("data"), 9000, 5001)


@pytest.mark.parametrize(("start", "stop"), [(0, 1), (4090, 5010), (8990, 10**6)])
def test_groups_hold_the_rows_in_index_order(data, start, stop):
    rows = data.read(start, stop, ["values"])["values"].to_pylist()
    expected = [[row for row in rows if len(row) == d] for d in sorted(set(map(len, rows)))]
    assert [group.tolist() for group in data.groups(start, stop)] == expected


def test_threads_share_a_data_set_that_verifies(data):
    shared = Dataset(data.folder, data.shards, verify=True)
    with ThreadPoolExecutor(4) as pool:
        for groups in pool.map(shared.groups, [5000] * 8, [9000] * 8):
            assert all(map(np.array_equal, groups, data.groups(5000, 9000)))


def test_a_shard_that_fails_its_checksum_fails_every_read(data):
    shards = [data.shards[0], replace(data.shards[1], sha256="0" * 64)]
    damaged = Dataset(data.folder, shards, verify=True)
    assert damaged.groups(0, 10)
    for _ in range(2):
        with pytest.raises(DamagedFileError, match="differs from its checksum"):
            damaged.groups(5000, 5002)


@pytest.mark.parametrize("count", [0, 3])
@pytest.mark.parametrize("indent", [None, 1, 2])
def test_a_manifest_reads_without_its_files_in_any_layout(tmp_path, count, indent):
    folder, lookalike = Location.of(tmp_path), {"files": [1], "text": '\n "files": [\n ],\n'}
    files = [FileRecord.of(f"shard{number}", b"", 1) for number in range(count)]
    manifest = Manifest("generate", "n", "k", 1, lookalike, {}, "f", files, lookalike, {}, "2026")
    manifest.write(folder)
    (tmp_path / MANIFEST).write_text(json.dumps((folder / MANIFEST).read_json(), indent=indent))
    assert Manifest.read(folder) == manifest
    assert Manifest.read(folder, with_files=False) == replace(manifest, files=[])


@pytest.mark.parametrize("series", [1, 7])
@pytest.mark.parametrize("lags", [0, 1, 2, 4, 5, 12])
def test_the_recursion_rounds_as_its_definition_does(series, lags):
    """Stored series must stay the same to the bit."""
    rng = np.random.default_rng(0)
    weights, drive = rng.standard_normal((series, lags)) / 4, rng.standard_normal((30, series))
    path = np.concatenate([np.zeros((lags, series)), drive])
    for step in range(30):
        path[step + lags] += (weights.T[::-1].copy() * path[step : step + lags]).sum(axis=0)
    assert np.array_equal(autoregress(weights, drive), path[lags:])
