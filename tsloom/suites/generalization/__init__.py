"""Generalization against n: models from nested sets of series, on one test set."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

from tsloom.checks import check_between
from tsloom.errors import InputError
from tsloom.models.config import ModelConfig, ModelSection
from tsloom.scoring.names import BAYES, BLIND_BAYES, FITTED, ORACLE
from tsloom.series.config import DataSpec, PriorConfig
from tsloom.series.priors import ARPrior, Mixture
from tsloom.settings import between, setting, settings
from tsloom.suites.run import Input, Run
from tsloom.suites.suite import Answers, Calls, Folders, Scored, Suite
from tsloom.training.config import TrainConfig

MIN_SIZES = 4  # for a curve's slope: three parameters, and one to judge the fit by
MOST_MEMORISED = 1024  # series. With more, the memoriser is Bayes in all but name
_MOST_COEFFICIENTS = 6


def too_few_sizes(axis: str, count: int) -> str:
    return (
        f"The curve against {axis} gets no slope or floor: a fit needs {MIN_SIZES} values of "
        f"{axis}, and it has {count}. Add {MIN_SIZES - count} more."
    )


@settings
class GeneralizationConfig:
    sizes: tuple[int, ...] = setting((), between(2, 10**12), "The values of n for small models.")
    test_series: int = setting(
        2000, between(2, 10**7), "Also the most series that the training loss is measured on."
    )
    validation_series: int = setting(256, between(1, 10**7), "Series for their validation loss.")
    data: PriorConfig = setting(PriorConfig(prior="dobrushin"), about="The prior keys of `data`.")
    model: ModelSection = setting(
        ModelConfig(width=32, layers=2, heads=2), about="The keys of `model`."
    )
    train: TrainConfig = setting(
        TrainConfig(context=32, batch_size=16), about="The keys of `train`."
    )

    def check(self, section: str) -> None:
        check_between(f"The number of {section}.sizes", len(self.sizes), 0, 100)


@dataclass(frozen=True, kw_only=True)
class Generalization(Suite):
    """With no sizes, the main model is one point, and a sweep over its data makes the curve."""

    dataset: str
    prior: ARPrior
    sizes: tuple[int, ...]
    min_context: int
    context: int
    series: int  # in the test set, and the most that the training loss is measured on
    test_seed: int
    # The key has these through its inputs.
    length: int = field(compare=False)
    of_main_model: bool = field(compare=False)
    validation_series: int = field(compare=False)
    kept_by: str | None = field(compare=False)

    name = "generalization"
    trains = True
    view = "tsloom.suites.generalization.view:GeneralizationView"
    keys = {"generalization": GeneralizationConfig}
    asked_by = ("generalization.sizes",)
    needs = "generalization.sizes"
    measures = ("mse_ratio", "skill", "slope", "plain_slope", "excess_ratio")
    revision = 2

    @classmethod
    def plan(cls, run: Run) -> Self | None:
        config, own = run.config, run.config.keys(GeneralizationConfig)
        if own.sizes:
            data, train, sizes = own.data, own.train, tuple(sorted(set(own.sizes)))
        elif not config.evaluate.experiments:
            return None
        elif config.data.families:
            raise InputError(
                "The generalization experiment needs Bayes, so it takes the AR prior alone. "
                "Set data.families=null."
            )
        elif config.data.series < 2:
            raise InputError("The generalization experiment needs a data.series of at least 2.")
        else:
            data, train, sizes = config.data, config.train, (config.data.series,)
        return cls(
            seed=config.seed,
            dataset=data.prior,
            # A gap between train and test loss means something only if both have the same noise.
            prior=replace(data.resolve(), test_noise=None),
            sizes=sizes,
            min_context=train.min_context,
            context=train.context,
            series=own.test_series,
            test_seed=config.test_seed,
            length=train.context + own.model.horizon if own.sizes else config.series_length,
            of_main_model=not own.sizes,
            validation_series=(own if own.sizes else config.data).validation_series,
            kept_by=train.kept_by,
        )

    def inputs(self, run: Run) -> Mapping[str, Input]:
        if self.of_main_model:
            (n,) = self.sizes
            return {f"data-{n}": run.trained_on("data"), f"model-{n}": run.model}

        def series(name: str, count: int, split: str) -> Input:
            spec = DataSpec(Mixture.of(self.prior), count, self.length, self.seed, split)
            return run.series(name, spec, "generalization.data")

        own, inputs = run.config.keys(GeneralizationConfig), {}
        validation = series("generate-n-validation", own.validation_series, "validation")
        for n in self.sizes:
            inputs[f"data-{n}"] = data = series(f"generate-n{n}", n, "train")
            inputs[f"model-{n}"] = run.training(
                f"pretrain-n{n}", own.model, own.train, "generalization.train", data, validation
            )
        return inputs

    @property
    def baselines(self) -> tuple[str, ...]:
        return *FITTED, BAYES, ORACLE, *[BLIND_BAYES] * self._has_blind_bayes

    @property
    def _has_blind_bayes(self) -> bool:
        """It weighs draws from the prior, which takes too many where those have more unknowns."""
        coefficients = self.prior.d[1] * self.prior.q[1]
        return coefficients <= _MOST_COEFFICIENTS and not any(self.prior.covariate_memory)

    @property
    def shapes(self) -> tuple[tuple[int, int], ...]:
        return tuple(self.prior.shapes())

    @property
    def axes(self) -> tuple[str, ...]:
        return ("data.series", "data.length") if self.of_main_model else ()

    @classmethod
    def study_warnings(cls, arms: Iterable[tuple[Hashable, Self]]) -> Iterator[str]:
        points = dict.fromkeys((arm, n, own.length) for arm, own in arms for n in own.sizes)
        counts = {
            "n": Counter((arm, length) for arm, _, length in points),
            "T": Counter((arm, n) for arm, n, _ in points),
        }
        for axis, sizes in counts.items():
            yield from (
                too_few_sizes(axis, size) for size in sizes.values() if 1 < size < MIN_SIZES
            )

    def calls(self, folders: Folders) -> Calls:
        """The test losses by (d, q), and the training losses by n."""
        from tsloom.suites.generalization.scores import (
            cell_misses,
            scored_contexts,
            stored_training_mse,
        )
        from tsloom.suites.synthetic.cells import Cell

        contexts = scored_contexts(self.min_context, self.context)
        trained = {n: (folders[f"model-{n}"], folders[f"data-{n}"]) for n in self.sizes}
        each, calls = max(2, self.series // len(self.shapes)), dict[object, Any]()
        for d, q in self.shapes:
            cell = Cell(self.prior, d, q, each, self.test_seed)
            calls[d, q] = partial(cell_misses, cell, trained, contexts, self._has_blind_bayes)
        for n in self.sizes:
            calls[n] = partial(stored_training_mse, *trained[n], contexts, self.series)
        return calls

    def score(self, answers: Answers, folders: Folders) -> Scored:
        import polars as pl

        from tsloom.lake.dataset import Dataset
        from tsloom.scoring.results import table
        from tsloom.suites.generalization.scores import (
            curve_losses,
            curve_table,
            dependence,
            effort,
        )

        labels = self.labels(self.dataset, context=self.context, length=self.length)
        test, train = {s: answers[s] for s in self.shapes}, {n: answers[n] for n in self.sizes}
        results = [curve_table(list(test.values()), train, horizon=1, **labels)]
        for n in self.sizes:
            data = Dataset.open(folders[f"data-{n}"])
            about = effort(folders[f"model-{n}"], self.kept_by, self.validation_series)
            results.append(table([*dependence(data, self.series), *about], n=n, **labels))
        return Scored(pl.concat(results), curve_losses(test, self.sizes, **labels))
