"""How far a training has come. Stored with each checkpoint, and live for others to watch."""

from dataclasses import field, replace

from pydantic.dataclasses import dataclass

from tsloom.lake.records import Record
from tsloom.lake.storage import Location

PROGRESS = "progress.json"
TIME = "time"  # of a row, in seconds since 1970


@dataclass
class Progress(Record):
    step: int = 0
    history: list[dict[str, int | float]] = field(default_factory=list)  # `step` and metrics
    skipped_steps: int = 0  # for a loss or a gradient that was not finite
    unlogged_losses: list[float] = field(default_factory=list)

    def write(self, folder: Location) -> None:
        self.store(folder / PROGRESS)

    @classmethod
    def read(cls, folder: Location) -> "Progress":
        """Empty before a training's first report."""
        return cls.load(folder / PROGRESS) if (folder / PROGRESS).exists() else cls()

    def copy(self) -> "Progress":
        return replace(self, history=self.history[:], unlogged_losses=self.unlogged_losses[:])

    def since_best(self, metric: str | None) -> int:
        """Validations since the best one; 0 where no metric chooses."""
        losses = [loss for _, loss in self.curve(metric or "")]
        return len(losses) - 1 - losses.index(min(losses)) if losses else 0

    def kept_step(self, metric: str | None) -> int:
        curve = self.curve(metric or "")
        return curve[-1 - self.since_best(metric)][0] if curve else self.step

    def curve(self, metric: str) -> list[tuple[int, float]]:
        return [(int(row["step"]), row[metric]) for row in self.history if metric in row]
