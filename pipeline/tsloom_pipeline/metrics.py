"""A stage's output as MLflow metrics: (key, step, value)."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from tsloom.lake.layout import Published
from tsloom.training.progress import Progress

Point = tuple[str, int, float]

_LEFT_OUT = {("context", False), ("unseen", True)}  # (experiment, whether pooled over d and q)


def safe_key(*parts: str) -> str:
    """MLflow takes few characters in a key, and nothing that looks like a relative path."""
    return "/".join(re.sub(r"[^\w\- ]", "_", part)[:100] or "_" for part in parts)


def training_points(progress: Progress) -> Iterator[Point]:
    for row in progress.history:
        yield from ((key, int(row["step"]), value) for key, value in row.items() if key != "step")


def output_points(output: Published) -> Iterator[Point]:
    details = output.manifest.details
    yield from ((key, 0, value) for key, value in details.get("metrics", {}).items())
    yield from headline_points(output)
    yield from training_points(Progress.read(output.folder))
    if output.manifest.kind == "evaluate":
        from tsloom.evaluation.results import RESULTS, read_results

        for row in read_results(output.folder / RESULTS).iter_rows(named=True):
            yield from _result_points(row)


def headline_points(output: Published) -> Iterator[Point]:
    for line in output.manifest.details.get("headlines", []):
        yield safe_key(*line["key"].split("/", 2)), 0, line["value"]


def _result_points(row: Mapping[str, Any]) -> Iterator[Point]:
    """Curves, stepped by depth, n or context length. The finer rows stay in the results table."""
    experiment = row["experiment"]
    if row["column"] is not None or (experiment, row["d"] is None) in _LEFT_OUT:
        return
    where = []
    if experiment in ("unseen", "theory_limits"):
        where = [f"d{row['d']}_q{row['q']}"]
    elif experiment in ("real", "families"):
        where = [row["dataset"]]
    stepped_by_context = experiment in ("context", "unseen")
    step = row["context"] if stepped_by_context else row["depth"] or row["n"] or 0
    yield safe_key(*where, row["metric"], row["model"]), step, row["value"]
