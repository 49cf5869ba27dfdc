"""A stage's output as MLflow metrics: (key, step, value)."""

import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from tsloom.lake.layout import Published
from tsloom.lake.manifest import digest
from tsloom.suites import view_of
from tsloom.training.progress import TIME, Progress

if TYPE_CHECKING:
    import polars as pl

Point = tuple[str, int, float]

_MOST_TASK_POINTS = 500


def safe_key(*parts: str) -> str:
    """MLflow takes few characters in a key, and nothing that looks like a relative path."""
    plain = (re.sub(r"[^\w\- ]", "_", part) or "_" for part in parts)
    return "/".join(one if len(one) <= 100 else f"{one[:60]}-{digest(one)[:8]}" for one in plain)


def training_points(progress: Progress) -> Iterator[Point]:
    for row in progress.history:
        figures = (
            (safe_key(*key.split("/", 1)), row[key]) for key in row if key not in ("step", TIME)
        )
        yield from ((key, int(row["step"]), value) for key, value in figures)


def output_points(output: Published) -> Iterator[Point]:
    details = output.manifest.details
    yield from ((key, 0, value) for key, value in details.get("metrics", {}).items())
    yield from headline_points(output)
    if output.manifest.kind == "evaluate":
        from tsloom.scoring.results import RESULTS, read_results

        yield from _result_points(read_results(output.folder / RESULTS))


def headline_points(output: Published) -> Iterator[Point]:
    for line in output.manifest.details.get("headlines", []):
        yield headline_key(line), 0, line["value"]


def headline_key(line: Mapping[str, Any]) -> str:
    return safe_key(*line["key"].split("/", 2))


def parent_points(output: Published) -> Iterator[Point]:
    """What the table of runs can be sorted by."""
    yield from headline_points(output)
    if output.manifest.details.get("headlines"):
        from tsloom.scoring.results import RESULTS, read_results

        yield from task_points(read_results(output.folder / RESULTS))


def task_points(results: "pl.DataFrame") -> Iterator[Point]:
    """Each task's loss, unless there are too many for one row of a table."""
    import polars as pl

    from tsloom.scoring.names import SEASONAL_NAIVE
    from tsloom.scoring.results import OVER_SEEDS
    from tsloom.suites.tasks.metrics import SQL

    own = pl.col("model") != SEASONAL_NAIVE, pl.col("study").is_null() | OVER_SEEDS
    rows = results.filter(*own, pl.col("value").is_finite(), experiment="tasks", metric=SQL)
    for row in rows.iter_rows(named=True) if len(rows) <= _MOST_TASK_POINTS else ():
        whose = filter(None, (row["setting"], row["model"]) if row["study"] else ())
        yield safe_key(SQL, row["dataset"], *whose), 0, row["value"]


def _result_points(results: "pl.DataFrame") -> Iterator[Point]:
    """Curves, as each suite's view steps them. The finer rows stay in the results table.

    A study logs its figures over the seeds, since each seed's own stage has logged the rest.
    """
    import polars as pl

    from tsloom.scoring.results import OVER_SEEDS

    rows = results.filter(pl.col("column").is_null(), pl.col("study").is_null() | OVER_SEEDS)
    for row, where, step in view_of(results["experiment"][0]).points(rows):
        model = row["model"] + (f" over {row['versus']}" if row["versus"] else "")
        parts = *filter(None, [row["setting"]]), *where, row["metric"], model
        if row["value"] is not None:
            yield safe_key(*parts), step or 0, row["value"]
