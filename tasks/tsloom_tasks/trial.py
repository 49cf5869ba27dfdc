"""A search's training up to one look at it. It goes on from the checkpoint of the look before."""

import math
from dataclasses import dataclass, replace

from tsloom.errors import DivergedError
from tsloom.lake.layout import Published
from tsloom.training.checkpoint_records import CHECKPOINTS, CheckpointRecord, last_checkpoint
from tsloom.training.config import LOOK, VALIDATION_LOSS
from tsloom.training.cost import Cost
from tsloom.training.progress import Progress
from tsloom_tasks.pretrain import Pretrain
from tsloom_tasks.stage import Attempt, Output

EARLIER = "earlier"  # the role of the look before


@dataclass(frozen=True, eq=False)
class Trial(Pretrain):
    @property
    def cost(self) -> Cost:
        whole, earlier = super().cost, self.inputs.get(EARLIER)
        steps = (self.spec.until or 0) - (earlier.spec.until if earlier else 0)
        share = steps / self.spec.train.steps
        return replace(whole, tokens=round(share * whole.tokens), flops=round(share * whole.flops))

    def run(self, attempt: Attempt) -> Output:
        """To diverge is a result here, which no rerun would change."""
        if (earlier := attempt.inputs.get(EARLIER)) and not last_checkpoint(attempt.folder):
            name = last_checkpoint(earlier.folder)
            source, copy = (one / CHECKPOINTS / name for one in (earlier.folder, attempt.folder))
            if name:  # without one, the same steps are taken again
                record = CheckpointRecord.read(source)
                for file in record.files:
                    (copy / file.name).write_bytes(file.read(source))
                record.write(copy)
        try:
            output = super().run(attempt)
        except DivergedError:
            return Output([], {"loss": None})
        progress, kept_by = Progress.read(attempt.folder), self.spec.train.kept_by
        metric, look = kept_by or VALIDATION_LOSS, LOOK + (kept_by or VALIDATION_LOSS)
        curve = [
            *progress.curve(metric),
            *(p for p in progress.curve(look) if p[0] == progress.step),
        ]
        loss = min(loss for _, loss in curve) if kept_by else max(curve)[1]
        return replace(output, details=output.details | {"loss": loss})


def loss_of(trial: Published) -> float:
    """Of the weights that it keeps; NaN where it diverged."""
    loss = trial.manifest.details["loss"]
    return math.nan if loss is None else float(loss)
