"""A batch of forecasts on Ray Data. `tsloom.batch` has its steps."""

import logging
import re
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import cloudpickle

from tsloom.applied.columns import Columns, named_columns
from tsloom.applied.inputs import Warn, resolved
from tsloom.applied.levels import Levels
from tsloom.batch.blocks import Sorter, Survey
from tsloom.batch.job import Done, Job
from tsloom.batch.output import Output
from tsloom.batch.settling import settle
from tsloom.batch.source import Source
from tsloom.errors import InputError, TsloomError
from tsloom.forecasting.interface import Forecaster
from tsloom.forecasting.read_options import ReadOptions
from tsloom.forecasting.spelling import flags, spelled_as
from tsloom.lake.storage import Location
from tsloom.plug_ins.loading import carrying
from tsloom_tasks.cluster.capacity import live_nodes, node_selector
from tsloom_tasks.cluster.restarts import RESTARTS

Advance = Callable[[str, int, int], None]  # what is being done, and how many of how many parts

_ROWS_PER_BLOCK = 2**12, 2**19  # small data has small blocks, to give every worker some
_MOST_WARNINGS = 10


@dataclass(frozen=True)
class Batch:
    source: Source
    ids: list[str]
    output: Output
    model: str | Location  # a peer's name, or a folder that every node can read
    horizon: int
    columns: Columns
    levels: Levels
    reading: ReadOptions
    device: str

    def run(self, model: Forecaster, advance: Advance, warn: Warn) -> Done:
        gpus = int(self.device == "cuda")
        workers = int(sum(node.get("GPU" if gpus else "CPU", 0) for node in live_nodes()))
        least, most = _ROWS_PER_BLOCK
        blocks = -(-self.source.rows // min(max(self.source.rows // (4 * workers), least), most))
        job = self._job(blocks, model, advance)
        total, failures, warned = Done(), [], set[str]()
        forecast = partial(_forecast, job, self.model, self.device)
        results = _mapped(
            forecast,
            blocks,
            self.output.work / "forecasts",
            partial(advance, "Forecasting"),
            gpus,
            workers,
        )
        for block, done in results:
            total.series, total.failed = total.series + done.series, total.failed + done.failed
            total.files += done.files
            failures += [job.failures_file(block)] * bool(done.failed)
            for warning in done.warnings:  # every block has its own examples of the same
                kind = re.sub(r"'[^']*'|\(.*\)|[\d,]+", "", warning)
                if kind not in warned and len(warned) < _MOST_WARNINGS:
                    warned.add(kind)
                    warn(f"In one block: {warning}" if blocks > 1 else warning)
        self.output.publish(total.files, failures)
        return total

    def _job(self, blocks: int, model: Forecaster, advance: Advance) -> Job:
        sorter, pieces = Sorter(self.ids, blocks, self.output.work / "blocks"), self.source.pieces
        sorting = partial(advance, "Sorting rows by id")
        found = dict(
            _mapped(
                lambda number: sorter.sort(pieces[number]),
                len(pieces),
                self.output.work / "sorts",
                sorting,
            )
        )
        files = [file for number in sorted(found) for file in found[number][0]]
        survey = Survey.joined([found[number][1] for number in sorted(found)])
        reading, table = settle(files, self.source, survey, self.ids, self.reading, self.columns)
        named_columns(table, self.columns)[1].check_read_by(model)
        if self.columns.holidays and table.series[0].times is None:
            raise InputError("--holidays needs dates, and the input has none. Leave it out.")
        time_type = table.past(table.series[0]).dtype
        wanted = self.columns, self.horizon, self.levels, time_type
        return Job(reading, *wanted, files, self.output.work)


_opened: dict[tuple[str | Location, str], Forecaster] = {}  # by each worker, once


def _forecast(job: Job, model: str | Location, device: str, block: int) -> Done:
    import torch

    if (model, device) not in _opened:
        torch.set_num_threads(1)
        _opened[model, device] = resolved(model).on(device)
    with spelled_as(flags):
        return job.run(block, _opened[model, device])


def _count_try(tries: Location) -> None:
    """Ray Data would repeat a part without end, even one that kills every worker."""
    if len(tries.children()) > RESTARTS:
        raise TsloomError(
            f"One part lost its worker {RESTARTS + 1} times, and the output is as it was. If "
            "memory is short, give Ray fewer CPUs on each node. Ray's logs have the cause."
        )
    (tries / uuid.uuid4().hex).write_bytes(b"")


def _mapped(
    work: Callable[[int], Any],
    count: int,
    tries: Location,
    advance: Callable[[int, int], None],
    gpus: int = 0,
    actors: int = 0,
) -> Iterator[tuple[int, Any]]:
    """Each number under `count`, with its result. Ray repeats a call whose worker dies."""
    import ray
    import ray.data

    work = carrying(work)

    class Worker:
        def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
            try:
                _count_try(tries / str(row["id"]))
                result = work(int(row["id"]))
            except TsloomError as error:  # Ray would bury it in a traceback
                result = error
            return {"id": row["id"], "result": cloudpickle.dumps(result)}

    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    numbers = ray.data.from_items([{"id": one} for one in range(count)], override_num_blocks=count)
    numbers.context.enable_progress_bars = numbers.context.print_on_execution_start = False
    needs: dict[str, Any] = {"num_cpus": 1, "num_gpus": gpus, "label_selector": node_selector(gpus)}
    if actors:
        size = min(actors, count)
        pool = ray.data.ActorPoolStrategy(size=size, max_tasks_in_flight_per_actor=1)
        results = numbers.map(Worker, compute=pool, **needs)
    else:
        results = numbers.map(lambda row: Worker()(row), **needs)
    advance(0, count)
    try:
        for done, batch in enumerate(results.iter_batches(batch_size=1, prefetch_batches=0), 1):
            if isinstance(result := cloudpickle.loads(batch["result"][0]), TsloomError):
                raise result
            advance(done, count)
            yield int(batch["id"][0]), result
    except ray.exceptions.RayError as error:
        raise TsloomError(f"A worker failed, and the output is as it was. {error}") from None
