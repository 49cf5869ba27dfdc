"""What the report of a search says of its trials."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tsloom.report.page import Section

FINISHED, PRUNED, DIVERGED = "finished", "pruned", "diverged"


@dataclass(frozen=True)
class TrialRecord:
    study: str
    number: int
    model: str
    setting: str | None
    status: str
    steps: int
    loss: float | None  # on validation, at its last step
    flops: int
    whole_flops: int  # had it not been stopped
    stage: str


def search_section(study: str, trials: Sequence[TrialRecord]) -> "Section":
    from tsloom.report.page import Section

    ranked = sorted(
        trials, key=lambda one: (one.status != FINISHED, -one.steps, one.loss is None, one.loss)
    )
    share = sum(one.flops for one in trials) / sum(one.whole_flops for one in trials)
    counts = ", ".join(
        f"{count} {status}"
        for status in (FINISHED, PRUNED, DIVERGED)
        if (count := sum(one.status == status for one in trials))
    )
    text = (
        f"Of {len(trials)} trials, {counts}. They took {share:.0%} of the FLOPs that training all "
        f"to the end would. Validation liked trial {ranked[0].number} best. Only finished trials "
        "are tested, and a loss is comparable only with those at the same step."
    )
    table = [("Trial", "Model", "Setting", "Status", "Steps", "Validation loss")]
    for one in ranked:
        loss = "" if one.loss is None else f"{one.loss:.4f}"
        table.append(
            (str(one.number), one.model, one.setting or "", one.status, f"{one.steps:,}", loss)
        )
    return Section(f"The search {study}", text, table=table)
