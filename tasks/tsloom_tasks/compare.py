"""The compare stage: one experiment's results over the arms and seeds of a study."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from tsloom.errors import MissingCellError
from tsloom.lake.manifest import FileRecord
from tsloom.scoring.names import variant_of
from tsloom.suites import SUITES, view_of
from tsloom_tasks.evaluate import CHART
from tsloom_tasks.stage import Attempt, Failure, Output, Stage, UnfitInputError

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
    experiment: str
    study: str
    title: str
    arms: tuple[ArmLabel, ...]
    notes: tuple[str, ...] = ()
    unpooled: int = 0  # the last arms, which lack some seed that the others have


@dataclass(frozen=True, eq=False)
class Compare(Stage[CompareSpec]):
    """Inputs: each arm's evaluation, under its place in `arms`."""

    kind = "evaluate"
    revision = 2

    def without(
        self, lost: Mapping[str, Failure], left: Mapping[str, Stage[Any]]
    ) -> "Compare | None":
        """Figures are paired by seed, so they take only the arms that have the same seeds."""
        entries = list(zip(self.spec.arms, self.inputs.values(), strict=True))
        finished = [(arm, stage) for arm, stage in entries if stage.name in left]
        if not finished:
            return None
        seeds = defaultdict(set)
        for arm, _ in finished:
            seeds[arm.title].add(arm.seed)
        most = max(seeds.values(), key=len)
        pooled = [entry for entry in finished if seeds[entry[0].title] == most]
        rest = [entry for entry in finished if seeds[entry[0].title] != most]
        notes = [
            f"{arm.title}, seed {arm.seed}, failed and is left out."
            for arm, stage in entries
            if stage.name not in left
        ]
        notes += [
            f"{title} lacks a seed, so it is not pooled. The results table has its other seeds."
            for title in seeds
            if seeds[title] != most
        ]
        arms, sources = zip(*pooled, *rest, strict=True)
        spec = replace(self.spec, arms=arms, notes=(*notes, *self.spec.notes), unpooled=len(rest))
        return Compare(self.name, spec, {str(place): one for place, one in enumerate(sources)})

    def preflight(self) -> list[str]:
        arms = zip(self.spec.arms, self.inputs.values(), strict=True)
        suites = [((arm.model, arm.setting), stage.spec) for arm, stage in arms]
        found = SUITES[self.spec.experiment].study_warnings(suites)
        return [f"{self.name}: {warning}" for warning in dict.fromkeys(found)]

    def run(self, attempt: Attempt) -> Output:
        import polars as pl

        from tsloom.scoring.losses import LOSSES, encode_losses, read_losses
        from tsloom.scoring.results import RESULTS, encode, read_results

        view, notes = view_of(self.spec.experiment), list(self.spec.notes)
        sources = [attempt.inputs[str(place)] for place in range(len(self.spec.arms))]
        own = self._labelled([read_results(source.folder / RESULTS) for source in sources])
        contents, losses, warnings = {}, None, list[str]()
        if (sources[0].folder / LOSSES).exists():
            each = self._labelled([read_losses(source.folder / LOSSES) for source in sources])
            self._check_finite(each)
            losses = _joined(each[: self._pooled])
            contents[LOSSES] = encode_losses(losses)
            notes += view.study_notes(losses)
            warnings += dict.fromkeys(view.study_warnings(losses))
        of_seeds = _joined(own[: self._pooled])
        results = view.pooled(of_seeds, losses)
        charts = list(view.study_charts(results, pl.DataFrame() if losses is None else losses))
        if view.own_chart or not charts:
            charts += self._own_charts(attempt, view.own_chart)
        names = [CHART] if len(charts) == 1 else [f"chart-{n}.png" for n in range(len(charts))]
        contents[RESULTS] = encode(pl.concat([results, _joined(own).slice(len(of_seeds))]))
        contents |= {name: chart for name, (_, chart) in zip(names, charts, strict=True)}
        said = [source.manifest.details.get("notes", []) for source in sources]
        for arm, arms_notes in zip(self.spec.arms, said, strict=True):
            notes += [
                n if all(n in own for own in said) else f"{arm.title}: {n}" for n in arms_notes
            ]
        details = {
            "title": self.spec.title,
            "charts": {name: caption for name, (caption, _) in zip(names, charts, strict=True)},
            "notes": list(dict.fromkeys([*notes, *warnings])),
        }
        for warning in (f"{self.name}: {warning}" for warning in warnings):
            if warning not in self.preflight():
                attempt.warn(warning)
        return Output(
            [FileRecord.write(attempt.folder, *file) for file in contents.items()], details
        )

    @property
    def _pooled(self) -> int:
        return len(self.spec.arms) - self.spec.unpooled

    def _check_finite(self, losses: Sequence["pl.DataFrame"]) -> None:
        from tsloom.scoring.losses import check_finite

        for source, own in zip(self.inputs.values(), losses, strict=True):
            try:
                check_finite(own)
            except MissingCellError as error:
                raise UnfitInputError(str(error), source.name) from None

    def _labelled(self, tables: Sequence["pl.DataFrame"]) -> list["pl.DataFrame"]:
        import polars as pl

        from tsloom.scoring.results import networks_of

        return [
            table.with_columns(
                pl.col("model").replace(
                    {one: arm.model + variant_of(one) for one in networks_of(table)}
                ),
                study=pl.lit(self.spec.study),
                setting=pl.lit(arm.setting, pl.String),
                seed=pl.lit(arm.seed, pl.Int64),
            )
            for arm, table in zip(self.spec.arms, tables, strict=True)
        ]

    def _own_charts(self, attempt: Attempt, about: str) -> Iterator[tuple[str, bytes]]:
        """Of each arm with the first seed."""
        seeds = [arm.seed for arm in self.spec.arms]
        seed = f", seed {seeds[0]}" * (len(set(seeds)) > 1)
        for place, arm in enumerate(self.spec.arms):
            chart = attempt.inputs[str(place)].folder / CHART
            if arm.seed == seeds[0] and chart.exists():
                yield arm.title + seed + (about and f": {about}"), chart.read_bytes()


def _joined(tables: Sequence["pl.DataFrame"]) -> "pl.DataFrame":
    """Arms that differ in their network alone have the same baseline rows."""
    import polars as pl

    joined = pl.concat(tables)
    labels = [name for name in joined.columns if name not in ("value", "low", "high", "loss")]
    return joined.unique(labels, keep="first", maintain_order=True)
