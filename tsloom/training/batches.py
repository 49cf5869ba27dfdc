"""Batch k as a pure function of (data, seed, k), read from the shards in bounded memory.

The data set is cut into buffers by series index, whatever its shards are. Each pass visits the
buffers in a fresh order, and takes a fixed number of batches from each. A batch's series all have
the same number of variates, so nothing is padded and every worker has the same work.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tsloom.errors import InputError
from tsloom.lake.dataset import Dataset
from tsloom.seeds import generator
from tsloom.series.family import log_uniform
from tsloom.training.batch import Batch
from tsloom.training.config import Recipe


class Batches:
    def __init__(
        self,
        data: Dataset,
        recipe: Recipe,
        seed: int,
        vary_context: bool,
        horizons: tuple[int, ...] = (1,),
        patch: int = 1,
    ) -> None:
        self.horizons, self.patch = horizons, patch
        window = _window(data, recipe, horizons[-1])
        self.data, self.recipe, self.seed, self.vary_context = data, recipe, seed, vary_context
        capacity = max(
            recipe.batch_size, recipe.shuffle_values // (data.length * data.max_variates)
        )
        self.buffers = math.ceil(len(data) / capacity)
        self._rounds = data.length // window  # windows that one series holds
        self._batches_per_round = math.ceil(len(data) / self.buffers / recipe.batch_size)
        self.per_pass = math.ceil(len(data) / recipe.batch_size)  # about a window of each series
        self._buffer = self._round = -1
        self._groups: list[np.ndarray] = []
        self._picks: list[tuple[np.ndarray, np.ndarray]] = []

    def __getitem__(self, step: int) -> Batch:
        round_number, place = divmod(step, self._batches_per_round)
        if round_number != self._round:
            self._start(round_number)
        group, rows = self._picks[place]
        rng = generator(self.seed, "windows", step)
        context, horizon = self.recipe.context, self.horizons[-1]
        if self.vary_context:
            context = int(rng.integers(self.recipe.min_context, context, endpoint=True))
        elif self.recipe.shorter and rng.random() < self.recipe.shorter:
            context = round(log_uniform(rng, (self.recipe.min_context, context), 1).item())
            wanted = context * log_uniform(rng, (0.02, 2), 1).item()
            horizon = next((one for one in self.horizons if one >= wanted), horizon)
        window = context + horizon
        starts = rng.integers(self.data.length - window + 1, size=(len(rows), 1))
        if (last := self.data.length - window) and np.isnan(group[rows, 0, 0]).any():
            # A short real series has padding before it, and a window should not be only that.
            first = np.isnan(group[rows, 0]).argmin(axis=1, keepdims=True)
            least = (first + min(self.recipe.min_context, context) - context).clip(0, last)
            starts = least + starts * (last - least) // last
        values = group[rows[:, None], :, starts + np.arange(window)].swapaxes(1, 2)
        if self.patch > 1:  # a series starts anywhere in its first patch
            late = rng.integers(self.patch, size=(len(rows), 1, 1))
            values = np.where(np.arange(window) < late, np.nan, values)
        if self.recipe.gaps:
            values = np.where(_gaps(rng, values.shape, self.recipe.gaps), np.nan, values)
        if self.recipe.unknown and values.shape[1] > 1 and rng.random() < self.recipe.unknown:
            values[:, rng.integers(1, values.shape[1]) :, context:] = np.nan
        return Batch(values, horizon)

    def _start(self, round_number: int) -> None:
        """Plan one sweep over a buffer's series."""
        epoch, visit = divmod(round_number // self._rounds, self.buffers)
        buffer = int(generator(self.seed, "buffers", epoch).permutation(self.buffers)[visit])
        if buffer != self._buffer:
            self._groups, self._picks = [], []  # let go of one buffer before reading the next
            start, stop = (len(self.data) * edge // self.buffers for edge in (buffer, buffer + 1))
            self._groups = self.data.groups(start, stop)

        rng = generator(self.seed, "rounds", round_number)
        sizes = list(map(len, self._groups))
        picks = _picks(rng, sizes, self._batches_per_round, self.recipe.batch_size)
        self._picks = [(self._groups[which], rows) for which, rows in picks]
        self._buffer, self._round = buffer, round_number


class EveryWindow:
    """Epochs over all windows of a data set that fits in memory. The last batch wraps round."""

    def __init__(self, data: Dataset, recipe: Recipe, seed: int, horizon: int) -> None:
        self.recipe, self.seed, self.horizon = recipe, seed, horizon
        window = _window(data, recipe, horizon)
        self._groups = [  # each [series, start, variate, time]
            sliding_window_view(group, window, axis=-1).swapaxes(1, 2)
            for group in data.groups(0, len(data))
        ]
        each = recipe.windows_in(data.length, horizon)
        self._starts = np.linspace(0, data.length - window, each).round().astype(int)
        self.per_pass = recipe.epoch_steps(len(data), data.length, horizon)
        self._epoch, self._picks = -1, list[tuple[int, np.ndarray]]()

    def __getitem__(self, step: int) -> Batch:
        epoch, place = divmod(step, self.per_pass)
        if epoch != self._epoch:
            self._epoch, self._picks = epoch, self._plan(generator(self.seed, "epochs", epoch))
        which, picks = self._picks[place]
        series, start = np.divmod(picks, len(self._starts))
        return Batch(self._groups[which][series, self._starts[start]], self.horizon)

    def _plan(self, rng: np.random.Generator) -> list[tuple[int, np.ndarray]]:
        sizes = [len(group) * len(self._starts) for group in self._groups]
        shape = self.per_pass, self.recipe.batch_size
        if len(sizes) > 1:
            return _picks(rng, sizes, *shape)
        return [(0, rows) for rows in np.resize(rng.permutation(sizes[0]), shape)]


def _picks(
    rng: np.random.Generator, sizes: Sequence[int], batches: int, batch_size: int
) -> list[tuple[int, np.ndarray]]:
    """Each batch's group, and its rows there.

    The groups are lined up, each shuffled, and batches start at even spacing along the line. So a
    group gets batches in proportion to its size, and nearly every row is used once.
    """
    orders, ends = [rng.permutation(size) for size in sizes], np.cumsum(sizes)
    positions = (rng.permutation(batches) * ends[-1] + rng.integers(ends[-1])) // batches
    return [
        (which, orders[which].take(position + np.arange(batch_size), mode="wrap"))
        for position, which in zip(positions, ends.searchsorted(positions, "right"), strict=True)
    ]


def _window(data: Dataset, recipe: Recipe, horizon: int) -> int:
    if data.length < (window := recipe.context + horizon):
        raise InputError(
            f"A context of {recipe.context} needs series of at least {window} "
            f"steps, and these have {data.length}."
        )
    return window


def _gaps(rng: np.random.Generator, shape: tuple[int, ...], share: float) -> np.ndarray:
    """Where values go missing: singly or in runs, from a few in a hundred to a half."""
    each = (*shape[:-1], 1)
    rate = log_uniform(rng, (0.01, 0.5), each) * (rng.random(each) < share)
    run = np.where(rng.random(each) < 0.5, 1, log_uniform(rng, (2, 50), each)).astype(int)
    stretch = (np.arange(shape[-1]) + rng.integers(run)) // run
    return np.take_along_axis(rng.random(shape), stretch, axis=-1) < rate
