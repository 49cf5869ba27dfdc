"""How far a training has come. Stored with each checkpoint, and live for others to watch."""

from dataclasses import asdict, dataclass, field

from tsloom.lake.storage import Location

PROGRESS = "progress.json"
FORMAT_VERSION = 1


@dataclass
class Progress:
    step: int = 0
    history: list[dict[str, float]] = field(default_factory=list)  # each has `step` and metrics
    skipped_steps: int = 0  # for a loss or a gradient that was not finite
    unlogged_losses: list[float] = field(default_factory=list)

    def write(self, folder: Location) -> None:
        (folder / PROGRESS).write_json({"format_version": FORMAT_VERSION, **asdict(self)})

    @classmethod
    def read(cls, folder: Location) -> "Progress":
        """Empty before a training's first report."""
        if not (folder / PROGRESS).exists():
            return cls()
        return cls(**(folder / PROGRESS).read_versioned(FORMAT_VERSION))

    def since_best(self) -> int:
        """Validations since the best one."""
        losses = [loss for _, loss in self.curve("validation_loss")]
        return len(losses) - 1 - losses.index(min(losses)) if losses else 0

    def curve(self, metric: str) -> list[tuple[int, float]]:
        return [(int(row["step"]), row[metric]) for row in self.history if metric in row]
