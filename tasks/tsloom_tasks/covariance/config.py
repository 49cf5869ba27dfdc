"""The `streaming` section. docs/stvnn.md explains its keys."""

from dataclasses import dataclass

from tsloom.checks import check_between
from tsloom.forecasting.covariance.online import Online


@dataclass(frozen=True)
class StreamingConfig(Online):
    series: int = 10  # fresh synthetic streams
    samples: int = 4096  # the most that the stability experiment estimates a covariance from

    def check(self, section: str) -> None:
        super().check(section)
        check_between(f"{section}.series", self.series, 1, 1000)
        check_between(f"{section}.samples", self.samples, 8, 10**5)
