"""The compare stage: one experiment's results over the arms and seeds of a study."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tsloom.evaluation.names import COMPANION_AXES, NETWORK
from tsloom.lake.manifest import FileRecord
from tsloom_tasks.evaluate import CHART
from tsloom_tasks.stage import Job, Output, Stage

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class ArmLabel:
    model: str
    setting: str | None
    seed: int

    @property
    def title(self) -> str:
        return ", ".join(filter(None, (self.model, self.setting)))


@dataclass(frozen=True)
class CompareSpec:
    study: str
    title: str
    arms: tuple[ArmLabel, ...]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Compare(Stage[CompareSpec]):
    """Inputs: each arm's evaluation, under its place in `arms`."""

    kind = "evaluate"
    revision = 1

    def run(self, job: Job) -> Output:
        import polars as pl

        from tsloom.evaluation.companions import VIEWS
        from tsloom.evaluation.comparison import compare, with_groups
        from tsloom.evaluation.curves import fit_table, trainings_over_seeds
        from tsloom.evaluation.losses import LOSSES, encode_losses, read_losses
        from tsloom.evaluation.over_seeds import with_rest_pooled
        from tsloom.evaluation.results import RESULTS, encode, read_results, table

        sources = [job.inputs[str(place)] for place in range(len(self.spec.arms))]
        results = self._joined([read_results(source.folder / RESULTS) for source in sources])
        files, charts, notes = [], {}, list(self.spec.notes)
        losses = None
        if (sources[0].folder / LOSSES).exists():
            losses = self._joined([read_losses(source.folder / LOSSES) for source in sources])
            files.append(FileRecord.write(job.folder, LOSSES, encode_losses(losses)))
        if view := VIEWS.get(results["experiment"][0]):
            results = with_rest_pooled(results, table([]) if losses is None else compare(losses))
            charts = {f"view-{n}.png": chart for n, chart in enumerate(view.charts(results))}
            if view.own_chart is not None:
                charts |= dict(self._own_charts(job, view.own_chart))
        elif losses is not None:
            pooled = [compare(losses), trainings_over_seeds(results, losses), fit_table(losses)]
            results = with_groups(pl.concat([results, *pooled]))
            charts = dict(_charts_over_seeds(results, losses))
            if losses["test_set"].n_unique() > losses["dataset"].n_unique():
                notes.append("Arms with different test series or contexts are not compared.")
        if not (charts or view):
            charts = dict(self._own_charts(job))
        files.append(FileRecord.write(job.folder, RESULTS, encode(results)))
        files += [FileRecord.write(job.folder, name, chart) for name, (_, chart) in charts.items()]
        notes += [note for source in sources for note in source.manifest.details.get("notes", [])]
        captions = {name: caption for name, (caption, _) in charts.items()}
        details = {
            "title": self.spec.title,
            "charts": captions,
            "notes": list(dict.fromkeys(notes)),
        }
        return Output(files, details)

    def _joined(self, tables: list["pl.DataFrame"]) -> "pl.DataFrame":
        """Labelled by arm. Arms that differ in their network alone have the same baseline rows."""
        import polars as pl

        labelled = (
            table.with_columns(
                pl.col("model").replace(dict.fromkeys(_own_name(table), arm.model)),
                study=pl.lit(self.spec.study),
                setting=pl.lit(arm.setting, pl.String),
                seed=pl.lit(arm.seed, pl.Int64),
            )
            for arm, table in zip(self.spec.arms, tables, strict=True)
        )
        joined = pl.concat(labelled)
        figures = ("value", "low", "high", "loss")
        labels = [name for name in joined.columns if name not in figures]
        return joined.unique(labels, keep="first", maintain_order=True)

    def _own_charts(self, job: Job, about: str = "") -> Iterator[tuple[str, tuple[str, bytes]]]:
        """Of each arm with the first seed."""
        for place, arm in enumerate(self.spec.arms):
            if arm.seed == self.spec.arms[0].seed:
                chart = (job.inputs[str(place)].folder / CHART).read_bytes()
                yield (
                    f"chart-{place}.png",
                    (f"{arm.title}, seed {arm.seed}" + (about and f": {about}"), chart),
                )


def _own_name(rows: "pl.DataFrame") -> list[str]:
    """What an arm's rows call its network."""
    from tsloom.evaluation.results import networks_of

    return networks_of(rows) if rows["experiment"][0] in COMPANION_AXES else [NETWORK]


def _charts_over_seeds(
    results: "pl.DataFrame", losses: "pl.DataFrame"
) -> Iterator[tuple[str, tuple[str, bytes]]]:
    """(file name, (caption, chart)); none for an experiment that has no such chart."""
    import polars as pl

    from tsloom.evaluation.curve_charts import curve_chart
    from tsloom.evaluation.heat_map import heat_map
    from tsloom.evaluation.lookback_charts import lookback_chart
    from tsloom.evaluation.results import networks_of
    from tsloom.evaluation.summary import arm_title

    experiment, over_seeds = results["experiment"][0], results.filter(pl.col("seed").is_null())
    if experiment == "generalization":
        yield CHART, ("", curve_chart(results))
    elif experiment == "grid":
        own = over_seeds.filter(pl.col("model").is_in(networks_of(losses)))
        for place, rows in enumerate(own.partition_by("setting", "model")):
            chart = heat_map(rows.with_columns(model=pl.lit(NETWORK)))
            yield f"chart-{place}.png", (arm_title(rows.row(0, named=True)), chart)
    elif experiment in ("context", "unseen", "benchmarks"):
        keys = ["setting", "dataset"]
        test_sets = [
            over_seeds.join(rows, keys, "semi", nulls_equal=True, maintain_order="left")
            for rows in losses.partition_by("test_set")
        ]
        yield CHART, ("", lookback_chart(test_sets))
