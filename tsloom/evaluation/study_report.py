"""How the report shows a study's experiments, and its claims."""

from collections.abc import Sequence

import polars as pl

from tsloom.evaluation.findings import Finding
from tsloom.evaluation.grids import Grid, Row, grid
from tsloom.evaluation.names import ORACLE, is_baseline
from tsloom.evaluation.summary import POOLED, label

_CURVE_METRICS = ["excess_mse", "generalization_gap", "train_mse", "mse", "skill"]
_CURVE_METRICS += ["alpha_log_steps", "theorem_share"]


def _place(row: Row) -> str:
    setting, dataset = row["setting"], row["dataset"]
    parts = [None if setting and f"={dataset}" in setting else dataset, setting]
    parts += [row["d"] and f"d {row['d']}, q {row['q']}"]
    parts += [row["n"] and f"n = {row['n']:,}", row["length"] and f"T = {row['length']:,}"]
    return ", ".join(filter(None, parts))


def _arm_and_place(row: Row) -> str:
    seed = "" if row["seed"] is None else f", seed {row['seed']}"
    return f"{label(row['model'])}: {_place(row)}{seed}"


def study_grids(rows: pl.DataFrame) -> list[Grid]:
    """Over the seeds, at each setting's longest context."""
    longest = pl.col("context").eq_missing(pl.col("context").max().over("setting", "model"))
    rows = rows.filter(longest, pl.col("model") != ORACLE)
    own = rows.filter(pl.col("model").is_in([m for m in set(rows["model"]) if not is_baseline(m)]))
    over_seeds = pl.col("seed").is_null()
    paired = grid(
        "Paired MSE ratios at the longest context: each network over the column's model or setting",
        own.filter(over_seeds, metric="mse_ratio"),
        _arm_and_place,
        "versus",
    )
    if rows["experiment"][0] == "generalization":
        own = own.filter(POOLED)
        scores = pl.concat(own.filter(metric=metric) for metric in _CURVE_METRICS)
        fits = own.filter(pl.col("metric").is_in(["slope", "floor", "excess_ratio"]))
        return [
            grid("Over the seeds", scores.filter(over_seeds), _arm_and_place, "metric"),
            grid("Excess MSE = floor + amplitude x size^slope", fits, _arm_and_place, "metric"),
            grid("Each seed", scores.filter(~over_seeds), _arm_and_place, "metric"),
            paired,
        ]
    rows = rows.filter(over_seeds)
    by_metric = [
        grid(f"{label(name)} at the longest context", rows.filter(metric=name), _place, "model")
        for name in ("skill", "excess_mse", "mse")
    ]
    return [*by_metric, paired]


def claims_markdown(findings: Sequence[Finding]) -> str:
    lines = [
        "| Claim | Data | Our figure (95% interval) | Needs | Scale | Verdict |",
        "|---" * 6 + "|",
    ]
    previous = None
    for one in findings:
        same = previous and (previous.study, previous.claim) == (one.study, one.claim)
        cells = [
            "" if same else ": ".join(filter(None, (one.source, one.text))),
            one.data,
            f"{one.measure}: {one.figure}",
            one.needs,
            "" if same else one.scale,
            " ".join(filter(None, (f"**{one.verdict}**" + "." * bool(one.note), one.note))),
        ]
        lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
        previous = one
    return "\n".join(lines) + "\n"
