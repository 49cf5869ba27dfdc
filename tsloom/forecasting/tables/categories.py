"""Columns of true and false, or of a few labels. They are covariates when a user names them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from tsloom.errors import InputError
from tsloom.forecasting.tables.decisions import Decisions
from tsloom.forecasting.tables.numbers import MARK, is_missing

MOST_LABELS = 32
TRUE = ["true", "t", "yes", "y", "wahr", "vrai", "verdadero", "ja", "oui"]
FALSE = ["false", "f", "no", "n", "falsch", "faux", "falso", "nein", "non"]


@dataclass(frozen=True)
class Category:
    """A column's labels, the commonest first. A step holds its label's place in this list."""

    name: str
    labels: tuple[str, ...]  # empty if there are too many
    is_boolean: bool = False

    def indicators(self, codes: np.ndarray) -> dict[str, np.ndarray]:
        """A series of 0 and 1 for each label but the commonest, which the others imply."""
        if not self.labels:
            raise InputError(
                f"Column {self.name!r} has over {MOST_LABELS} different labels, which is the "
                "limit for a covariate. Group the rarer ones under one label."
            )
        if self.is_boolean or len(self.labels) == 1:
            return {self.name: codes.astype(float)}
        return {
            f"{self.name}={label}": np.where(np.isnan(codes), np.nan, codes == code)
            for code, label in enumerate(self.labels)
            if code
        }


def label_counts(cells: pl.Series) -> pl.DataFrame:
    return cells.alias("label").to_frame().group_by("label", maintain_order=True).len()


def settle_labels(name: str, counts: Callable[[], pl.DataFrame], decisions: Decisions) -> pl.Series:
    """A column's labels as they are written, the commonest first."""
    return decisions.of(name).once(
        "labels", lambda: counts().sort("len", descending=True, maintain_order=True)["label"]
    )


def read_category(cells: pl.Series, decisions: Decisions) -> tuple[Category, np.ndarray]:
    """The column's labels, and each row's code. An empty cell is a label, as in `holiday name`."""
    name = cells.name.strip()
    written = settle_labels(name, lambda: label_counts(cells), decisions)
    folded = written.str.to_lowercase()
    stated = folded.filter(~is_missing(folded))
    # "yes" among empty cells marks the special rows, and leaves none of the others unknown.
    only_marks = stated.is_in(TRUE).all() and (folded == "").any()
    if len(stated) and stated.is_in(TRUE + FALSE).all() and not only_marks:
        category = Category(name, ("false", "true"), is_boolean=True)
        places = dict.fromkeys(FALSE, 0) | dict.fromkeys(TRUE, 1)
    elif folded.n_unique() > MOST_LABELS:
        return Category(name, ()), np.full(len(cells), np.nan, np.float32)
    else:
        category = Category(
            name, tuple(written.filter(folded.is_first_distinct()).str.strip_prefix(MARK))
        )
        places = {label: code for code, label in enumerate(folded.unique(maintain_order=True))}
    codes = np.array([places.get(label, np.nan) for label in folded] + [np.nan], np.float32)
    rows = cells.cast(pl.Enum(written), strict=False).to_physical().fill_null(len(written))
    return category, codes[rows.to_numpy()]
