"""A run's model, as the lake has it: its trainings, their data, its scores and its card."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tsloom.lake.layout import Published
from tsloom.lake.storage import Location
from tsloom.models.card import CARD, Rows, model_card
from tsloom.scoring.words import estimate_text, figure_text, label
from tsloom.suites import SUITES, view_of
from tsloom.training.config import VALIDATION_LOSS
from tsloom.training.progress import Progress
from tsloom_pipeline.engine.records import StageRecord
from tsloom_pipeline.studies.trainings import MAIN_TRAINING
from tsloom_tasks.pretrain import model_folder

if TYPE_CHECKING:
    import polars as pl

_REAL_TESTS = {"tasks", "real", "benchmarks", "long_horizon", "streaming"}


def is_main_training(name: str, settings: Mapping[str, Any]) -> bool:
    """The first such stage of a plan makes its model. A search's trial must have finished."""
    is_whole = settings.get("until") in (None, settings.get("train.steps"))
    return is_whole and name.partition("/")[0] == MAIN_TRAINING


@dataclass(frozen=True)
class MadeModel:
    name: str  # of its last training
    stages: Mapping[str, StageRecord]
    outputs: Mapping[str, Published]

    @classmethod
    def of(
        cls, stages: Sequence[StageRecord], outputs: Mapping[str, Published]
    ) -> "MadeModel | None":
        """None where the run trains nothing, or that training has not been published."""
        for name in (stage.name for stage in stages):
            if is_main_training(name, outputs[name].manifest.settings if name in outputs else {}):
                return (
                    cls(name, {one.name: one for one in stages}, outputs)
                    if name in outputs
                    else None
                )
        return None

    @property
    def training(self) -> Published:
        return self.outputs[self.name]

    @property
    def folder(self) -> Location:
        return model_folder(self.training)

    @cached_property
    def chain(self) -> list[StageRecord]:
        """The trainings that led to it, in order."""
        found, stage = [], self.stages.get(self.name)
        while stage and stage.kind == "pretrain" and stage.name in self.outputs:
            found.append(stage)
            stage = self.stages.get(stage.inputs.get("start", ""))
        return found[::-1]

    @cached_property
    def results(self) -> list["pl.DataFrame"]:
        """Of each suite that scored it. A study's comparisons are of other models too."""
        from tsloom.scoring.results import RESULTS, read_results

        scoring, tables = {self.name}, []
        for name, stage in self.stages.items():
            if name.startswith("evaluate-") and scoring & set(stage.inputs.values()):
                scoring.add(name)
                output = self.outputs.get(name)
                if output and output.manifest.settings.get("experiment") in SUITES:
                    tables.append(read_results(output.folder / RESULTS))
        return tables

    @cached_property
    def headlines(self) -> list[dict[str, Any]]:
        from tsloom.report.page import headlines_of

        each = (headlines_of(view_of(rows["experiment"][0]), rows, False) for rows in self.results)
        return [line for lines in each for line in lines]

    def card(self) -> str:
        scores: list[Sequence[object]] = [("Test", "Measure", "Value (95% interval)")]
        for line in self.headlines:
            figure = estimate_text(line["value"], line["low"], line["high"])
            scores.append((line["title"], label(line["metric"]), figure))
        if losses := Progress.read(self.training.folder).curve(VALIDATION_LOSS):
            scores.append(("Validation series", "Last loss", figure_text(losses[-1][1])))
        return model_card(self.folder, self._recipe(), list(self._data()), scores, self._limits())

    def write_card(self) -> None:
        """It is in no manifest, since it changes with the tests that come after the training."""
        with suppress(OSError):
            (self.folder / CARD).write_bytes(self.card().encode())

    def _recipe(self) -> Rows:
        each = [self.outputs[stage.name].manifest.settings for stage in self.chain]
        keys = [key for key in each[-1] if key.startswith(("train.", "seed"))]
        rows = ([key, *(settings.get(key) for settings in each)] for key in keys)
        return [["Setting", *(_short(stage.name) for stage in self.chain)], *rows]

    def _data(self) -> Iterator[Sequence[object]]:
        yield "Stage", "Series", "Steps in each", "Families, with their weights"
        for stage in self.chain:
            if data := self.outputs.get(stage.inputs["data"]):
                own = data.manifest.settings
                weights = (key for key in own if key.count(".") == 3 and key.endswith(".weight"))
                families = ", ".join(f"{key.split('.')[2]} {own[key]:g}" for key in weights)
                yield _short(stage.name), f"{own['series']:,}", f"{own['length']:,}", families

    def _limits(self) -> Iterable[str]:
        first = self.chain[0]
        if "start" in first.inputs or self.outputs[first.name].manifest.settings.get("start"):
            yield "It began with another model's weights, so it has also seen that model's data."
        if not _REAL_TESTS & {rows["experiment"][0] for rows in self.results}:
            yield "It has not been tested on real series."
        yield (
            "Its scores hold for series like those tested. Skill is 0 for the mean and 1 for the "
            "best possible forecast. Backtest it on your own data before you rely on it."
        )


def _short(training: str) -> str:
    return training.partition("/")[0].removeprefix("pretrain-")
