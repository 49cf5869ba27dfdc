"""Excess risk and train-test gap, against n, T or the strength of dependence."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter

from tsloom.report.charts import (
    GREY,
    ORANGE,
    OTHER_STYLE,
    PLAIN_NUMBER,
    RED,
    STYLES,
    Style,
    level,
    line,
    panels,
    png,
    styles_of,
)
from tsloom.scoring.names import (
    BAYES,
    BLIND_BAYES,
    LAST_WEIGHTS,
    MEAN,
    MEMORISER,
    NETWORK,
    variant_of,
)
from tsloom.scoring.results import OVER_SEEDS, POOLED, networks_of
from tsloom.scoring.words import arm_title, label
from tsloom.series.certificates import THRESHOLDS

_AXES = {"n": "Pretraining series, n", "length": "Steps in each series, T"}
_ALPHA = "alpha_log_steps"


def curve_chart(results: pl.DataFrame) -> bytes:
    results = results.filter(POOLED)
    own = results.filter(pl.col("model").is_in(chosen_networks(results)))
    varied = [axis for axis in _AXES if own[axis].drop_nulls().n_unique() > 1]
    is_one_curve = bool(varied) and len(own.unique(["model", "setting"])) == 1 == len(varied)
    figure, (*errors, left, right) = panels(2 + is_one_curve, height=4.2)
    pooled = results.filter(OVER_SEEDS)
    if varied:
        _against_size(left, right, own, varied[0])
    else:
        _against_setting(left, right, own, pooled.filter(model=MEAN))
    if is_one_curve:
        _with_references(errors[0], pooled, "mse", varied[0])
        _with_references(left, pooled, "excess_mse", varied[0])
    left.set(title="Excess risk", ylabel=_above(results))
    right.set(title="Train-test gap", ylabel="Test MSE minus train MSE")
    right.axhline(0, color=GREY, linewidth=1)
    for panel in (*errors, left, right):
        panel.tick_params(axis="x", labelrotation=45)
    _log_risk(left, own.filter(metric="excess_mse")["value"])
    return png(figure)


def chosen_networks(results: pl.DataFrame) -> list[str]:
    return [name for name in networks_of(results) if not variant_of(name)]


def bayes_of(results: pl.DataFrame) -> str:
    """The one that the excess is measured from, which depends on each setting's prior."""
    blind = results.filter(model=BLIND_BAYES)["setting"].n_unique()
    if blind == results["setting"].n_unique():
        return label(BLIND_BAYES)
    return "Bayes, told q and the units" + " in some settings" * bool(blind)


def _above(results: pl.DataFrame) -> str:
    return f"Test MSE above that of\n{bayes_of(results)}"


def _log_risk(panel: Axes, excess: pl.Series) -> None:
    if (lowest := min(excess)) > 0:
        panel.set_yscale("log")
        panel.set_ylim(lowest / 6, 1.5 * panel.dataLim.y1)  # references can come next to 0
        panel.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        panel.yaxis.set_major_formatter(PLAIN_NUMBER)
        panel.yaxis.set_minor_formatter(NullFormatter())


def _with_references(panel: Axes, results: pl.DataFrame, metric: str, axis: str) -> None:
    """One network's curve, beside what memorising gives and the levels that bound it."""
    rows, (network,) = results.filter(metric=metric), chosen_networks(results)
    if metric == "mse":  # its intervals are mostly the noise of series that all share
        rows = rows.with_columns(low="value", high="value")
        panel.set(title="Test error", ylabel="One-step MSE")
    curves = {  # the network comes last, since it has every tick
        MEMORISER: ("Posterior over the n training processes", STYLES[MEMORISER]),
        network + LAST_WEIGHTS: (label(network + LAST_WEIGHTS), OTHER_STYLE),
        network: (arm_title(rows.filter(model=network).row(0, named=True)), STYLES[NETWORK]),
    }
    for model, (name, style) in curves.items():
        if len(own := rows.filter(model=model)):
            own = own.with_columns(low="value", high="value") if model != network else own
            line(panel, own, axis, name, style)
    levels = {MEAN: label(MEAN)}
    if metric == "mse":
        levels |= {BLIND_BAYES: label(BLIND_BAYES), BAYES: "Bayes, told q and the units"}
    for model, name in levels.items():
        if len(values := set(rows.filter(model=model)["value"].round(9))) == 1:
            level(panel, values.pop(), name, STYLES[model])
    panel.set_xlabel(_AXES[axis])


