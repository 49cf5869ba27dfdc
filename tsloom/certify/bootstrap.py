"""95% intervals, from fitting the model again to series simulated from it."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.signal import lfilter
from scipy.stats import t as student

from tsloom.certify.fits import Fit, refit
from tsloom.certify.sample import standardise
from tsloom.seeds import generator
from tsloom.series.arma_filter import truncated_precision
from tsloom.series.certificates import THRESHOLDS, certify_blocks, var_blocks

_BATCH_VALUES = 4_000_000  # simulated at once
_ARMA_TERMS = 4096  # MAX_MA_RADIUS to this power is 1e-18


def resample(fit: Fit, values: np.ndarray, count: int, seed: int) -> list[Fit]:
    # The user's deviations were estimated too, so each series is standardised by its own.
    return [refit(standardise(series), fit) for series in _simulate(fit, values, count, seed)]


def interval(estimate: np.ndarray, draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From draws [resample, ...]: spans the percentile interval and its mirror image.

    The first suits a skewed estimate, and the second a biased one.
    """
    reach = np.abs(np.quantile(draws, [0.025, 0.975], axis=0) - estimate).max(axis=0)
    return estimate - reach, estimate + reach


def certificate_intervals(
    fit: Fit, refits: Sequence[Fit], bound: float
) -> dict[str, tuple[float, float]]:
    fitted, drawn = _blocks([fit]), _blocks(refits)
    # J's diagonal errs by a factor, and the rest relative to it by a sum: each is bounded apart.
    factor = _diagonal(fitted) / _diagonal(drawn)  # [resample, d]
    least, most = np.quantile(factor.min(axis=1), 0.025), np.quantile(factor.max(axis=1), 0.975)
    drawn *= np.sqrt(factor[:, None, :, None] * factor[:, None, None, :])
    estimate, draws = certify_blocks(fitted, bound), certify_blocks(drawn, bound)
    ends = {}
    for name in THRESHOLDS:
        low = _low_end(name, fitted, drawn, bound)
        _, high = interval(getattr(estimate, name)[0], getattr(draws, name))
        if name != "contraction":  # which is itself relative to the diagonal
            low, high = low * least, high * most
        ends[name] = float(low), float(high)
    return ends


def _low_end(name: str, fitted: np.ndarray, drawn: np.ndarray, bound: float) -> float:
    """The better of two 97.5% bounds, from J's blocks [1 or resample, k, d, d].

    A coefficient sums many |J_ij|. Noise inflates such a sum, and resampling does so again, so a
    percentile would lie above the truth, and white noise in several columns would fail.
    """

    def total(blocks: np.ndarray) -> np.ndarray:
        blocks = blocks.copy()
        _diagonal(blocks)[:] = _diagonal(fitted)
        return getattr(certify_blocks(blocks, bound), name)

    errors = drawn - fitted
    # By the triangle inequality, the excess is at most the same sum over the errors.
    overall = total(fitted)[0] - np.quantile(total(errors), 0.975)
    # Where most entries are noise, it is better to count only what each has beyond doubt.
    doubt = student.isf(0.0125 / fitted.size, len(drawn)) * np.sqrt(np.square(errors).mean(axis=0))
    return float(max(overall, total((np.abs(fitted) - doubt).clip(min=0))[0]))


def _diagonal(blocks: np.ndarray) -> np.ndarray:
    """A view [fit, d] of J's diagonal."""
    return np.einsum("sii->si", blocks[:, 0])


def _blocks(fits: Sequence[Fit]) -> np.ndarray:
    """J's blocks [fit, k, d, d]."""
    ar, noise_cov = np.stack([f.ar for f in fits]), np.stack([f.noise_cov for f in fits])
    if fits[0].ma.size:
        row, _ = truncated_precision(ar[:, :, 0, 0], np.stack([f.ma for f in fits]), _ARMA_TERMS)
        return row[:, :, None, None] / noise_cov[:, None]
    return var_blocks(ar, noise_cov)


def _noise(residuals: np.ndarray, rows: int, rng: np.random.Generator) -> np.ndarray:
    """[rows, d]. Blocks keep calm and wild spells together; random signs make the noise white."""
    block = round(len(residuals) ** (1 / 3))
    starts = rng.integers(len(residuals), size=(rows // block + 1, 1))
    picked = (starts + np.arange(block)).ravel()[:rows] % len(residuals)
    return residuals[picked] * rng.choice([-1.0, 1.0], size=(rows, 1))


def _simulate(fit: Fit, values: np.ndarray, count: int, seed: int) -> Iterator[np.ndarray]:
    """Series [time, d] as long as values."""
    (rows, d), p = values.shape, len(fit.ar)
    residuals = fit.residuals(values)
    length = rows + rows // 2  # a stationary fit forgets its start within half the rows
    weights = fit.ar[::-1].swapaxes(1, 2).reshape(p * d, d)
    batch = max(_BATCH_VALUES // (length * d), 1)
    for first in range(0, count, batch):
        streams = (generator(seed, "certify", i) for i in range(first, min(first + batch, count)))
        paths = np.stack([_noise(residuals, length, rng) for rng in streams])  # [batch, time, d]
        if d == 1:
            paths = lfilter(np.r_[1, fit.ma], np.r_[1, -fit.ar.ravel()], paths, axis=1)
        elif p:
            for t in range(p, length):
                paths[:, t] += paths[:, t - p : t].reshape(len(paths), -1) @ weights
        yield from paths[:, -rows:]
