from collections import Counter

import numpy as np
import pytest

from support import make_dataset
from tsloom.training.batches import Batches
from tsloom.training.config import Recipe

RECIPE = Recipe(batch_size=10, context=16, shuffle_values=17 * 3 * 200)  # buffers of 200 series


def batches(data, recipe=RECIPE, seed=0):
    return Batches(data, recipe, seed, vary_context=False)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return make_dataset(tmp_path_factory.mktemp("data"), 1000, shard_size=300)


def test_a_batch_depends_on_its_number_and_not_on_shards_or_earlier_reads(data, tmp_path):
    in_order = batches(data)
    expected = [in_order[step].values for step in range(230)]
    seeking = batches(make_dataset(tmp_path, 1000, shard_size=128))
    for step in (229, 3, 101, 100, 99, 0):
        np.testing.assert_array_equal(seeking[step].values, expected[step])
    assert not np.array_equal(batches(data, seed=1)[0].values, expected[0])


def test_one_pass_shows_nearly_every_series_once(data):
    source = batches(data)
    seen = Counter(row.tobytes() for step in range(100) for row in source[step].values)
    stored = {row.tobytes() for group in data.groups(0, 1000) for row in group}
    assert set(seen) <= stored
    assert len(seen) > 930


def test_only_one_buffer_is_read_at_a_time(data, monkeypatch):
    reads, read = [], data.variates
    monkeypatch.setattr(data, "variates", lambda a, b: reads.append((a, b)) or read(a, b))
    source = batches(data)
    source[1_000_000]
    assert len(reads) == 1
    for step in range(1_000_001, 1_000_100):
        source[step]
    assert sorted(reads) == [(start, start + 200) for start in range(0, 1000, 200)]


def test_a_tiny_data_set_is_sampled_evenly(tmp_path):
    source = batches(make_dataset(tmp_path, 7))
    seen = Counter(row.tobytes() for step in range(2100) for row in source[step].values)
    assert list(seen.values()) == pytest.approx([3000] * 7, rel=0.15)


def test_long_series_give_windows_from_everywhere(tmp_path):
    long = make_dataset(tmp_path, 1, length=40)
    target = long.groups(0, 1)[0][0, 0].tolist()
    source, starts = batches(long), set()
    for window in np.concatenate([source[step].values[:, 0] for step in range(30)]).tolist():
        start = target.index(window[0])
        assert window == target[start : start + 17]
        starts.add(start)
    assert starts == set(range(24))
