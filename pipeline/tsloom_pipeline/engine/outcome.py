"""How a run ended."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tsloom.lake.layout import Published
from tsloom_pipeline.engine.made_model import is_main_training
from tsloom_pipeline.engine.plan import RUN, SKIP, Step
from tsloom_pipeline.engine.runner import StageError
from tsloom_pipeline.studies.graph import REPORT
from tsloom_tasks.pretrain import model_folder
from tsloom_tasks.report import REPORT as REPORT_PAGE

_NAMED = 10  # failures, in the closing message


@dataclass(frozen=True)
class Outcome:
    plan: Sequence[Step]
    outputs: Mapping[str, Published]
    mlflow: Mapping[str, str | None]
    identity: str = ""  # of the run's record in the lake
    failed: Mapping[str, str] = field(default_factory=dict)  # why, by stage
    partial: Sequence[str] = ()  # the stages that were made without the failed ones

    def as_json(self) -> dict[str, Any]:
        """Stages that are neither selected nor up to date are left out, and their paths null.

        With studies, the model is the first arm's, or a search's best.
        """
        stages = (step.stage for step in self.plan if step.stage.kind == "pretrain")
        main = next((one.name for one in stages if is_main_training(one.name, one.settings)), "")
        model, report = self.outputs.get(main), self.outputs.get(REPORT)
        return {
            "stages": [self._stage(step) for step in self.plan if step.action != SKIP],
            "model": model and str(model_folder(model)),
            "results": report and str(report.folder / "results.parquet"),
            "report": report and str(report.folder / REPORT_PAGE),
            "headlines": report.manifest.details["headlines"] if report else [],
            "claims": report.manifest.details["claims"] if report else [],
            "trials": report.manifest.details.get("trials", []) if report else [],
            "mlflow": dict(self.mlflow),
        }

    def _stage(self, step: Step) -> dict[str, Any]:
        name, ran = step.stage.name, step.action == RUN
        entry = {
            "name": name,
            "kind": step.stage.kind,
            "key": step.stage.key,
            "status": "blocked",
            "seconds": 0.0,
            "path": str(step.folder),
        }
        if name in self.failed:
            return entry | {"status": "failed", "error": self.failed[name]}
        if name not in self.outputs:
            return entry
        manifest = self.outputs[name].manifest
        entry |= {"status": "ran", "seconds": manifest.seconds} if ran else {"status": "cached"}
        if name in self.partial:
            entry["partial"] = True
        if warnings := manifest.details.get("warnings"):
            entry["warnings"] = warnings
        if "resumed_from_step" in manifest.details:
            entry["resumed_from_step"] = manifest.details["resumed_from_step"]
        return entry


class IncompleteRunError(StageError):
    """Stages failed, and `outcome` has all that could be made without them."""

    def __init__(self, failures: Sequence[StageError], outcome: Outcome) -> None:
        first = failures[0]
        super().__init__(first.step, first.__cause__ or first)
        lines = [str(failure) for failure in failures[:_NAMED]]
        if len(failures) > _NAMED:
            lines.append(f"So did {len(failures) - _NAMED:,} more stages.")
        if REPORT in outcome.partial:
            page = outcome.outputs[REPORT].folder / REPORT_PAGE
            lines.append(f"The other arms are in {page}. The next run tries the rest again.")
        self.args, self.outcome = ("\n".join(lines),), outcome
