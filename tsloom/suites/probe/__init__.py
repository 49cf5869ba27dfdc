"""What a network does with its inputs: whether it uses covariates, and what each layer holds."""

from dataclasses import dataclass
from functools import partial
from typing import Self

from tsloom.errors import InputError
from tsloom.scoring.names import BAYES, FITTED, ORACLE, WRONG_COVARIATES
from tsloom.series.priors import ARPrior
from tsloom.suites.run import Run
from tsloom.suites.suite import Answers, Calls, Folders, Scored, Suite


@dataclass(frozen=True, kw_only=True)
class Probe(Suite):
    """At the prior's largest d and q, and the longest context. It runs only where it is named."""

    dataset: str
    prior: ARPrior
    context: int
    series: int
    test_seed: int

    name = "probe"
    view = "tsloom.suites.probe.view:ProbeView"
    measures = ("mse_ratio", "skill")
    also_scored = (WRONG_COVARIATES,)

    @classmethod
    def plan(cls, run: Run) -> Self | None:
        config = run.config
        if not config.evaluate.experiments:
            return None
        if config.data.families:
            raise InputError("The probe takes the AR prior alone. Set data.families=null.")
        return cls(
            seed=config.seed,
            dataset=config.data.prior,
            prior=config.data.resolve(),
            context=config.contexts[-1],
            series=config.evaluate.series,
            test_seed=config.test_seed,
        )

    @property
    def baselines(self) -> tuple[str, ...]:
        return *FITTED, BAYES, ORACLE

    @property
    def shapes(self) -> tuple[tuple[int, int], ...]:
        return ((self.prior.d[1], self.prior.q[1]),)

    def calls(self, folders: Folders) -> Calls:
        from tsloom.suites.probe.covariates import with_wrong_covariates
        from tsloom.suites.probe.layers import layer_scores
        from tsloom.suites.synthetic.cells import Cell

        cell = Cell(self.prior, *self.shapes[0], self.series, self.test_seed)
        given = cell, folders["model"], self.context
        return {one.__name__: partial(one, *given) for one in (with_wrong_covariates, layer_scores)}

    def score(self, answers: Answers, folders: Folders) -> Scored:
        import polars as pl

        from tsloom.scoring.expected import score
        from tsloom.scoring.results import table
        from tsloom.suites.synthetic.cells import context_losses

        (misses, layers), labels = answers.values(), self.labels(self.dataset)
        ((d, q),) = self.shapes
        place = {"d": d, "q": q, "context": self.context, "horizon": 1, **labels}
        results = [table(own, depth=depth, **place) for depth, own in enumerate(layers, 1)]
        losses = context_losses({(d, q): misses}, [self.context], **labels)
        return Scored(pl.concat([table(score([misses]), **place), *results]), losses)
