"""How well each lag repeats a series: the keys of lag attention. Nothing here is learned.

The similarity is the normalised square difference of McLeod and Wyvill, "A Smarter Way to Find
Pitch". It is 1 at an exact period, whatever the window's edges cut off.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from tsloom.models.moirai.constants import constant
from tsloom.models.moirai.multiples import multiples

_DOUBT = (2.0, 4.0, 8.0)  # pairs of values that a band's similarity is shrunk by
_PEAK = 8.0  # times the geometric mean of its neighbours; noise passes at 1% of frequencies
_NEIGHBOURS = 31


def bands(filled: Tensor) -> Tensor:
    """[..., band, time] from [..., time]: fast, middling and slow movement, from the past alone."""
    longest = 64
    sums = F.pad((filled - filled[..., :1]).double().cumsum(-1), (longest, 0))

    def mean(steps: int, ago: int = 0) -> Tensor:
        end = sums.shape[-1] - ago
        return (
            sums[..., longest - ago : end] - sums[..., longest - ago - steps : end - steps]
        ) / steps

    now = mean(1)
    return torch.stack([now - mean(1, ago=1), mean(4) - mean(16), now - mean(longest)], -2).float()


def lag_evidence(signals: Tensor, observed: Tensor, length: Tensor) -> Tensor:
    """[token, EVIDENCE, lag], from signals [token, band, age] that go back `length` [token] steps.

    observed: [token, age], 0 or 1.
    """
    window, observed = signals.shape[-1], observed[:, None]
    count = observed.sum(-1, keepdim=True).clamp(min=1)
    signals = (signals - (signals * observed).sum(-1, keepdim=True) / count).mul_(observed)
    size = signals.abs().sum(-1, keepdim=True) / count
    signals = signals.div_(size + 1e-20).clamp_(-4, 4)  # so that one outlier cannot decide

    spectrum = torch.fft.rfft(signals, 2 * window)
    power = spectrum.mul_(spectrum.conj_physical())
    products = torch.fft.irfft(power)[..., :window]
    energy = signals.square().cumsum(-1)
    total = energy[..., -1:]
    newest_of_pairs = (length[:, None] - 1 - torch.arange(window, device=length.device)).clamp(
        min=0
    )
    newer = energy.gather(-1, newest_of_pairs[:, None].expand_as(energy))
    doubt = 2 * total / count * constant(_DOUBT, signals)[:, None] + 1e-6
    both = newer.sub_(F.pad(energy[..., :-1], (1, 0))).add_(total + doubt)
    similarity = products.div(both).mul_(2).clamp_(-1, 1)

    # A smooth series resembles itself at every short lag. A period comes after a dip.
    rise = similarity - similarity.cummin(-1).values
    closeness = (1.005 - similarity).log_().neg_().mul_((2 * rise).clamp_(max=1))
    comb = _comb(power[:, :1].real)[..., :window]
    return torch.cat([closeness, rise, comb, _over_multiples(similarity, length)], dim=1)


def _over_multiples(similarity: Tensor, length: Tensor) -> Tensor:
    """A true period repeats at all its multiples, and so does not depend on one lucky lag."""
    window = similarity.shape[-1]
    table = multiples(window, 0.85, similarity.device)
    pooled = table.pooled(similarity).mul_((2 / (table.within[length] + 1))[:, None])
    return F.pad(pooled, (0, window - table.periods))


def _comb(power: Tensor) -> Tensor:
    """Peaks at the multiples of any period whose harmonics stand out of the spectrum."""
    level = (power + 1e-3).log_()
    reach = min(_NEIGHBOURS, power.shape[-1]) // 2
    sums = F.pad(level, (reach + 1, reach), mode="replicate").cumsum(-1)
    around = (sums[..., 2 * reach + 1 :] - sums[..., : -2 * reach - 1]) / (2 * reach + 1)
    gain = (1 - _PEAK * around.sub_(level).exp_()).clamp_(min=0)
    return torch.fft.irfft(gain * (power.shape[-1] / (gain.sum(-1, keepdim=True) + 3)))
