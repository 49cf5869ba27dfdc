"""The report stage: one results table and one page, built from the lake alone."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from tsloom.lake.layout import Published
from tsloom.lake.manifest import FileRecord
from tsloom.training.progress import Progress
from tsloom_tasks.evaluate import CHART
from tsloom_tasks.generate import CARD_CHART
from tsloom_tasks.stage import Job, Output, Stage

if TYPE_CHECKING:
    from tsloom.evaluation.report import Section

REPORT = "report.html"


@dataclass(frozen=True)
class ReportSpec:
    pass


@dataclass(frozen=True, eq=False)
class Report(Stage[ReportSpec]):
    """Inputs: `data`, `model`, and each evaluate stage under its own name."""

    kind = "report"
    revision = 1

    def run(self, job: Job) -> Output:
        import polars as pl

        from tsloom.evaluation.report import experiment_section, render
        from tsloom.evaluation.results import RESULTS, encode, read_results
        from tsloom.evaluation.summary import headlines

        tables, sections = [], []
        for source in job.inputs.values():
            if source.manifest.kind == "evaluate":
                tables.append(read_results(source.folder / RESULTS))
                chart = (source.folder / CHART).read_bytes()
                notes = source.manifest.details.get("notes", [])
                sections.append(experiment_section(tables[-1], chart, notes))
        sections += [_training_section(job.inputs["model"]), _data_section(job.inputs["data"])]
        provenance = {
            f"{source.manifest.name}: {name}": value
            for source in job.inputs.values()
            for name, value in {"key": source.manifest.key, **source.manifest.settings}.items()
        }
        results = pl.concat(tables)
        files = [
            FileRecord.write(job.folder, RESULTS, encode(results)),
            FileRecord.write(job.folder, REPORT, render(results, sections, provenance).encode()),
        ]
        return Output(files, {"headlines": [asdict(line) for line in headlines(results)]})


def _training_section(training: Published) -> "Section":
    from tsloom.evaluation.charts import loss_chart
    from tsloom.evaluation.report import Section

    progress, settings = Progress.read(training.folder), training.manifest.settings
    curves = {
        "Training batches": progress.curve("train_loss"),
        "Validation series": progress.curve("validation_loss"),
    }
    text = (
        f"{training.manifest.details['metrics']['parameters']:,} parameters, trained with the "
        f"{settings['model.objective']} objective for {settings['train.steps']:,} steps of "
        f"{settings['train.batch_size']} series. The loss includes the noise, and short contexts."
    )
    return Section("Pretraining", text, loss_chart(curves))


def _data_section(data: Published) -> "Section":
    from tsloom.evaluation.report import Section

    card, settings, chart = data.manifest.details, data.manifest.settings, data.folder / CARD_CHART
    return Section(
        "Pretraining data",
        f"{settings['series']:,} series of {settings['length']:,} steps.",
        chart.read_bytes() if chart.exists() else None,
        table=card["table"],
        notes=card["notes"],
    )
