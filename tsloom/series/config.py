"""The `data` section: a named prior or a mixture of families, and how much of it to draw."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from tsloom.checks import check_between, check_choice
from tsloom.errors import InputError
from tsloom.series.certified import CertifiedFamily, Requirement
from tsloom.series.families import FAMILIES
from tsloom.series.family import Family
from tsloom.series.priors import PRIORS, ARPrior, Component, Mixture
from tsloom.settings import between, changed, setting, settings
from tsloom.settings.entries import Entries, configured
from tsloom.settings.text import from_text, key_types

_MAX_FAMILIES = 1000


@dataclass(frozen=True)
class DataSpec:
    """What decides a data set."""

    prior: Mixture
    series: int
    length: int
    seed: int
    split: str


@settings
class PriorConfig:
    """A named prior. Each other key, unless null, replaces that prior's own value."""

    prior: str = setting("strong", about="The AR prior: `strong`, `paper` or `dobrushin`.")
    d: tuple[int, int] | None = setting(None, about="Variates, the target included.")
    q: tuple[int, int] | None = setting(None, about="Lags.")
    noise: tuple[float, float] | None = setting(None, about="The noise's variance.")
    test_noise: tuple[float, float] | None = setting(None, about="That of test series.")
    scale: float | None = setting(None, about="Coefficients are N(0, 1) x scale / (qd)^decay.")
    decay: float | None = setting(None, about="How fast coefficients shrink with d and q.")
    max_radius: float | None = setting(None, about="Draws with this spectral radius are rejected.")
    require: Requirement | None = setting(None, about="A certificate that every series holds.")
    bound: float | None = setting(None, about="The certificate's bound on values, B.")
    burn_in: int | None = setting(None, about="Steps that are thrown away at the start.")
    covariate_memory: tuple[float, float] | None = setting(
        None, about="Each covariate's AR(1) coefficient. Its variance stays 1."
    )

    def resolve(self, section: str = "data") -> ARPrior:
        given = {name: getattr(self, name) for name in key_types(ARPrior)}
        own = {name: value for name, value in given.items() if value is not None}
        return changed(PRIORS[self.prior], section, **own)

    def check(self, section: str) -> None:
        check_choice(f"{section}.prior", self.prior, PRIORS)
        self.resolve(section)


@settings
class DataConfig(PriorConfig):
    series: int = setting(65_536, between(1, 10**12), "Training series.")
    validation_series: int = setting(512, between(1, 10**7), "Series for the validation loss.")
    length: int | None = setting(
        None,
        about="Steps in a series. Null is `train.context` + `model.horizon`. Longer series are "
        "cut into random windows.",
    )
    shard_size: int | None = setting(
        None, between(1), "Series in a shard. Null is up to 8 million values."
    )
    stored: bool = setting(
        True,
        about="With false, the training series are [drawn as they are needed]"
        "(clusters.md#training-without-storing-the-series).",
    )
    families: Entries = setting({}, about="A mixture, in place of the AR prior alone.")

    @property
    def family_section(self) -> str:
        """Where a family's settings are, with {} for its label."""
        return "data.families.{}" if self.families else "data"

    def mixture(self) -> Mixture:
        base = replace(self.resolve(), test_noise=None)  # which must not change the data's key
        components = {}
        for label, entry in (self.families or {"ar": {}}).items():
            key = f"data.families.{label}"
            if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", label):
                raise InputError(f"{key}: a label is a letter, then letters, digits, _ or -.")
            weight = from_text(float, entry.get("weight", 1), f"{key}.weight")
            check_between(f"{key}.weight", weight, 0)
            name = str(entry.get("family", label))
            family = FAMILIES.find(name, f"The family of {key}")  # at weight 0 too
            if weight:
                own = _configured(key, family, entry, base)
                components[label] = Component(own, name, weight, FAMILIES.version(name))
        if not components:
            raise InputError("Every weight in data.families is 0. Give one family a weight.")
        return Mixture(components)

    def check(self, section: str) -> None:
        super().check(section)
        check_between(f"The number of {section}.families", len(self.families), 0, _MAX_FAMILIES)
        self.mixture()


def _configured(key: str, family: type[Family], entry: Mapping[str, Any], base: ARPrior) -> Family:
    """`base` gives the AR families their defaults, and every family `require` and `bound`."""
    given = {}
    if issubclass(family, ARPrior):
        given = dict(vars(base))
    elif issubclass(family, CertifiedFamily):
        given = {"require": base.require, "bound": base.bound}
    elif base.require != "none":
        why = "" if family.no_certificate == Family.no_certificate else f"{family.no_certificate} "
        raise InputError(
            f"data.require={base.require}, but {key} cannot require a certificate. {why}"
            "Leave it out, or set `require` on the other families alone."
        )
    return configured(family, entry, key, given, ("family", "weight"))
