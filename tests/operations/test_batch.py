"""`tsloom batch` on real Ray, through the deaths of a worker and of its driver, and on S3."""

import io
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tsloom
from end_to_end.commands import Command
from operations.recovery import at
from operations.services import end, titled

pytestmark = pytest.mark.operations

BATCH = ("batch", "rows", "--horizon", "4", "--out", "out", "--json")


def write_rows(folder, series):
    days = np.tile(np.datetime64("2026-01-01") + np.arange(30), series)
    values = np.random.default_rng(0).gamma(9, size=len(days))
    rows = pl.DataFrame({"id": np.arange(series).repeat(30), "date": days, "y": values})
    (folder / "rows").mkdir()
    for number, part in enumerate(rows.sort("date").iter_slices(len(rows) // 3)):
        part.write_parquet(folder / "rows" / f"{number}.parquet")
    return rows


def assert_forecasts(found, rows, **options):
    wanted = tsloom.forecast(rows, 4, **options)
    assert_frame_equal(found.sort("id", "time"), wanted, rel_tol=1e-4)


def test_a_killed_driver_leaves_no_output_and_a_killed_worker_loses_nothing(tmp_path):
    rows = write_rows(tmp_path, 1000)

    def has_begun():
        return any(tmp_path.glob(".out.work/*/forecast-*.parquet"))

    first = at(Command(tmp_path, *BATCH), has_begun)
    end(first)
    assert not (tmp_path / "out").exists()

    left = set(tmp_path.glob(".out.work/*"))
    second = at(Command(tmp_path, *BATCH), lambda: not any(map(Path.exists, left)) and has_begun())
    for worker in titled(second.process, "ray::MapWorker"):
        worker.kill()
        left.add(worker)
    assert len(left) > 1
    assert second.wait().json["series"] == 1000
    assert_forecasts(pl.read_parquet(tmp_path / "out"), rows)
    assert (second.calls_out, second.survivors) == ("", [])
    assert not (tmp_path / ".out.work").exists()


def test_on_s3_a_failed_series_shows_in_the_summary_and_the_exit_code(cli, s3, tmp_path):
    rows = write_rows(tmp_path, 5).with_columns(y=pl.when(pl.col("id") > 0).then("y"))
    rows.write_parquet(content := io.BytesIO())
    s3.write("s3://lakes/batch/in/a.parquet", content.getvalue())
    places = s3.uri_with_credentials("batch/in"), "--out", s3.uri_with_credentials("batch/out")
    ended = cli(tmp_path, "batch", *places, "--horizon", "4", "--quantiles", "0.9", "--json")
    summary = json.loads(ended.stdout)
    assert (ended.code, summary["series"], summary["failed"]) == (1, 4, 1)
    assert s3.secret not in ended.stdout + ended.stderr
    assert pl.read_parquet(s3.read(summary["failures"]))["id"].to_list() == [0]
    (part,) = (path for path in s3.paths("lakes/batch/out/") if path.endswith(".parquet"))
    assert_forecasts(pl.read_parquet(s3.read(f"s3://{part}")), rows.drop_nulls(), quantiles=0.9)


def test_a_night_ends_with_a_batch_of_its_champion(cli, tmp_path):
    rows, config = write_rows(tmp_path, 5), Path(__file__).with_name("night.yaml")
    night = ("nightly", config, "train.steps=10", "nightly.suite_series=20", "--json")
    assert cli(tmp_path, *night, "--batch", "rows --out out").code == 2
    assert not (tmp_path / "data_lake").exists()
    summary = cli(tmp_path, *night, "--batch", "rows --horizon 4 --out out").json
    assert_forecasts(pl.read_parquet(tmp_path / "out"), rows, model=summary["champion"]["model"])
    line = cli(tmp_path, "schedule", config, "--cron", "@daily", "--batch", " ".join(BATCH[1:]))
    assert "'--batch=rows --horizon 4 --out out --json'" in line.stdout
