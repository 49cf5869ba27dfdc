"""The report stage: one results table and one page, built from the lake alone."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

from tsloom.lake.layout import Published
from tsloom.lake.manifest import FileRecord
from tsloom.report.lineage import Lineage, lineage_text
from tsloom.scoring.claims import Claim
from tsloom.suites import view_of
from tsloom.training.config import TASKS_LOSS
from tsloom.training.progress import Progress
from tsloom_tasks.compare import Compare
from tsloom_tasks.evaluate import CHART
from tsloom_tasks.failed_arms import PARTIAL, FailedArm, failed_arms, failures_section, findings_of
from tsloom_tasks.generate import CARD_CHART
from tsloom_tasks.pretrain import Pretrain
from tsloom_tasks.searches import TrialRecord, search_section
from tsloom_tasks.stage import Attempt, Failure, Output, Stage
from tsloom_tasks.trial import Trial

if TYPE_CHECKING:
    from tsloom.report.page import Section
    from tsloom.scoring.findings import Finding

REPORT, CLAIMS = "report.html", "claims.md"


@dataclass(frozen=True)
class ReportSpec:
    claims: dict[str, Claim] = field(default_factory=dict)  # by STUDY/NAME; STUDY may be empty
    scales: dict[str, str] = field(default_factory=dict)  # of each claim's trainings, in words
    failed: tuple[FailedArm, ...] = ()
    models: tuple[tuple[str, str], ...] = ()  # that were given: each as typed, and its content
    trials: tuple[TrialRecord, ...] = ()


@dataclass(frozen=True, eq=False)
class Report(Stage[ReportSpec]):
    """Inputs: each evaluate stage under its own name, and `data` and `model`.

    Earlier stages of the training, and their data, are under their own names too. A report of
    studies has every training under its own name in place of all those.
    """

    kind = "report"
    revision = 5

    def without(
        self, lost: Mapping[str, Failure], left: Mapping[str, Stage[Any]]
    ) -> "Report | None":
        """Of studies alone: one model's report would have little to say."""
        inputs = {role: left[one.name] for role, one in self.inputs.items() if one.name in left}
        if not any(isinstance(one, Compare) for one in inputs.values()):
            return None
        failed = failed_arms(self.inputs.values(), lost)
        return Report(self.name, replace(self.spec, failed=failed), inputs)

    def run(self, attempt: Attempt) -> Output:
        import polars as pl

        from tsloom.report.opening import opening
        from tsloom.report.page import Section, claims_markdown, headlines_of, render, section_of
        from tsloom.scoring.findings import findings_table
        from tsloom.scoring.results import RESULTS, encode, read_results

        roles = [role for role, one in attempt.inputs.items() if one.manifest.kind == "evaluate"]
        evaluations = [attempt.inputs[role] for role in roles]
        tables = [read_results(source.folder / RESULTS) for source in evaluations]
        several = len({rows["study"][0] for rows in tables}) > 1
        sections, headlines, said = [], list[dict[str, Any]](), []
        for role, source, rows in zip(roles, evaluations, tables, strict=True):
            view, details = view_of(rows["experiment"][0]), source.manifest.details
            about = details.get("notes", []), _lineage(self.inputs[role]), details.get("title", "")
            sections.append(section_of(view, rows, _charts(source), *about))
            headlines += headlines_of(view, rows, several)
            said.append((rows["experiment"][0], list(view.findings(rows))))
        if "model" in attempt.inputs:
            sections += self._stages_sections(attempt)
        elif self.spec.models:
            text = "Each is known by its weights' sha256, or a peer by their commit."
            sections.append(
                Section("Models", text, table=[("Model", "Weights"), *self.spec.models])
            )
        elif len((trainings := self._trainings_section(attempt)).table) > 1:
            sections.append(trainings)
        for study in reversed(dict.fromkeys(one.study for one in self.spec.trials)):
            own = [one for one in self.spec.trials if one.study == study]
            sections.insert(0, search_section(study, own))
        if self.spec.failed:
            sections.insert(0, failures_section(self.spec.failed))
        provenance = {
            f"{source.manifest.name}: {name}": value
            for source in attempt.inputs.values()
            for name, value in {"key": source.manifest.key, **source.manifest.settings}.items()
        }
        findings = self._findings(evaluations)
        results = pl.concat([*tables, findings_table(findings)])
        alert = PARTIAL if self.spec.failed else ""
        page = render(
            results, headlines, sections, provenance, findings, alert, opening(said, findings)
        )
        files = [
            FileRecord.write(attempt.folder, RESULTS, encode(results)),
            FileRecord.write(attempt.folder, REPORT, page.encode()),
        ]
        if findings:
            files.append(
                FileRecord.write(attempt.folder, CLAIMS, claims_markdown(findings).encode())
            )
        details = {
            "headlines": headlines,
            "claims": [asdict(one) | {"data": one.data} for one in findings],
            "trials": list(map(asdict, self.spec.trials)),
        }
        return Output(files, details)

    def _findings(self, evaluations: Sequence[Published]) -> list["Finding"]:
        import polars as pl

        from tsloom.scoring.losses import LOSSES, read_losses

        if not self.spec.claims:
            return []
        files = [source.folder / LOSSES for source in evaluations]
        tables = [read_losses(file) for file in files if file.exists()]
        losses = pl.concat(tables) if tables else None
        findings = []
        for key, claim in self.spec.claims.items():
            study, name = key.split("/")
            scale = self.spec.scales[key]
            findings += findings_of(study, name, claim, losses, scale, self.spec.failed)
        return findings

    def _stages_sections(self, attempt: Attempt) -> Iterator["Section"]:
        """The training and the data of each stage, in order."""
        last = self.inputs["model"]
        assert isinstance(last, Pretrain)
        for stage in last.chain:
            roles = ("model", "data") if stage is last else (stage.name, stage.inputs["data"].name)
            training, data = (attempt.inputs[role] for role in roles)
            which = f", stage {stage.name.removeprefix('pretrain-')}" * (len(last.chain) > 1)
            yield _training_section(f"Pretraining{which}", stage, training)
            yield _data_section(f"Pretraining data{which}", data, _lineage(stage))

    def _trainings_section(self, attempt: Attempt) -> "Section":
        from tsloom.report.page import Section

        table = [["Stage", "Parameters", "Steps", "FLOPs", "Seconds", "Validation loss"]]
        table[0].append("Has seen")
        for role, stage in self.inputs.items():
            if isinstance(stage, Pretrain) and not isinstance(stage, Trial):
                training, cost = attempt.inputs[role], stage.cost
                progress, recipe = Progress.read(training.folder), stage.spec.train
                losses = dict(progress.curve("validation_loss"))
                loss = losses.get(progress.kept_step(recipe.kept_by), math.nan)
                flops = cost.flops * progress.step / recipe.steps
                sizes = f"{cost.parameters:,}", f"{progress.step:,}", f"{flops:.2e}"
                figures = f"{training.manifest.seconds:,.0f}", f"{loss:.3f}"
                table.append([role, *sizes, *figures, _lineage_of(stage).seen])
        text = "Arms that come to the same training share it. MLflow has each one's loss curves."
        return Section("Trainings", text, table=table)


