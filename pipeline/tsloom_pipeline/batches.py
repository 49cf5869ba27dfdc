"""One `tsloom batch`, from its arguments to its published output."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from typing import Any

from rich.progress import Progress

from tsloom.applied.columns import Columns
from tsloom.applied.inputs import check_horizon, resolved
from tsloom.applied.levels import Levels
from tsloom.batch.output import Output
from tsloom.batch.settling import find_ids
from tsloom.batch.source import Source
from tsloom.errors import InputError
from tsloom.forecasting.read_options import ReadOptions
from tsloom.lake.storage import Location
from tsloom_pipeline.config.schema import MlflowConfig
from tsloom_pipeline.console import err, warn
from tsloom_pipeline.engine.locks import exclusive
from tsloom_pipeline.model_sources import given_model
from tsloom_tasks.batch import Advance, Batch
from tsloom_tasks.cluster.capacity import live_nodes
from tsloom_tasks.cluster.connection import connect

_LOG_SECONDS = 20


def run_batch(
    place: str,
    out: str,
    horizon: int,
    columns: Columns,
    levels: Levels,
    reading: ReadOptions,
    model: str,
    device: str,
    mlflow: MlflowConfig,
    lake: Location,
    address: str | None,
) -> dict[str, Any]:
    """Returns what `batch --json` prints."""
    started = time.monotonic()
    check_horizon(horizon, 1, len(levels))
    source = Source.of(place)
    output = Output.at(out, source.files)
    if "*" not in place and output.folder.name_in(Location.of(place)):
        raise InputError(f"{output.folder} is inside the input, and would be read next time.")
    ids = find_ids(source, reading, warn)
    with ExitStack() as stack:
        given = given_model(model, mlflow, lake, stack)
        forecaster = resolved(given.source or model)
        stack.enter_context(exclusive(output.lock, lambda: warn("Waiting for another batch.")))
        output.scratch.remove()  # a killed run's
        stack.callback(output.scratch.remove)
        for file in given.spec.files if given.source else ():
            assert given.source
            (output.work / "model" / file.name).write_bytes(file.read(given.source))
        stack.enter_context(redirect_stdout(sys.stderr))  # Ray prints a worker's death there
        stack.enter_context(connect(address))
        if not any(node.get("GPU" if device == "cuda" else "CPU") for node in live_nodes()):
            raise InputError(f"The cluster has no node for --device {device}. Add one.")
        shared = output.work / "model" if given.source else model
        batch = Batch(source, ids, output, shared, horizon, columns, levels, reading, device)
        done = batch.run(forecaster, stack.enter_context(_progress()), warn)
    return {
        "series": done.series,
        "failed": done.failed,
        "rows": done.series * horizon,
        "out": str(output.folder) if done.series else None,
        "failures": str(output.failures) if done.failed else None,
        "seconds": time.monotonic() - started,
    }


@contextmanager
def _progress() -> Iterator[Advance]:
    """A bar on a terminal, and plain lines in a log file."""
    bar = Progress(console=err, transient=True, redirect_stdout=False, disable=not err.is_terminal)
    task, logged = bar.add_task("Starting", total=None), [0.0]

    def advance(step: str, done: int, total: int) -> None:
        bar.update(task, description=step, completed=done, total=total)
        if not err.is_terminal and (done == total or time.monotonic() > logged[0] + _LOG_SECONDS):
            logged[0] = time.monotonic()
            err.print(f"  ... {step}: {done:,} of {total:,} parts ({done / total:.0%})")

    with bar:
        yield advance
