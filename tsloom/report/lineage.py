"""What a model was trained on, in words."""

from collections.abc import Sequence
from typing import NamedTuple

from tsloom.series.families import FAMILIES
from tsloom.series.families.corpus import Corpus
from tsloom.series.families.recorded import Recorded
from tsloom.series.priors import Component, Mixture
from tsloom.series.table import Stretch


class Lineage(NamedTuple):
    priors: Sequence[Mixture]  # of each stage of its training
    start: str | None  # the fingerprint of the model that it was trained on from

    @property
    def seen(self) -> str:
        """To follow "has seen"."""
        families = [(label, p.families[label]) for p in self.priors for label in sorted(p.families)]
        real = list(dict.fromkeys(filter(None, (_not_synthetic(one) for _, one in families))))
        synthetic = {label for label, one in families if not _not_synthetic(one)}
        parts = [f"synthetic series ({', '.join(sorted(synthetic))})"] * bool(synthetic) + real
        if self.start:
            parts.append(f"all that the model it started from, {self.start}, had seen")
        elif not real:
            return f"synthetic series only ({', '.join(sorted(synthetic))})"
        return ", and ".join(parts)


def _not_synthetic(component: Component) -> str | None:
    family = component.settings
    if isinstance(family, Recorded):
        return f"real series from the first {family.share:.0%} of {family.path}"
    if isinstance(family, Corpus):
        return f"real series from the corpus {family.path}"
    if isinstance(family, Stretch):
        return f"the {family.table.ends[0]:,} training rows of {family.table.name}"
    if component.family not in FAMILIES.built_in:  # it may read anything
        return f"series of the plug-in family {component.family}"
    return None


def lineage_text(models: Sequence[Lineage]) -> str:
    seen = list(dict.fromkeys(model.seen for model in models))
    if len(seen) > 1:
        return f"Each model has seen one of these: {'; '.join(seen)}."
    return f"{'Each' if len(models) > 1 else 'The'} model has seen {seen[0]}."
