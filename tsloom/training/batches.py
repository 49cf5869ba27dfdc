"""Batch k as a pure function of (data, seed, k). A worker makes only its own rows of it."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tsloom.errors import InputError
from tsloom.lake.series import Series
from tsloom.seeds import generator
from tsloom.series.family import log_uniform
from tsloom.training.batch import ALONE, Batch, Seat
from tsloom.training.buffers import Sampler, picks
from tsloom.training.config import Recipe


class Batches:
    def __init__(
        self,
        data: Series,
        recipe: Recipe,
        seed: int,
        vary_context: bool,
        horizons: tuple[int, ...] = (1,),
        patch: int = 1,
        seat: Seat = ALONE,
    ) -> None:
        self.horizons, self.patch = horizons, patch
        window = _window(data, recipe, horizons[-1])
        self.data, self.recipe, self.seed, self.vary_context = data, recipe, seed, vary_context
        # As many rounds as one series holds windows.
        self.sampler = Sampler(data, recipe, seed, data.length // window, seat)
        self._own = seat.rows(recipe.batch_size)
        self.per_pass = math.ceil(len(data) / recipe.batch_size)  # about a window of each series

    def __getitem__(self, step: int) -> Batch:
        """Each draw is for the whole batch, so that a row's does not depend on the workers."""
        (group, rows), whole, own = self.sampler[step], self.recipe.batch_size, self._own
        rng = generator(self.seed, "windows", step)
        context, horizon = self.recipe.context, self.horizons[-1]
        if self.vary_context:
            context = int(rng.integers(self.recipe.min_context, context, endpoint=True))
        elif self.recipe.shorter and rng.random() < self.recipe.shorter:
            context = round(log_uniform(rng, (self.recipe.min_context, context), 1).item())
            wanted = context * log_uniform(rng, (0.02, 2), 1).item()
            horizon = next((one for one in self.horizons if one >= wanted), horizon)
        window = context + horizon
        starts = rng.integers(self.data.length - window + 1, size=(whole, 1))[own]
        if (last := self.data.length - window) and np.isnan(group[rows, 0, 0]).any():
            # A short real series has padding before it, and a window should not be only that.
            first = np.isnan(group[rows, 0]).argmin(axis=1, keepdims=True)
            least = (first + min(self.recipe.min_context, context) - context).clip(0, last)
            starts = least + starts * (last - least) // last
        values = sliding_window_view(group, window, axis=-1)[rows, :, starts[:, 0]]
        if self.patch > 1:  # a series starts anywhere in its first patch
            late = rng.integers(self.patch, size=(whole, 1, 1))[own]
            values = np.where(np.arange(window) < late, np.nan, values)
        if self.recipe.gaps:
            gaps = _gaps(rng, (whole, *values.shape[1:]), self.recipe.gaps, own)
            values = np.where(gaps, np.nan, values)
        if self.recipe.unknown and values.shape[1] > 1 and rng.random() < self.recipe.unknown:
            values[:, rng.integers(1, values.shape[1]) :, context:] = np.nan
        return Batch(values, horizon)


class EveryWindow:
    """Epochs over all windows of a data set that fits in memory. The last batch wraps round."""

    def __init__(
        self, data: Series, recipe: Recipe, seed: int, horizon: int, seat: Seat = ALONE
    ) -> None:
        self.recipe, self.seed, self.horizon = recipe, seed, horizon
        self._own = seat.rows(recipe.batch_size)
        window = _window(data, recipe, horizon)
        data.expect(0, len(data))
        self._groups = [  # each [series, start, variate, time]
            sliding_window_view(group, window, axis=-1).swapaxes(1, 2)
            for group in data.groups(0, len(data))
        ]
        data.expect(0, 0)
        each = recipe.windows_in(data.length, horizon)
        self._starts = np.linspace(0, data.length - window, each).round().astype(int)
        self.per_pass = recipe.epoch_steps(len(data), data.length, horizon)
        self._epoch, self._picks = -1, list[tuple[int, np.ndarray]]()

    def __getitem__(self, step: int) -> Batch:
        epoch, place = divmod(step, self.per_pass)
        if epoch != self._epoch:
            self._epoch, self._picks = epoch, self._plan(generator(self.seed, "epochs", epoch))
        which, windows = self._picks[place]
        series, start = np.divmod(windows[self._own], len(self._starts))
        return Batch(self._groups[which][series, self._starts[start]], self.horizon)

    def _plan(self, rng: np.random.Generator) -> list[tuple[int, np.ndarray]]:
        sizes = [len(group) * len(self._starts) for group in self._groups]
        shape = self.per_pass, self.recipe.batch_size
        if len(sizes) > 1:
            (orders, found), rows = picks(rng, sizes, self.per_pass), np.arange(shape[1])
            return [(which, orders[which].take(at + rows, mode="wrap")) for which, at in found]
        return [(0, rows) for rows in np.resize(rng.permutation(sizes[0]), shape)]


def _window(data: Series, recipe: Recipe, horizon: int) -> int:
    if data.length < (window := recipe.context + horizon):
        raise InputError(
            f"A context of {recipe.context} needs series of at least {window} "
            f"steps, and these have {data.length}."
        )
    return window


def _gaps(rng: np.random.Generator, shape: tuple[int, ...], share: float, own: slice) -> np.ndarray:
    """Where values go missing: singly or in runs, from a few in a hundred to a half."""
    each = (*shape[:-1], 1)
    rate = (log_uniform(rng, (0.01, 0.5), each) * (rng.random(each) < share))[own]
    run = np.where(rng.random(each) < 0.5, 1, log_uniform(rng, (2, 50), each)).astype(int)
    offset, dice = rng.integers(run)[own], rng.random(shape)[own]
    gaps, some = np.zeros(dice.shape, bool), rate[..., 0] > 0
    stretch = (np.arange(shape[-1]) + offset[some]) // run[own][some]
    gaps[some] = np.take_along_axis(dice[some], stretch, axis=-1) < rate[some]
    return gaps
