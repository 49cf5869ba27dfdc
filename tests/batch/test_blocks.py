"""A batch's steps without Ray, against `tsloom.forecast` on all the rows at once."""

import numpy as np
import polars as pl
import pyarrow.dataset as ds
import pytest
from polars.testing import assert_frame_equal

import tsloom
from tsloom.applied.columns import Columns
from tsloom.batch import settling, source
from tsloom.batch.blocks import Sorter, Survey
from tsloom.batch.job import Job, write_parquet
from tsloom.batch.output import Output
from tsloom.errors import InputError
from tsloom.forecasting.interface import Forecast, Forecaster
from tsloom.forecasting.read_options import ReadOptions
from tsloom.lake.storage import Location

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

HORIZON, LEVELS, BLOCKS, IDS = 3, (0.05, 0.5), 16, 24


class Fingerprint(Forecaster):
    """Its forecast changes with every value that it is given, and with each one's place."""

    reads_future = True

    def _answer(self, question):
        values, future = question.values[..., ::-1], question.future
        weights = np.cos(np.arange(values.shape[2])) * np.arange(1, values.shape[1] + 1)[:, None]
        mean = 1e3 + np.nansum(values * weights, axis=(1, 2))[:, None] + np.arange(question.horizon)
        if future is not None:
            mean += np.nansum(future * weights[:, :1], axis=1)
        return question.at_levels(Forecast.gaussian(mean, np.ones_like(mean)))

    def _predict(self, values, horizon): ...


def panel(every="1d", steps=40, start="2026-01-05", ids=range(IDS), zone=None):
    first = pl.lit(start).str.to_datetime(time_zone=zone)
    times = pl.select(first.dt.offset_by(pl.format(f"{{}}{every[1:]}", pl.int_range(steps))))
    rows = pl.DataFrame({"id": ids}).join(times.select(time=pl.first()), how="cross")
    return rows.with_columns(y=np.random.default_rng(0).gamma(5, size=len(rows)))


