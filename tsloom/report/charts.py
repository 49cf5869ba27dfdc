"""Charts of the results table, as PNG. A model has the same colour and dash in all of them."""

import io
import math
import threading
import warnings
from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle, repeat

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from tsloom.scoring.names import (
    BAYES,
    BLIND_BAYES,
    CONSTRUCTED,
    GP_POSTERIOR,
    LEAST_SQUARES,
    MEAN,
    MEMORISER,
    NETWORK,
    ORACLE,
    PERSISTENCE,
    RUNNING_MEAN,
    SEASONAL_NAIVE,
    VARIMA,
    is_baseline,
)

Style = tuple[str, str]  # colour and dash

BLUE, SKY, RED, ORANGE, GREEN = "#0072B2", "#56B4E9", "#D55E00", "#E69F00", "#009E73"
PINK, PURPLE, BLACK, GREY, PALE = "#CC79A7", "#6A3D9A", "#000000", "#8C8C8C", "#EEEEEE"

STYLES: dict[str, Style] = {
    NETWORK: (BLUE, "-"),
    BAYES: (BLACK, "--"),
    BLIND_BAYES: (BLACK, "-"),
    MEMORISER: (GREEN, "-."),
    GP_POSTERIOR: (BLACK, "--"),
    MEAN: (GREY, ":"),
    RUNNING_MEAN: (GREEN, "-."),
    LEAST_SQUARES: (RED, "-"),
    "gradient_descent_50": (GREEN, "-"),
    "gradient_descent_100": (ORANGE, "-."),
    CONSTRUCTED: (GREEN, "-"),
    PERSISTENCE: (PINK, "-"),
    SEASONAL_NAIVE: (BLACK, ":"),
    ORACLE: (PURPLE, "-"),
    VARIMA: (PURPLE, "-."),
}
_NETWORK_COLOURS = (BLUE, "#B2182B", SKY, "#01665E", "#F781BF", "#8C564B", "#555555")
_NETWORK_DASHES = ("-", "--", ":", "-.")  # networks often score alike, and would hide each other
_OTHER_COLOURS = ("#FDAE61", "#E66101", "#A6611A", "#7FBC41", "#276419", "#999933")
OTHER_STYLE = ("#56B4E9", "-")
_DRAWING = threading.Lock()  # stages run on threads, and matplotlib's text layout is shared
PLAIN_NUMBER = FuncFormatter(lambda value, _: f"{value:,g}")


def styles_of(names: Iterable[str]) -> dict[str, Style]:
    """Baselines keep their own, and networks take theirs in turn."""
    networks = zip(cycle(_NETWORK_COLOURS), cycle(_NETWORK_DASHES))
    others = zip(cycle(_OTHER_COLOURS), repeat("-"))
    return {
        name: (STYLES.get(name) or next(others)) if is_baseline(name) else next(networks)
        for name in dict.fromkeys(names)
    }


def panels(count: int, per_row: int = 3, height: float = 3.5) -> tuple[Figure, list[Axes]]:
    columns, rows = min(count, per_row), math.ceil(count / per_row)
    figure = Figure(figsize=(max(9.0, 4.0 * columns), height * rows + 0.5), layout="constrained")
    axes = [figure.add_subplot(rows, columns, number + 1) for number in range(count)]
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(color=PALE)
        panel.set_axisbelow(True)
    return figure, axes


def png(figure: Figure) -> bytes:
    """With one legend for all panels."""
    entries = {
        name: handle
        for panel in figure.axes
        for handle, name in zip(*panel.get_legend_handles_labels(), strict=True)
    }
    if entries:
        figure.legend(entries.values(), entries, loc="outside lower center", ncols=4, frameon=False)
    buffer = io.BytesIO()
    with _DRAWING:
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # the tables have the name
        figure.savefig(buffer, format="png", dpi=110, metadata={"Software": None})
    return buffer.getvalue()


def line(
    panel: Axes,
    rows: pl.DataFrame,
    x: str,
    name: str,
    style: Style,
    leading: bool = False,
) -> None:
    rows = rows.sort(x)
    colour, dash = style
    leading = leading or style == STYLES[NETWORK]
    panel.plot(
        rows[x],
        rows["value"],
        color=colour,
        linestyle=dash,
        linewidth=2.2 if leading else 1.3,
        marker="o",
        markersize=3,
        label=name,
        zorder=3 if leading else 2,
    )
    panel.fill_between(rows[x], rows["low"], rows["high"], color=colour, alpha=0.13, linewidth=0)
    panel.set_xscale("log")
    panel.set_xticks(rows[x].to_list(), [f"{tick:,}" for tick in rows[x]])
    panel.xaxis.set_minor_locator(NullLocator())


def level(panel: Axes, value: float, name: str, style: Style) -> None:
    colour, dash = style
    panel.axhline(value, color=colour, linestyle=dash, linewidth=1.3, label=name)


def log_scale(panel: Axes, values: pl.Series) -> None:
    """Of y, framed on the values, unless one is not above 0."""
    if (low := min(values)) <= 0:
        return
    panel.set(yscale="log", ylim=(low / 1.2, max(values) * 1.2))
    spread = max(values) / low
    subs = (1,) if spread > 100 else (1, 2, 5) if spread > 4 else (1, 1.5, 2, 3, 4, 5, 7)
    panel.yaxis.set_major_locator(LogLocator(subs=subs))
    panel.yaxis.set_major_formatter(PLAIN_NUMBER)
    panel.yaxis.set_minor_locator(NullLocator())


def loss_chart(curves: Mapping[str, Sequence[tuple[int, float]]], measure: str) -> bytes:
    figure, (panel,) = panels(1, height=2.8)
    styles = (OTHER_STYLE, STYLES[NETWORK])[-len(curves) :]
    for (name, points), (colour, _) in zip(curves.items(), styles, strict=True):
        steps, losses = [step for step, _ in points], [loss for _, loss in points]
        panel.plot(steps, losses, color=colour, marker="o", markersize=2, label=name)
    panel.set(xlabel="Step", ylabel=measure)
    return png(figure)