def _with_seeds(panel: Axes, rows: pl.DataFrame, x: str, name: str, style: Style) -> None:
    line(panel, rows.filter(OVER_SEEDS), x, name, style, leading=True)
    each = rows.filter(~OVER_SEEDS)
    panel.plot(each[x], each["value"], "x", color=style[0], markersize=4, label="One seed")


def _against_size(left: Axes, right: Axes, own: pl.DataFrame, axis: str) -> None:
    (other,) = set(_AXES) - {axis}
    groups = own.filter(pl.col(other).is_not_null()).partition_by("model", "setting", other)
    suffix = ", T = {length:,}" if own[other].drop_nulls().n_unique() > 1 else ""
    names = [
        arm_title(row) + suffix.format(**row) for row in (g.row(0, named=True) for g in groups)
    ]
    styles = styles_of(names)
    for name, rows in zip(names, groups, strict=True):
        points = rows.filter(pl.col(axis).is_not_null())
        for panel, metric in ((left, "excess_mse"), (right, "generalization_gap")):
            _with_seeds(panel, points.filter(metric=metric), axis, name, styles[name])
            panel.set_xlabel(_AXES[axis])
        sizes = np.geomspace(min(points[axis]), max(points[axis]))
        fit = dict(rows.filter(pl.col(axis).is_null()).select("metric", "value").rows())
        if "slope" in fit:
            fitted = fit["floor"] + fit["amplitude"] * sizes ** fit["slope"]
            words = f"Fit: slope {fit['slope']:.2f}, floor {fit['floor']:.3f}"
            left.plot(
                sizes, fitted, color=styles[name][0], linewidth=1, linestyle="--", label=words
            )
    for panel, metric in ((left, "excess_mse"), (right, "generalization_gap")):
        first = groups[0].filter(OVER_SEEDS, metric=metric).sort(axis)
        sizes = np.geomspace(first[axis][0], first[axis][-1])
        reference = first["value"][0] * (sizes / sizes[0]) ** -0.5
        panel.plot(sizes, reference, color=RED, linestyle="-.", linewidth=1.3, label="Slope -1/2")


def _against_setting(left: Axes, right: Axes, own: pl.DataFrame, mean: pl.DataFrame) -> None:
    """Settings lie at their Dobrushin coefficient where that tells them apart."""
    alphas = own.filter(OVER_SEEDS, metric=_ALPHA).unique("setting", maintain_order=True)
    by_alpha = alphas["value"].n_unique() == len(alphas) > 1 and min(alphas["value"]) > 0
    places = alphas.select("setting", x="value" if by_alpha else pl.int_range(1, pl.len() + 1))
    own, mean = (rows.join(places, "setting", nulls_equal=True) for rows in (own, mean))
    line(left, mean.filter(pl.col("low") > 0, metric="excess_mse"), "x", label(MEAN), STYLES[MEAN])
    styles = styles_of(own["model"])
    for panel, metric in ((left, "excess_mse"), (right, "generalization_gap")):
        for model, style in styles.items():
            _with_seeds(panel, own.filter(model=model, metric=metric), "x", label(model), style)
        if by_alpha:
            words = "Theorem 4.4 applies to the left"
            panel.axvline(THRESHOLDS[_ALPHA], color=RED, linewidth=1.3, label=words)
            panel.set_xticks(places["x"].to_list(), [f"{x:.3g}" for x in places["x"]])
            panel.set_xlabel(f"Dependence: {label(_ALPHA, start=False)}")
        else:
            panel.set_xscale("linear")
            names = [(setting or "").replace(", ", "\n") for setting in places["setting"]]
            panel.set_xticks(places["x"].to_list(), names, fontsize=8, parse_math=False)


def generalization_chart(results: pl.DataFrame) -> bytes:
    own = results.filter(model=NETWORK)
    figure, (left, right) = panels(2, height=4.0)
    line(left, own.filter(metric="train_mse"), "n", "MOIRAI on its training series", (ORANGE, "-"))
    _with_references(left, results, "mse", "n")
    _with_references(right, results, "excess_mse", "n")
    left.set(title="Train and test error")
    right.set(title="Excess risk", ylabel=_above(results))
    _log_risk(right, own.filter(metric="excess_mse")["value"])
    return png(figure)