ID, TIME, STEP = pl.col("id"), pl.col("time"), pl.int_range(pl.len()).over("id")
ROWS = pl.int_range(pl.len())
PLANNED = panel().with_columns(
    y=pl.when(STEP < 37).then("y"),
    price=(ROWS * 7 % 5).cast(float),
    offer=pl.when((ID == 5) & (STEP == 9))
    .then(pl.lit("rare"))
    .when(STEP % 7 < ID % 7)
    .then(pl.lit("mail"))
    .otherwise(pl.lit("radio")),
)
CASES = {
    "days": (panel().with_columns(TIME.dt.date()), {}),
    "text ids": (panel().with_columns(pl.format("00{}", ID).alias("id")), {}),
    "one id, alone every other day": (panel().filter((ID != 3) | (STEP % 3 != 1)), {}),
    "ids of one or two rows": (panel("1mo").filter((ID > 8) | (STEP < 1 + ID % 2)), {}),
    "weekdays": (panel().filter(TIME.dt.weekday() < 6, (ID > 8) | (STEP < 4)), {}),
    "a few monthly ids": (pl.concat([panel(), panel("1mo", ids=[50, 51])]), {}),
    "hours over a clock change": (panel("1h", 60, "2026-03-27", zone="Europe/Berlin"), {}),
    "day-first text": (
        panel().filter((ID > 8) | (STEP < 2)).with_columns(TIME.dt.to_string("%d/%m/%Y")),
        {},
    ),
    "step numbers": (panel().with_columns(time=5 * STEP).filter((ID > 8) | (STEP % 9 == 0)), {}),
    "two id columns": (
        panel().select(
            store=pl.format("s{}", ID // 6), item=pl.format("i{}", ID % 6), time=TIME, y="y"
        ),
        {},
    ),
    "a column that few ids have": (panel().with_columns(z=pl.when(ID == 7).then("y")), {}),
    "a date that few ids have": (
        panel().with_columns(launch=pl.date(2020, 1, 1 + ID), at=pl.time(9)),
        {},
    ),
    "decimal commas": (
        panel().with_columns(
            y=pl.when((ID < 12) & (STEP == 1))
            .then(pl.lit("3,5"))
            .otherwise(pl.format("1,{}", 100 + STEP))
        ),
        {},
    ),
    "a symbol before the id": (
        panel().select(pl.lit("x").alias("symbol"), ID.alias("unique_id"), TIME, "y"),
        {},
    ),
    "a plan": (PLANNED, {"target": "y"}),
    "named covariates": (
        PLANNED,
        {"target": "y", "known": "offer", "covariates": "price", "holidays": "DE"},
    ),
    "a log": (
        pl.concat([panel()] * 2).filter(ROWS * 37 % 101 < 95 - 3 * ID),
        {"reading": ReadOptions(duplicates="sum", absent="zero")},
    ),
}


@pytest.fixture(params=["all rows", "a sample"])
def settled_on(request, monkeypatch):
    monkeypatch.setattr(source, "ROWS_PER_PIECE", 300)
    if request.param == "a sample":
        monkeypatch.setattr(settling, "READ_WHOLE", 500)
        monkeypatch.setattr(settling, "_SAMPLE_ROWS", 400)
        monkeypatch.setattr(source, "_ROWS_PER_READ", 50)


def batch(rows, folder, reading=ReadOptions(), **columns):  # noqa: B008
    """The forecasts and the failures."""
    for number, part in enumerate(() if rows is None else rows.iter_slices(350)):
        (folder / "in").mkdir(exist_ok=True)
        part.write_parquet(folder / "in" / f"{number:03}.parquet", row_group_size=100)
    given = source.Source.of(str(folder / "in"))
    output, ids = (
        Output.at(str(folder / "out"), given.files),
        settling.find_ids(given, reading, print),
    )
    files, surveys = zip(*map(Sorter(ids, BLOCKS, output.work).sort, given.pieces), strict=True)
    files, survey = [file for own in files for file in own], Survey.joined(surveys)
    settled, table = settling.settle(files, given, survey, ids, reading, Columns(**columns))
    asked = Columns(**columns), HORIZON, LEVELS, table.past(table.series[0]).dtype
    job = Job(settled, *asked, files, output.work)
    done = [job.run(block, Fingerprint()) for block in range(BLOCKS)]
    failures = [job.failures_file(block) for block, one in enumerate(done) if one.failed]
    output.publish([name for one in done for name in one.files], failures)
    return pl.read_parquet(folder / "out"), pl.read_parquet(
        output.failures.path
    ) if failures else None


def assert_forecasts(found, rows, **options):
    wanted = tsloom.forecast(rows, HORIZON, model=Fingerprint(), quantiles=LEVELS, **options)
    assert_frame_equal(found, wanted, check_row_order=False, rel_tol=1e-12)


@pytest.mark.parametrize("case", CASES)
def test_shuffled_rows_in_blocks_give_what_one_read_gives(case, settled_on, tmp_path):
    rows, options = CASES[case]
    rows = rows.sample(fraction=1, shuffle=True, seed=0)
    assert_forecasts(batch(rows, tmp_path, **options)[0], rows, **options)


def test_each_bad_series_is_set_aside_with_its_reason_and_its_row(settled_on, tmp_path):
    good = PLANNED.filter(ID > 2)
    empty = PLANNED.filter(id=0).with_columns(y=pl.lit(None, pl.Float64))
    twice = pl.concat([PLANNED.filter(id=1), PLANNED.filter(id=1).head(1).with_columns(y=99.5)])
    nameless = PLANNED.head(1).with_columns(id=pl.lit(None, pl.Int64))
    rows = pl.concat([good, empty, twice, PLANNED.filter(id=2).head(38), nameless])
    found, failures = batch(rows, tmp_path, target="y", known="price")
    assert_forecasts(found, good, target="y", known="price")
    reasons = dict(failures.select("id", "reason").rows())
    assert set(reasons) == {0, 1, 2, None}
    assert "no value" in reasons[0]
    assert f"line {len(good) + 81} is the same time step" in reasons[1]
    assert "plan is shorter than the horizon" in reasons[2]
    assert "has no 'id'" in reasons[None]
    assert ds.dataset(tmp_path / "out").count_rows() == len(found)


def test_a_second_batch_replaces_the_first_and_its_failures(tmp_path):
    assert batch(panel().with_columns(y=pl.when(ID > 0).then("y")), tmp_path)[1] is not None
    found, _ = batch(rows := panel(ids=range(100, 100 + IDS)), tmp_path)
    assert_forecasts(found, rows)
    assert not (tmp_path / "out.failures.parquet").exists()


def test_an_output_that_was_cut_short_cannot_be_read(tmp_path):
    batch(panel(), tmp_path)
    output = Output.at(str(tmp_path / "out"), [])
    write_parquet(output.work / "forecast-0-0.parquet", panel())
    with pytest.raises(FileNotFoundError):
        output.publish(["forecast-0-0.parquet", "forecast-1-0.parquet"], [])
    assert not (tmp_path / "out" / "_SUCCESS").exists()
    for read in (pl.read_parquet, lambda folder: ds.dataset(folder).to_table()):
        with pytest.raises(Exception, match=r"(?i)parquet"):
            read(tmp_path / "out")


@pytest.mark.parametrize(
    ("file", "problem"),
    [
        ("out/notes.txt", "no batch wrote"),
        ("out", "is a file"),
        ("out.failures.parquet", "in the way"),
        ("out/forecast-1-1.parquet", "among the inputs"),
    ],
)
def test_it_replaces_nothing_of_the_users(file, problem, tmp_path):
    (place := Location.of(tmp_path / file)).write_bytes(b"mine")
    with pytest.raises(InputError, match=problem):
        Output.at(str(tmp_path / "out"), [place] * ("inputs" in problem))


def test_files_that_do_not_fit_together_are_named(tmp_path):
    panel().write_parquet(tmp_path / "a.parquet")
    panel().drop("y").write_parquet(tmp_path / "b.parquet")
    with pytest.raises(InputError, match=r"b\.parquet lacks the column 'y'"):
        source.Source.of(str(tmp_path))
    (tmp_path / "b.parquet").write_bytes(b"PAR1")
    with pytest.raises(InputError, match=r"b\.parquet"):
        source.Source.of(str(tmp_path))


def test_a_bad_series_changes_no_other_and_one_with_no_times_is_reported(tmp_path):
    good = panel().filter((STEP < 30) | (ID == 2), ID != 1, ID != 3)
    twice = pl.concat([panel().filter(id=1), panel().filter(id=1).with_columns(y=0.5)]).sort(
        "time"
    )[:5]
    timeless = panel().filter(id=3).head(2).with_columns(time=None)
    reading = ReadOptions(absent="zero")
    found, failures = batch(pl.concat([good, twice, timeless]), tmp_path, reading)
    assert_forecasts(found, good, reading=reading)
    assert sorted(failures["id"]) == [1, 3]


def test_row_numbers_are_not_taken_for_ids(settled_on, tmp_path):
    rows = (
        panel()
        .select(id=ROWS, store=pl.format("s{}", ID % 4), time=TIME, y="y", n=ID)
        .filter(pl.col("n") < 4)
        .drop("n")
    )
    rows = pl.concat(
        [rows.with_columns(TIME + pl.duration(days=40 * n)) for n in range(5)]
    ).with_columns(id=ROWS)
    found, _ = batch(rows, tmp_path, target="y")
    assert_forecasts(found, rows, target="y")


@pytest.mark.parametrize("ids", [["007", "7"], [3]])
def test_folders_give_ids_as_they_are_written_and_no_targets(ids, tmp_path):
    rows = panel(ids=ids)
    for (name, month), part in rows.group_by("id", TIME.dt.month()):
        (folder := tmp_path / f"in/id={name}/batch={month}").mkdir(parents=True)
        part.drop("id").write_parquet(folder / "a.parquet")
    assert_forecasts(batch(None, tmp_path)[0], rows)


def test_what_polars_and_pandas_write_is_read(tmp_path):
    panel().write_parquet(tmp_path / "a/in", partition_by="id")
    assert_forecasts(batch(None, tmp_path / "a")[0], panel())
    (tmp_path / "in").mkdir()
    first, second = (part.to_pandas() for part in panel().iter_slices(500))
    first.to_parquet(tmp_path / "in/a.parquet")
    second.sample(frac=1, random_state=0).to_parquet(tmp_path / "in/b.parquet")
    assert_forecasts(batch(None, tmp_path)[0], panel())
