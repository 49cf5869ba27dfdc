"""A scaling law from small trainings, and how well it predicts the main one, which is held out."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

from tsloom.checks import check_between
from tsloom.errors import InputError
from tsloom.models.architecture import Architecture, Transformer
from tsloom.scoring.names import BAYES, FITTED, ORACLE
from tsloom.series.priors import ARPrior
from tsloom.settings import between, changed, setting, settings
from tsloom.suites.run import Input, Run, RunConfig
from tsloom.suites.suite import Answers, Calls, Folders, Scored, Suite
from tsloom.training.config import TrainConfig
from tsloom.training.cost import Cost, training_cost

HELD_OUT = "held_out"  # the main training's name among the others
_LEAST = 3  # widths and budgets: the law has five parameters


@settings
class ScalingConfig:
    widths: tuple[int, ...] = setting((), between(4, 16_384), "Of the small trainings.")
    budgets: tuple[float, ...] = setting(
        (0.004, 0.012, 0.04, 0.125), between(1e-9, 0.5), "Their FLOPs, as shares of the main one's."
    )

    def check(self, section: str) -> None:
        for name, values in vars(self).items() if self.widths else ():
            check_between(f"The number of {section}.{name}", len(set(values)), _LEAST, 20)


def resized(config: RunConfig, width: int, flops: float) -> tuple[Architecture, TrainConfig]:
    """The config's model at another width, with the steps that the FLOPs pay for."""
    if not isinstance(config.model, Transformer):
        raise InputError(f"{config.model.architecture} has no width to scale.")
    ratio, hidden = width / config.model.width, config.model.feed_forward
    model = changed(
        config.model, "model", width=width, feed_forward=hidden and round(hidden * ratio)
    )
    one_step = cost_of(config, model, replace(config.train, steps=1)).flops
    rate = config.train.learning_rate / ratio**0.5  # as `size` does
    return model, replace(config.train, steps=max(1, round(flops / one_step)), learning_rate=rate)


def cost_of(config: RunConfig, model: Architecture, train: TrainConfig) -> Cost:
    return training_cost(model, train, config.data.mixture())


def _small_trainings(config: RunConfig) -> Iterator[tuple[str, Architecture, TrainConfig, float]]:
    own, whole = config.keys(ScalingConfig), cost_of(config, config.model, config.train).flops
    for share in sorted(set(own.budgets)):
        for width in sorted(set(own.widths)):
            model, train = resized(config, width, share * whole)
            yield f"w{width}-b{share:g}", model, replace(train, workers=1), share * whole


@dataclass(frozen=True, kw_only=True)
class Scaling(Suite):
    dataset: str
    prior: ARPrior
    contexts: tuple[int, ...]
    series: int  # in each (d, q)
    test_seed: int
    budgets: dict[str, float]  # by training
    costs: dict[str, Cost] = field(compare=False)  # the key has them through its inputs

    name = "scaling"
    trains = True
    view = "tsloom.suites.scaling.view:ScalingView"
    keys = {"scaling": ScalingConfig}
    asked_by = ("scaling.widths",)
    needs = "scaling.widths"
    measures = ()

    @classmethod
    def plan(cls, run: Run) -> Self | None:
        config = run.config
        if not config.keys(ScalingConfig).widths:
            return None
        if config.data.families or config.train.start or config.train.epochs or run.has_stages:
            raise InputError(
                "A scaling law is fitted to trainings from scratch, in one stage, on the AR prior. "
                "Set data.families, train.start and stages to null, and train.epochs to 0."
            )
        whole = cost_of(config, config.model, config.train)
        costs, budgets = {HELD_OUT: whole}, {HELD_OUT: float(whole.flops)}
        for name, model, train, budget in _small_trainings(config):
            costs[name], budgets[name] = cost_of(config, model, train), budget
        return cls(
            seed=config.seed,
            dataset=config.data.prior,
            prior=config.data.resolve(),
            contexts=config.contexts,
            series=config.evaluate.series,
            test_seed=config.test_seed,
            budgets=budgets,
            costs=costs,
        )

    def inputs(self, run: Run) -> Mapping[str, Input]:
        data = run.trained_on("data"), run.trained_on("validation")
        return {HELD_OUT: run.model} | {
            name: run.training(f"pretrain-{name}", model, train, "train", *data)
            for name, model, train, _ in _small_trainings(run.config)
        }

    @property
    def baselines(self) -> tuple[str, ...]:
        return *FITTED, BAYES, ORACLE

    def calls(self, folders: Folders) -> Calls:
        from tsloom.suites.synthetic.cells import Cell

        cells = (Cell(self.prior, *one, self.series, self.test_seed) for one in self.prior.shapes())
        return {cell: partial(cell.stored_misses, folders, self.contexts) for cell in cells}

    def score(self, answers: Answers, folders: Folders) -> Scored:
        from tsloom.suites.scaling.scores import scored

        labels = self.labels(self.dataset, context=self.contexts[-1], horizon=1)
        return scored(list(answers.values()), self.costs, self.budgets, labels)