def _lineage_of(training: Pretrain) -> Lineage:
    priors = [stage.inputs["data"].spec.prior for stage in training.chain]
    given = training.given_start
    return Lineage(priors, given.spec.files[0].sha256[:16] if given else training.spec.start)


def _upstream(stage: Stage[Any]) -> Iterator[Stage[Any]]:
    """Not past a training, whose earlier stages are no models of their own."""
    yield stage
    if not isinstance(stage, Pretrain):
        for source in stage.inputs.values():
            yield from _upstream(source)


def _lineage(stage: Stage[Any]) -> str:
    """Of the models that a stage trains or scores."""
    stages = {one.key: one for one in _upstream(stage)}.values()
    models = [_lineage_of(one) for one in stages if isinstance(one, Pretrain)]
    return lineage_text(models) if models else ""


def _charts(source: Published) -> list[tuple[str, bytes]]:
    """With their captions, which a comparison has."""
    captions = dict(source.manifest.details.get("charts", {}))
    captions.setdefault(CHART, "")
    files = ((caption, source.folder / name) for name, caption in captions.items())
    return [(caption, file.read_bytes()) for caption, file in files if file.exists()]


def _training_section(title: str, stage: Stage[Any], training: Published) -> "Section":
    from tsloom.report.charts import loss_chart
    from tsloom.report.page import Section

    progress, model, recipe = Progress.read(training.folder), stage.spec.model, stage.spec.train
    curves = {
        "Training batches": progress.curve("train_loss"),
        "Validation series": progress.curve("validation_loss"),
    }
    text = (
        f"{model.parameters():,} parameters, trained with the "
        f"{'causal' if model.causal else 'masked'} objective for {progress.step:,} steps of "
        f"{recipe.batch_size} series. The loss includes the series' noise."
    )
    if start := stage.inputs.get("start"):
        source = start.name if isinstance(start, Pretrain) else "the model in train.start"
        text += f" It began with the weights of {source}."
    if recipe.kept_by:
        text += f" The weights are those of step {progress.kept_step(recipe.kept_by):,}."
    charts = [("", loss_chart(curves, model.loss_name))]
    if on_tasks := progress.curve(TASKS_LOSS):
        chart = loss_chart({"Validation windows": on_tasks}, "Loss over seasonal naive's")
        charts.append(("Real tasks, on windows before their test windows.", chart))
    return Section(title, text, charts)


def _data_section(title: str, data: Published, lineage: str) -> "Section":
    from tsloom.report.page import Section

    card, settings, chart = data.manifest.details, data.manifest.settings, data.folder / CARD_CHART
    return Section(
        title,
        f"{settings['series']:,} series of {settings['length']:,} steps. {lineage}",
        [("", chart.read_bytes())] if chart.exists() else [],
        table=card["table"],
        notes=card["notes"],
    )
