"""The trainings at each budget, and the frontier."""

import numpy as np
import polars as pl
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from tsloom.report.charts import BLACK, RED, log_scale, panels, png, styles_of
from tsloom.suites.scaling import HELD_OUT
from tsloom.suites.scaling.law import Law


def scaling_chart(results: pl.DataFrame, law: Law) -> bytes:
    runs = results.drop_nulls("group").pivot("metric", index="group", values="value")
    held_out, small = runs.row(by_predicate=pl.col("group") == HELD_OUT, named=True), runs[1:]
    figure, (left, right) = panels(2, height=4.0)
    sizes, styles = np.geomspace(*law.parameters), styles_of(map(str, small["budget"]))
    for (budget,), own in small.group_by("budget", maintain_order=True):
        colour, name = styles[str(budget)][0], f"{budget:.1e} FLOPs"
        left.plot(own["parameters"], own["excess_mse"], "o", color=colour, label=name)
        right.plot(own["flops"], own["excess_mse"], "o", color=colour, markersize=4)
        fitted = [law.excess(size, float(law.tokens(size, budget))).value for size in sizes]
        left.plot(sizes, fitted, color=colour, linewidth=1)

    budgets = np.geomspace(law.flops[0], held_out["flops"])
    value, low, high = np.transpose([law.frontier(flops) for flops in budgets])
    right.plot(budgets, value, color=BLACK, label="Fitted frontier")
    right.fill_between(budgets, low, high, color=BLACK, alpha=0.12, linewidth=0)
    predicted = law.excess(held_out["parameters"], held_out["tokens"])
    for panel, x in ((left, "parameters"), (right, "flops")):
        at = held_out[x]
        panel.plot(at, held_out["excess_mse"], "*", color=RED, markersize=12, label="Held-out run")
        panel.plot(at, predicted.value, "_", color=RED, markersize=14, label="Its prediction")
        panel.vlines(at, predicted.low, predicted.high, color=RED, linewidth=1)
        panel.set(xscale="log", ylabel="Test MSE above Bayes")
        log_scale(panel, pl.Series([*runs["excess_mse"], predicted.value]))
    left.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    left.xaxis.set_major_formatter(EngFormatter(sep=""))
    left.xaxis.set_minor_formatter(NullFormatter())
    left.set(title="Sizes at each budget", xlabel="Parameters")
    right.set(title="The frontier", xlabel="Training FLOPs")
    return png(figure)
