"""A corpus's files, as they are really stored, to pieces and windows. No Ray is used."""

import os
import pathlib
import shutil
from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tsloom.corpus import long_rows, packing
from tsloom.corpus.files import Names
from tsloom.corpus.listing import Listing
from tsloom.corpus.pieces import Rules, read_piece
from tsloom.errors import InputError
from tsloom.lake.storage import Location
from tsloom.series import trained_rows
from tsloom.series.families.corpus import Corpus
from tsloom.series.trained_rows import TrainedRows
from tsloom.suites.tasks.stored import stored_tasks
from tsloom.suites.tasks.validation import held_out_starts
from tsloom_pipeline.config.presets import load_config
from tsloom_pipeline.studies.graph import build_stages

RANDOM = np.random.default_rng(0)
SERIES = [RANDOM.normal(size=length).astype(np.float32) for length in (50, 200, 2000)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "corpus").mkdir()
    monkeypatch.chdir(tmp_path / "corpus")


class Packed:
    def __init__(self, tests=(), **names):
        self.folder, files = Location.of("../packed"), Listing.of(".").files
        self.folder.remove()
        rules = Rules(4096, 0.05, trained_rows.TestStarts.of(tests))
        first, spills = packing.read_files(self.folder, files, 0, Names(**names), rules)
        shares = enumerate(long_rows.shares(spills, 10**6))
        packers = [first, *(packing.join_rows(self.folder, *share, rules) for share in shares)]
        self.tally = sum((one.tally for one in packers), Counter())
        self.pieces = [piece for one in packers for piece in one.pieces]
        self.rows = TrainedRows.joined([marks for one in packers for marks in one.marks])

    def family(self, split, **settings):
        files, _, weights = zip(*(one for one in self.pieces if one.split == split), strict=True)
        return Corpus("", **settings).holding(partial(read_piece, self.folder, files), weights)

    def series(self, split):
        files = [one.file for one in self.pieces if one.split == split]
        found = (read_piece(self.folder, files, n).series for n in range(len(files)))
        return sorted((one for own in found for one in own), key=lambda one: one.shape)


def long_frame():
    start = pd.Timestamp("2024-01-01")
    return pd.concat(
        pd.DataFrame(
            {"unique_id": f"s{n}", "ds": pd.date_range(start, periods=len(y), freq="h"), "y": y}
        )
        for n, y in enumerate(SERIES)
    ).reset_index(drop=True)


def arrow(table, name, writer):
    with writer(name, table.schema) as file:
        file.write_table(table, max_chunksize=2)


def lotsa():
    table = pa.table(
        {
            "item_id": list("abc"),
            "start": [pd.Timestamp(0)] * 3,
            "freq": ["H"] * 3,
            "target": SERIES,
            "past_feat_dynamic_real": [[list(y)] for y in SERIES],
        }
    )
    arrow(table, "data-00000-of-00001.arrow", pa.ipc.new_stream)
    pathlib.Path("dataset_info.json").write_text("{}")


def chronos():
    times = [pd.date_range("2024", periods=len(y)).to_numpy() for y in SERIES]
    pq.write_table(pa.table({"id": list("abc"), "timestamp": times, "power": SERIES}), "a.parquet")


def gluonts():
    table = pa.table(
        {"start": [pd.Timestamp(0)] * 3, "target": SERIES, "feat_static_cat": [[1]] * 3}
    )
    arrow(table, "train.arrow", pa.ipc.new_file)


def shuffled_over_files():
    rows = long_frame().sample(frac=1, random_state=0)
    for number in range(3):
        rows[number::3].to_parquet(f"part-{number}.parquet")
    pathlib.Path("_SUCCESS").touch()


