"""The evaluate stage: any suite, with each of its calls as a Ray task."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tsloom.lake.manifest import FileRecord
from tsloom.suites import SUITES, view_of
from tsloom.suites.suite import Answers, Call, Calls, Suite
from tsloom_tasks.cluster.capacity import cpu_count
from tsloom_tasks.cluster.fan_out import MOST_IN_FLIGHT, as_finished
from tsloom_tasks.given_model import GivenModel
from tsloom_tasks.pretrain import Pretrain, model_folder
from tsloom_tasks.stage import Attempt, Output, Stage

CHART = "chart.png"
_MODELS = (Pretrain.kind, GivenModel.kind)


@dataclass(frozen=True, eq=False)
class Evaluate(Stage[Suite]):
    kind = "evaluate"
    revision = 4

    @cached_property
    def settings(self) -> dict[str, Any]:
        name = self.spec.name
        return {
            "experiment": name,
            "suite_revision": SUITES.version(name) if name in SUITES.added else self.spec.revision,
        } | super().settings

    def preflight(self) -> list[str]:
        return self.spec.preflight()

    def run(self, attempt: Attempt) -> Output:
        from tsloom.scoring.losses import LOSSES, encode_losses
        from tsloom.scoring.results import RESULTS, encode

        folders = {
            role: model_folder(made) if made.manifest.kind in _MODELS else made.folder
            for role, made in attempt.inputs.items()
        }
        scored = self.spec.score(_answers(self.spec.calls(folders), attempt), folders)
        for warning in scored.details.get("warnings", ()):
            attempt.warn(f"{self.name}: {warning}")
        contents = {
            RESULTS: encode(scored.results),
            CHART: scored.chart or view_of(self.spec.name).chart(scored.results),
            LOSSES: None if scored.losses is None else encode_losses(scored.losses),
            **scored.files,
        }
        files = [
            FileRecord.write(attempt.folder, name, own) for name, own in contents.items() if own
        ]
        return Output(files, scored.details)


def _answers(calls: Calls, attempt: Attempt) -> Answers:
    keys = []

    def arguments() -> Iterator[tuple[Call]]:
        for key, call in calls.items() if isinstance(calls, Mapping) else calls:
            keys.append(key)
            yield (call,)

    total = len(calls) if isinstance(calls, Mapping) else 0
    ahead = min(total or 2 * cpu_count() + 2, MOST_IN_FLIGHT)
    found = dict(as_finished(_evaluate, arguments(), total, attempt.advance, ahead=ahead))
    return {key: found[number] for number, key in enumerate(keys)}


def _evaluate(call: Call) -> Any:
    return call()
