"""The plain sentences that a report opens with."""

from collections.abc import Iterable, Iterator, Sequence

from tsloom.scoring.claims import NOT_SUPPORTED, SUPPORTED, UNDECIDED
from tsloom.scoring.findings import Finding

_MOST_EXPERIMENTS, _MOST_CLAIMS = 5, 3


def opening(
    experiments: Iterable[tuple[str, Sequence[str]]], findings: Sequence[Finding]
) -> list[str]:
    """`experiments` has each section's experiment and sentences. The first of each kind counts."""
    first: dict[str, str] = {}
    for name, sentences in experiments:
        if sentences:
            first.setdefault(name, " ".join(sentences))
    claims = " ".join(_of_claims(findings))
    return [*list(first.values())[:_MOST_EXPERIMENTS], *filter(None, [claims])]


def _of_claims(findings: Sequence[Finding]) -> Iterator[str]:
    verdicts = [one.verdict for one in findings]
    counts = [
        f"{count} {'is' if count == 1 else 'are'} {verdict}"
        for verdict in (SUPPORTED, NOT_SUPPORTED, UNDECIDED)
        if (count := verdicts.count(verdict))
    ]
    if counts:
        yield f"Of the claims below, {_listed(counts)}."
    failed = dict.fromkeys(f"“{one.text}”" for one in findings if one.verdict == NOT_SUPPORTED)
    if failed:
        more = [f"{len(failed) - _MOST_CLAIMS} more"] * (len(failed) > _MOST_CLAIMS)
        yield f"The results go against {_listed([*list(failed)[:_MOST_CLAIMS], *more])}."


def _listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))