def partitioned_by_day():
    rows = long_frame()
    rows.assign(day=rows["ds"].dt.dayofyear // 30).to_parquet(".", partition_cols=["day"])


def with_text_dates_and_whole_ids():
    rows = long_frame()
    rows.assign(ds=rows["ds"].astype(str), unique_id=pd.factorize(rows["unique_id"])[0]).to_parquet(
        "a.pq"
    )


def with_no_times():
    pl.from_pandas(long_frame()[["unique_id", "y"]]).write_ipc("a.feather")


def a_file_each():
    for number, y in enumerate(SERIES):
        pq.write_table(pa.table({"value": y}), f"{number}.parquet")


def one_id_in_several_sets():
    for name, rows in long_frame().groupby("unique_id"):
        rows.assign(unique_id="T1").to_parquet(f"{name}.parquet")


@pytest.mark.parametrize(
    "write",
    [
        lotsa,
        chronos,
        gluonts,
        shuffled_over_files,
        partitioned_by_day,
        with_text_dates_and_whole_ids,
        with_no_times,
        a_file_each,
        one_id_in_several_sets,
    ],
)
def test_every_layout_gives_the_same_series_and_holds_the_long_ones_end_out(write):
    write()
    packed = Packed()
    wanted = [y / y.std() for y in SERIES]
    for found, own in zip(packed.series("train"), [*wanted[:2], wanted[2][:1900]], strict=True):
        np.testing.assert_allclose(found[0], own, rtol=1e-5)
    np.testing.assert_allclose(packed.series("validation"), [[wanted[2][1900:]]], rtol=1e-5)
    assert [packed.rows.first_unseen(np.r_[y, 1, 2]) for y in SERIES] == [50, 200, 2000]


@pytest.mark.parametrize("form", ["nested", "flat", "columns"])
def test_variates_stay_together_and_a_window_has_some_of_them(form):
    values = np.arange(1, 7)[:, None] + np.sin(np.arange(300.0))
    columns = {
        "nested": {"target": pa.array([values.tolist()], pa.list_(pa.list_(pa.float32()), 6))},
        "flat": {"target": [values.ravel()], "target._np_shape": [[6, 300]]},
        "columns": {f"v{n}": row for n, row in enumerate(values)},
    }
    pq.write_table(pa.table(columns[form]), "a.parquet")
    (draws,) = Packed().family("train", variates=3).draw(RANDOM, 20, 50)
    assert draws.values.shape == (20, 3, 50)
    np.testing.assert_allclose(np.diff(draws.values[:, 0]), np.diff(draws.values[:, 2]), atol=1e-4)


def test_absent_rows_nulls_and_infinities_are_gaps_in_monthly_data():
    y = np.arange(100.0)
    y[3], y[4] = np.nan, np.inf
    pd.DataFrame({"date": pd.date_range("2000", periods=100, freq="MS"), "y": y}).drop(
        [10, 11]
    ).to_parquet("a.parquet")
    (series,) = Packed().series("train")
    assert np.flatnonzero(np.isnan(series)).tolist() == [3, 4, 10, 11]


def test_unusable_series_are_counted():
    pq.write_table(
        pa.table({"target": [SERIES[2], [1, 2], None, [], [np.nan] * 20, [5] * 20]}), "a.parquet"
    )
    pd.DataFrame({"id": "x", "t": [0, *range(20)], "y": range(21)}).to_parquet("b.parquet")
    tally = Packed().tally
    assert [tally[name] for name in ("used", "short", "constant", "repeated")] == [1, 4, 1, 1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "cannot be read"),
        (b"PAR1 and then cut short", "cannot be read"),
        (b"a,b\n1,2\n" * 9, "cannot be read"),
        ({"words": ["a"]}, "no column of numbers"),
        ({"shop": ["a"], "y": [1]}, "'shop' may say which series"),
        ({"date": ["soon"], "y": [1]}, "time column 'date'"),
    ],
)
def test_a_bad_file_is_named(content, message):
    chronos()
    if isinstance(content, bytes):
        pathlib.Path("bad.parquet").write_bytes(content)
    else:
        pq.write_table(pa.table(content), "bad.parquet")
    with pytest.raises(InputError, match=f"bad.parquet.*{message}"):
        Packed()


