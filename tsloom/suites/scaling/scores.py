"""Fitting the law to the small trainings, and setting it against the main one."""

import json
from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np
import polars as pl
from scipy.optimize import least_squares

from tsloom.scoring.expected import Misses
from tsloom.scoring.intervals import mean_of
from tsloom.scoring.names import BAYES, NETWORK
from tsloom.scoring.results import Score, table
from tsloom.seeds import generator
from tsloom.suites.scaling import HELD_OUT
from tsloom.suites.scaling.charts import scaling_chart
from tsloom.suites.scaling.law import LAW, Law, excess_of
from tsloom.suites.suite import Scored
from tsloom.training.cost import Cost

_RESAMPLES = 200
_LIMITS = [0, -50, 0.01, -50, 0.01], [np.inf, 80, 4, 80, 4]


def fit_law(costs: Sequence[Cost], excess: np.ndarray, dataset: str) -> Law:
    """By least squares on the logarithm. Its intervals come from resampling the trainings."""
    sizes, tokens, flops = np.array([(c.parameters, c.tokens, c.flops) for c in costs], float).T

    def fit(start: Sequence[float], rows: np.ndarray) -> tuple[float, list[float]]:
        def residuals(terms: np.ndarray) -> np.ndarray:
            return np.log(excess_of(terms, sizes[rows], tokens[rows]) / excess[rows])

        found = least_squares(residuals, start, bounds=_LIMITS, x_scale="jac", max_nfev=200)
        return found.cost, found.x.tolist()

    third, every = np.log(excess.min() / 3), np.arange(len(costs))
    starts = (
        [excess.min() / 3, third + a * np.log(sizes.max()), a, third + b * np.log(tokens.max()), b]
        for a, b in product((0.3, 1.0), repeat=2)
    )
    _, best = min(fit(start, every) for start in starts)
    resamples = generator(0, "scaling").choice(every, (_RESAMPLES, len(every)))
    terms = [best, *(fit(best, rows)[1] for rows in resamples)]
    token_cost = np.polyfit(np.log(sizes), np.log(flops / tokens), 1).tolist()
    spans = (flops.min(), flops.max()), (int(sizes.min()), int(sizes.max()))
    return Law(terms, token_cost, *spans, dataset)  # type: ignore[arg-type]


def scored(
    cells: Sequence[Misses],
    costs: Mapping[str, Cost],
    budgets: Mapping[str, float],
    labels: Mapping[str, str | int],
) -> Scored:
    """A training's rows have its name as their `group`, and the law's have none."""
    excess = {
        name: mean_of([cell.squared(name) - cell.squared(BAYES) for cell in cells])
        for name in costs
    }
    tables = []
    for name, cost in costs.items():
        sizes = {"parameters": cost.parameters, "tokens": cost.tokens, "flops": cost.flops}
        own = [Score(NETWORK, *one) for one in (sizes | {"budget": budgets[name]}).items()]
        own.append(Score(NETWORK, "excess_mse", *excess[name]))
        tables.append(table(own, group=name, **labels))
    if not all(one.value > 0 for one in excess.values()):
        problem = "No law is fitted, since some excess MSE is not above 0. Raise evaluate.series."
        return Scored(pl.concat(tables), details={"notes": [problem], "warnings": [problem]})

    small = [name for name in costs if name != HELD_OUT]
    values = np.array([excess[name].value for name in small])
    law = fit_law([costs[name] for name in small], values, str(labels["dataset"]))
    predicted = law.excess(costs[HELD_OUT].parameters, costs[HELD_OUT].tokens)
    figures = law.exponents() | {"predicted_excess_mse": predicted}
    own = [Score(NETWORK, name, *figure) for name, figure in figures.items()]
    own.append(Score(NETWORK, "prediction_miss", predicted.value / excess[HELD_OUT].value - 1))
    results = pl.concat([*tables, table(own, **labels)])
    files = {LAW: json.dumps(law.encoded()).encode()}
    return Scored(results, chart=scaling_chart(results, law), files=files)
