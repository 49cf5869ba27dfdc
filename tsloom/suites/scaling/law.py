"""Excess MSE = floor + A / parameters^alpha + B / tokens^beta, and the best size for a budget.

The form is that of Hoffmann et al., "Training Compute-Optimal Large Language Models".
"""

from typing import NamedTuple

import numpy as np
from pydantic.dataclasses import dataclass

from tsloom.lake.records import Record

LAW = "law.json"


class Interval(NamedTuple):
    value: float
    low: float
    high: float

    @classmethod
    def of(cls, figures: np.ndarray) -> "Interval":
        """From the fit's own figure, followed by those of its resamples."""
        return cls(float(figures[0]), *np.quantile(figures[1:], (0.025, 0.975)).tolist())


def excess_of(
    terms: np.ndarray, parameters: np.ndarray | float, tokens: np.ndarray | float
) -> np.ndarray:
    floor, log_a, alpha, log_b, beta = terms
    return (
        floor + np.exp(log_a - alpha * np.log(parameters)) + np.exp(log_b - beta * np.log(tokens))
    )


@dataclass
class Law(Record):
    # Floor, log A, alpha, log B and beta: of the fit, and then of each resample of the trainings.
    terms: list[tuple[float, float, float, float, float]]
    token_cost: tuple[float, float]  # (gamma, log k), where a token takes k parameters^gamma FLOPs
    flops: tuple[float, float]  # the least and the most among the trainings that it was fitted to
    parameters: tuple[int, int]  # likewise
    dataset: str

    @property
    def _terms(self) -> np.ndarray:
        return np.transpose(self.terms)

    def excess(self, parameters: float, tokens: float) -> Interval:
        return Interval.of(excess_of(self._terms, parameters, tokens))

    def tokens(self, parameters: np.ndarray | float, flops: float) -> np.ndarray:
        gamma, log_k = self.token_cost
        return flops / np.exp(log_k + gamma * np.log(parameters))

    def best_size(self, flops: float) -> Interval:
        return Interval.of(self._best_sizes(flops))

    def frontier(self, flops: float) -> Interval:
        sizes = self._best_sizes(flops)
        return Interval.of(excess_of(self._terms, sizes, self.tokens(sizes, flops)))

    def exponents(self) -> dict[str, Interval]:
        floor, _, alpha, _, beta = self._terms
        growth = beta / (alpha + beta * self.token_cost[0])  # of the best size, with the budget
        found = {"floor": floor, "alpha": alpha, "beta": beta, "size_exponent": growth}
        return {name: Interval.of(figures) for name, figures in found.items()}

    def _best_sizes(self, flops: float) -> np.ndarray:
        (_, log_a, alpha, log_b, beta), (gamma, log_k) = self._terms, self.token_cost
        balance = log_a - log_b + np.log(alpha / (beta * gamma)) + beta * (np.log(flops) - log_k)
        return np.exp((balance / (alpha + beta * gamma)).clip(0, 50))
