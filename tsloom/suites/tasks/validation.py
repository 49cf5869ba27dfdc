"""Scoring a model in training, on windows that end before any test window begins."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from tsloom.errors import InputError
from tsloom.forecasting.interface import Forecaster
from tsloom.scoring.names import NETWORK, SEASONAL_NAIVE
from tsloom.series.trained_rows import NO_ROWS, TestStarts, TrainedRows
from tsloom.suites.tasks.stored import StoredTask
from tsloom.suites.tasks.windows import Item, Piece

if TYPE_CHECKING:
    from tsloom.suites.tasks.tally import Tally

_SCORED_FROM = 0.8  # of the rows of a file in evaluate.files
_LONGEST_PAST = 2**14  # steps that are sent to a training, before its earliest window


@dataclass(frozen=True)
class TaskValidation:
    tasks: tuple[StoredTask, ...]
    tested: tuple[StoredTask, ...]  # any other tasks on the same data
    forecasts: int  # the most for a task
    scored_files: tuple[str, ...] = ()  # the sha256 of any such data whose last fifth is tested

    @classmethod
    def of(
        cls,
        tasks: Sequence[StoredTask],
        tested: Sequence[StoredTask],
        forecasts: int,
        scored_files: Iterable[str] = (),
    ) -> "TaskValidation":
        files = {sha256 for one in tasks for sha256 in one.sha256}
        others = (one for one in tested if one not in tasks and files & set(one.sha256))
        return cls(tuple(tasks), tuple(others), forecasts, tuple(sorted(files & set(scored_files))))

    def judge(self, trained: TrainedRows = NO_ROWS) -> "TaskJudge":
        """`trained` are the rows that the training takes in, which are not validated on."""
        from tsloom.suites.tasks.tally import tally

        starts = {one: _test_starts(one) for one in (*self.tasks, *self.tested)}
        pieces, notes = [], []
        for stored in self.tasks:
            tests = [starts[one] for one in starts if set(one.sha256) & set(stored.sha256)]
            share = _SCORED_FROM if set(stored.sha256) & set(self.scored_files) else 1
            piece = _before(stored, tests, share, self.forecasts).without(trained)
            if piece.windows and _loss(piece, tally({}, piece), SEASONAL_NAIVE):
                pieces.append(piece)
            else:
                notes.append(f"{stored.name} has no window to validate on whose past varies.")
        if not pieces:
            raise InputError(
                f"train.tasks: {notes[0]} Lower its num_windows, or the share of a file family."
            )
        return TaskJudge(pieces, notes)


@dataclass(frozen=True)
class TaskJudge:
    pieces: Sequence[Piece]  # one for each task
    notes: Sequence[str]

    @property
    def losses(self) -> dict[str, Callable[[Forecaster], float]]:
        return {piece.task.task_name: partial(_relative_loss, piece) for piece in self.pieces}


def _relative_loss(piece: Piece, model: Forecaster) -> float:
    """Over seasonal naive's. A failure is worst."""
    from tsloom.suites.tasks.board import relative
    from tsloom.suites.tasks.tally import tally

    found = tally({NETWORK: model}, piece)
    own, naive = (_loss(piece, found, name) for name in (NETWORK, SEASONAL_NAIVE))
    return float(relative(np.array(np.inf if own is None else own), np.array(naive)))


def _loss(piece: Piece, found: "Tally", model: str) -> float | None:
    from tsloom.suites.tasks.metrics import SQL, task_scores

    return None if (sums := found.of(model)) is None else task_scores(piece.task, sums)[SQL]


def _clock(item: Item) -> np.ndarray:
    return item.times.view(np.int64) if item.times.dtype.kind == "M" else item.times


def _items(stored: StoredTask) -> Iterator[tuple[int, int, Item]]:
    """Each with its place, and the number of all."""
    from tsloom.suites.tasks.pieces import pieces_of

    for piece in pieces_of(stored):
        for place, item in enumerate(piece.items, piece.first):
            yield place, piece.total, item


def _test_starts(stored: StoredTask) -> dict[str | None, float]:
    """The time of each id's first tested step. Under None is the earliest of all."""
    starts: dict[str | None, float] = {}
    for *_, item in _items(stored):
        tested = item.cutoffs[item.cutoffs > 0]
        starts[item.id] = _clock(item)[tested.min()] if len(tested) else np.inf
    return starts | {None: min(starts.values())}


def _before(
    stored: StoredTask, tests: Sequence[dict[str | None, float]], share: float, most: int
) -> Piece:
    """As many windows as the test has, or fewer, and then fewer ids."""
    task, items = stored.task, []
    for place, total, item in _items(stored):
        cells = max(1, most // len(item.names))
        if place % -(-total // cells):
            continue
        start = min(test.get(item.id, test[None]) for test in tests)
        end = int((_clock(item) < start).sum())
        if end and start < np.inf and start not in _clock(item):
            end -= 1  # a longer step, such as a week, that reaches into the test
        end = min(end, int(share * len(item.times)))
        cutoffs = end - task.horizon * np.arange(
            min(task.num_windows, max(1, cells // total)), 0, -1
        )
        skipped = max(0, cutoffs[0] - _LONGEST_PAST)
        cutoffs = np.where(cutoffs >= task.min_context_length, cutoffs - skipped, 0)
        items.append(replace(item.between(skipped, end), cutoffs=cutoffs))
    return Piece(task, items, 0, len(items))


def held_out_starts(tested: Sequence[StoredTask], validated: Sequence[StoredTask]) -> TestStarts:
    """For a corpus to stop at: the test windows of both, and the validation windows."""
    starts = {one: _test_starts(one) for one in (*tested, *validated)}

    def items() -> Iterator[Item]:
        for stored in starts:
            yield from (item for *_, item in _items(stored))
        for stored in validated:
            tests = [starts[one] for one in starts if set(one.sha256) & set(stored.sha256)]
            yield from _before(stored, tests, 1, sys.maxsize).items

    return TestStarts.of(
        (target, item.cutoffs[item.cutoffs > 0].min())
        for item in items()
        if item.cutoffs.any()
        for target in item.targets
    )