def test_a_few_long_series_do_not_crowd_out_the_rest():
    short = [np.r_[1 + RANDOM.random(199), 3] for _ in range(300)]
    long = [-1 - RANDOM.random(300_000) for _ in range(2)]
    pq.write_table(pa.table({"target": short + long}), "a.parquet")
    family = Packed().family("train")
    windows = np.concatenate([one.values for _ in range(20) for one in family.draw(RANDOM, 64, 30)])
    assert np.mean(windows[:, 0, -1] < 0) == pytest.approx(
        2 * 4096 / (2 * 4096 + 285 * 200), abs=0.06
    )


def test_short_series_are_held_out_whole_and_windows_end_on_a_value():
    pq.write_table(pa.table({"target": list(RANDOM.normal(size=(400, 30)))}), "a.parquet")
    packed = Packed()
    train, validation = (
        {one.tobytes() for one in packed.series(split)} for split in ("train", "validation")
    )
    assert (len(train | validation), len(train & validation)) == (400, 0)
    assert 10 < len(validation) < 35
    (draws,) = packed.family("train").draw(RANDOM, 50, 40)
    assert np.isnan(draws.values[..., :10]).all()
    assert np.isfinite(draws.values[..., -15:]).all()


@pytest.mark.parametrize("first", [0, 700, 1495, 1800])
def test_any_copy_of_a_tested_series_stops_before_its_test(first):
    other = RANDOM.normal(size=2000).astype(np.float32)
    pq.write_table(
        pa.table({"target": [[SERIES[2][first:], other[first:]], [SERIES[1]]]}), "a.parquet"
    )
    packed = Packed(tests=[(SERIES[2].astype(float), 1500)])
    assert packed.tally["cut"] == 1
    assert packed.tally["values"] == 200 + (2 * (1500 - first) if first < 1495 else 0)


def test_its_key_follows_its_files_and_not_its_place(tmp_path):
    def key(path="."):
        config = load_config("smoke", [f"data.families={{corpus: {{path: '{path}'}}, ar: 2}}"])
        return {one.name: one.key for one in build_stages(config)}["pretrain-main"]

    a_file_each()
    seen = [key()]
    assert (
        key("*.parquet")
        == key(shutil.copytree(".", tmp_path / "copy"))
        == key("**/*.parquet")
        == seen[0]
    )
    pq.write_table(pa.table({"value": SERIES[0][::-1]}), "0.parquet")
    os.utime("0.parquet", (1, 1))
    seen.append(key())
    chronos()
    seen.append(key())
    pathlib.Path("1.parquet").unlink()
    assert len({*seen, key()}) == 4
    with pytest.raises(InputError, match=r"corpus\.path: there is no Parquet or Arrow file"):
        key("absent")


def test_a_sparse_tasks_windows_cut_no_other_series():
    own, *others = RANDOM.poisson(0.3, (200, 100)).astype(float)
    own[-12:] = 0
    pq.write_table(pa.table({"target": [own, *others]}), "a.parquet")
    tally = Packed(tests=[(own, 88)]).tally
    assert (tally["cut"], tally["values"]) == (1, 199 * 100 + 88)


def test_it_stops_before_validation_windows_that_an_earlier_test_has_moved():
    y = RANDOM.normal(size=3000)
    pq.write_table(pa.table({"timestamp": range(3000), "target": y}), "a.parquet")
    pathlib.Path("t.yaml").write_text(
        "tasks: [{dataset_path: a.parquet, horizon: 48, num_windows: 10, task_name: a}, "
        "{dataset_path: a.parquet, horizon: 24, num_windows: 5, task_name: b}]"
    )
    tested, validated = stored_tasks(pathlib.Path("t.yaml"))
    assert held_out_starts([tested], [validated]).first_in(y) == 3000 - 480 - 120


def test_a_glob_can_name_folders_and_a_test_part_is_refused():
    for name in ("m4_a/train/x.arrow", "m4_a/test/x.arrow", "m4_b/x.arrow", "other/x.arrow"):
        pathlib.Path(name).parent.mkdir(parents=True, exist_ok=True)
        pathlib.Path(name).touch()
    assert [Listing.of(one).count for one in ("*_b", "**/train*", "*/*.arrow")] == [1, 1, 2]
    assert Listing.of("m4_b/x.arrow").count == 1
    with pytest.raises(InputError, match="test part"):
        Listing.of("m4_*")
