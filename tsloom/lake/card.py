"""A data set's card: its counts, its rejection rates, and the spread of its certificates."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tsloom.lake.dataset import Dataset
from tsloom.series.certificates import THRESHOLDS

# Certificates are summarised over the first series: a fair sample, like any prefix.
SAMPLE = 100_000
_VALUES = 2**20  # that are read to count the missing ones

Tally = Counter[tuple[str, str]]  # by (family, "series" or "attempts")


def tally(data: Dataset) -> Tally:
    """Exact counts, which add up over shards."""
    rows = data.read(0, len(data), ["family", "attempts"])
    totals = rows.group_by("family", use_threads=False).aggregate(
        [("attempts", "sum"), ([], "count_all")]
    )
    counts: Tally = Counter()
    for row in totals.to_pylist():
        counts[row["family"], "series"] = row["count_all"]
        counts[row["family"], "attempts"] = row["attempts_sum"]
    return counts


@dataclass(frozen=True)
class FamilyCard:
    name: str
    series: int
    rejection_rate: float
    certificates: dict[str, np.ndarray]  # [sampled series] by coefficient; empty with none
    no_certificate: str | None
    missing: float  # the share of its values, in the first series

    def spread(self, coefficient: str) -> dict[str, float]:
        values = self.certificates[coefficient]
        low, median, high = np.quantile(values, [0.1, 0.5, 0.9]).tolist()
        holding = float(np.mean(values < THRESHOLDS[coefficient]))
        return {"p10": low, "median": median, "p90": high, "share_holding": holding}

    def spread_text(self, coefficient: str) -> str:
        if not self.certificates:
            return "none"
        text = "{median:.3g} ({p10:.3g} to {p90:.3g}); holds for {share_holding:.1%}"
        return text.format(**self.spread(coefficient))


@dataclass(frozen=True)
class Card:
    families: list[FamilyCard]
    remarks: Sequence[str] = ()

    @classmethod
    def of(cls, data: Dataset, counts: Tally) -> "Card":
        rows = data.read(0, SAMPLE, ["family", "no_certificate", *THRESHOLDS])
        names = sorted({family for family, _ in counts})
        first = data.read(0, 1 + _VALUES // (data.length * data.max_variates), ["family", "values"])
        return cls([_family(name, rows, first, counts) for name in names])

    def metrics(self) -> dict[str, float]:
        figures: dict[str, float] = {"series": sum(family.series for family in self.families)}
        for family in self.families:
            figures[f"{family.name}/series"] = family.series
            figures[f"{family.name}/rejection_rate"] = family.rejection_rate
            if family.missing:
                figures[f"{family.name}/missing"] = family.missing
            for coefficient in family.certificates:
                for name, value in family.spread(coefficient).items():
                    figures[f"{family.name}/{coefficient}/{name}"] = value
        return figures

    def table(self) -> list[list[str]]:
        """The header, and a row for each family."""
        limits = (f"{name} (holds under {limit:g})" for name, limit in THRESHOLDS.items())
        rows = [
            [f.name, f"{f.series:,}", f"{f.rejection_rate:.1%}", *map(f.spread_text, THRESHOLDS)]
            for f in self.families
        ]
        return [["Family", "Series", "Draws rejected", *limits], *rows]

    def notes(self) -> list[str]:
        return [
            *self.remarks,
            "A certificate's figures are its median, and its 10th to 90th percentile, over the "
            f"first {SAMPLE:,} series at most. Theorem 4.4 of Wu et al. applies where "
            "alpha_log_steps is under 0.5, and values stay within the bound. Contraction is "
            "another condition.",
            *(
                f"{family.name} has no certificate. {family.no_certificate}"
                for family in self.families
                if family.no_certificate
            ),
            *(
                f"{family.name} lacks {family.missing:.1%} of its values in the first series."
                for family in self.families
                if family.missing
            ),
        ]

    def markdown(self) -> str:
        header, *rows = self.table()
        lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)]
        return "\n\n".join(["\n".join(lines), *self.notes()]) + "\n"


def _family(name: str, sample: pa.Table, first: pa.Table, counts: Tally) -> FamilyCard:
    sample, first = (rows.filter(pc.field("family") == name) for rows in (sample, first))
    values = pc.list_flatten(first["values"], recursive=True).to_numpy()
    certified = sample.filter(pc.field("contraction").is_valid())
    reasons = sample["no_certificate"].drop_null()
    return FamilyCard(
        name,
        counts[name, "series"],
        1 - counts[name, "series"] / counts[name, "attempts"],
        {key: certified[key].to_numpy() for key in THRESHOLDS if len(certified)},
        reasons[0].as_py() if len(reasons) else None,
        float(np.isnan(values).mean()) if len(values) else 0.0,
    )
