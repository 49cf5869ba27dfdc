"""Measuring claims on the losses table."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import polars as pl

from tsloom.errors import MissingCellError
from tsloom.scoring.claims import NOT_SUPPORTED, SUPPORTED, UNDECIDED, Claim
from tsloom.scoring.intervals import Estimate
from tsloom.scoring.losses import check_finite, shapes_of, strata
from tsloom.scoring.names import MEAN, best_among
from tsloom.scoring.results import Score, networks_of, table
from tsloom.scoring.skill import Strata, mse_ratio, skill
from tsloom.scoring.words import data_words, estimate_text, label


@dataclass(frozen=True)
class Finding:
    """One claim on one test set."""

    study: str | None
    claim: str  # its name in the config
    text: str
    source: str
    model: str
    dataset: str
    setting: str | None
    metric: str
    versus: str | None
    measure: str  # in words
    value: float | None
    low: float | None
    high: float | None
    needs: str
    scale: str
    verdict: str
    note: str

    @property
    def data(self) -> str:
        return ", ".join(data_words(self.dataset, self.setting))

    @property
    def figure(self) -> str:
        return estimate_text(self.value, self.low, self.high)


class Measured(NamedTuple):
    words: str
    estimate: Estimate | None
    why_none: str
    versus: str | None = None
    caution: str = ""
    across_trainings: bool = False

    def verdict(self, claim: Claim) -> str:
        return claim.verdict(self.estimate.low, self.estimate.high) if self.estimate else UNDECIDED


def find(
    name: str, claim: Claim, losses: pl.DataFrame, scale: str, measure: "Measure"
) -> list[Finding]:
    """`losses` are one study's, and `scale` says how large its trainings were."""
    rows = losses.filter(experiment=claim.experiment)
    model = claim.model or next(iter(networks_of(rows)), "")
    if model not in rows["model"]:
        raise MissingCellError(f"Claim {name}: {claim.experiment} has no scores of {model}.")
    check_finite(rows)
    findings = []
    for test in rows.partition_by("setting", "dataset", "test_set"):
        if model not in test["model"]:
            continue  # another model's own setting
        # The trivial forecast shows whether the test can tell anything apart.
        control = claim.metric == "mse_ratio" and MEAN not in claim.versus
        for measured in measure(claim, test, model):
            verdict, found = measured.verdict(claim), measured.estimate
            notes = [measured.caution if found else measured.why_none]
            across_trainings = measured.versus in networks_of(test) or measured.across_trainings
            if found and across_trainings and test["seed"].n_unique() == 1:
                notes.append("With one seed, the interval leaves out the luck of training.")
            if control and verdict == SUPPORTED:
                (trivial,) = _mse_ratio(claim, test, MEAN)
                if trivial.verdict(claim) == SUPPORTED:
                    notes.append("The mean passes this too.")
            value, low, high = found[:3] if found else (None, None, None)
            findings.append(
                replace(
                    unmeasured(test["study"][0], name, claim, test["setting"][0], scale),
                    model=model,
                    dataset=test["dataset"][0],
                    versus=measured.versus,
                    measure=measured.words,
                    verdict=verdict,
                    note=" ".join(notes).strip(),
                    value=value,
                    low=low,
                    high=high,
                )
            )
    return findings


def unmeasured(
    study: str | None, name: str, claim: Claim, setting: str | None, scale: str, why: str = ""
) -> Finding:
    about = study, name, claim.text, claim.source, claim.model or "", "", setting
    figure = claim.metric, None, label(claim.metric), None, None, None
    return Finding(*about, *figure, claim.test, scale, UNDECIDED, why)


def _at(claim: Claim, rows: pl.DataFrame, model: str, context: int) -> Strata:
    """At the largest n and length, where there are several."""
    for key in ("n", "length"):
        rows = rows.filter(pl.col(key).eq_missing(pl.col(key).max()))
    return strata(rows.filter(context=context), model, claim.cells or shapes_of(rows))


def _where(rows: pl.DataFrame, context: int) -> str:
    return f"n = {max(rows['n']):,}" if rows["n"].count() else f"context {context}"


def _mse_ratio(claim: Claim, rows: pl.DataFrame, model: str) -> Iterator[Measured]:
    context = max(rows["context"].drop_nulls())
    own = _at(claim, rows, model, context)
    where = _where(rows, context)
    units, each = "series" if rows["d"].count() else "stretches", []
    for rival in claim.versus:
        ratio = mse_ratio(own, _at(claim, rows, rival, context))
        lost = sum(cell.shape[1] for cell in own) - ratio.size if ratio else 0
        words = f"MSE over that of {label(rival, start=False)}, {where}"
        why_none = f"{label(rival)} has no finite error above 0 to compare with."
        caution = f"Leaves out {lost:,} {units} on which the baseline diverged." if lost else ""
        each.append(Measured(words, ratio, why_none, rival, caution))

    def hardness(one: Measured) -> tuple[int, float]:
        ratio = one.estimate.value if one.estimate else 0.0
        order = (SUPPORTED, UNDECIDED, NOT_SUPPORTED).index(one.verdict(claim))
        return order, -ratio if claim.at_most is None else ratio

    yield max(each, key=hardness)


def _context_ratio(claim: Claim, rows: pl.DataFrame, model: str) -> Iterator[Measured]:
    longest, shortest = max(rows["context"].drop_nulls()), min(rows["context"])
    ratio = mse_ratio(*(_at(claim, rows, model, context) for context in (longest, shortest)))
    words = f"MSE at context {longest} over MSE at {shortest}"
    yield Measured(words, ratio if longest > shortest else None, "It needs two contexts.")


def _skill(claim: Claim, rows: pl.DataFrame, model: str) -> Iterator[Measured]:
    context = max(rows["context"].drop_nulls())
    names = model, MEAN, best_among(rows["model"])
    found = skill(*(_at(claim, rows, name, context) for name in names))
    yield Measured(
        f"Skill at {_where(rows, context)}", found, "Bayes does not clearly beat the mean."
    )


Measure = Callable[[Claim, pl.DataFrame, str], Iterator[Measured]]  # of one test's losses, a model
MEASURES: Mapping[str, Measure] = {
    "mse_ratio": _mse_ratio,
    "context_ratio": _context_ratio,
    "skill": _skill,
}


def findings_table(findings: Sequence[Finding]) -> pl.DataFrame:
    """Their figures as rows of the results table, with the claim's name as the group."""
    tables = [
        table(
            [Score(one.model, one.metric, one.value, one.low, one.high)],
            experiment="claims",
            study=one.study,
            group=one.claim,
            dataset=one.dataset,
            setting=one.setting,
            versus=one.versus,
        )
        for one in findings
        if one.value is not None
    ]
    return pl.concat([table([]), *tables])
