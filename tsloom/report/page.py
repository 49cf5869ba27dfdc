"""One self-contained HTML page of a run's results, and its claims as Markdown."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
import polars as pl

from tsloom.report.grids import Grid
from tsloom.report.view import LINEAGE, Chart, View
from tsloom.scoring.findings import Finding
from tsloom.scoring.results import POOLED
from tsloom.scoring.words import figure_text, interval_text, label


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    charts: Sequence[Chart] = ()
    grids: Sequence[Grid] = ()
    table: Sequence[Sequence[str]] = ()  # plain text, with the header first
    notes: Sequence[str] = ()


def section_of(
    view: View,
    rows: pl.DataFrame,
    charts: Sequence[Chart],
    notes: Sequence[str],
    lineage: str,
    study_title: str = "",
) -> Section:
    title = view.title or label(rows["experiment"][0])
    is_study = rows["study"][0] is not None
    if study_title:
        title = f"{study_title}: {title if title[:2].isupper() else title[0].lower() + title[1:]}"
    if view.own_chart and not is_study:
        charts = [(caption or f"The chart: {view.own_chart}", chart) for caption, chart in charts]
    grids = [one for one in (view.study_grids if is_study else view.grids)(rows) if one.rows]
    first_seed = rows.filter(pl.col("seed").eq_missing(rows["seed"][0]))  # all have the same series
    text = view.text.replace(LINEAGE, lineage)
    return Section(title, text, charts, grids, notes=[*notes, *_divergences(first_seed)])


def _divergences(rows: pl.DataFrame) -> Iterator[str]:
    """From the finest rows alone, since pooled rows count the same forecasts again."""
    finest = rows.filter(~POOLED | pl.col("column").is_not_null())
    counted = (rows if finest.is_empty() else finest).filter(metric="diverged")
    for (model,), own in counted.group_by("model", maintain_order=True):
        yield (
            f"{label(model)} diverged on {sum(own['value']):,.0f} forecasts. "
            "They are left out of its scores."
        )


def headlines_of(view: View, rows: pl.DataFrame, several_studies: bool) -> Iterator[dict[str, Any]]:
    """As `run --json` has them. A key is for programs, such as skill/seen."""
    study, experiment = rows.select("study", "experiment").row(0)
    for title, row, name in view.study_headlines(rows) if study else view.headlines(rows):
        key = f"{row['metric']}/{name or f'{study or experiment}/{title}'}"
        figure = {column: row[column] for column in ("metric", "value", "low", "high")}
        prefix = f"{study}: " if several_studies and view.names_study else ""
        yield {"key": key, "title": prefix + title, **figure}


def render(
    results: pl.DataFrame,
    headlines: Sequence[Mapping[str, Any]],
    sections: Sequence[Section],
    settings: Mapping[str, Any],
    findings: Sequence[Finding] = (),
    alert: str = "",
    opening: Sequence[str] = (),
) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("tsloom.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    return templates.get_template("report.html.jinja").render(
        headlines=headlines,
        has_skill=results["metric"].is_in(["skill", "excess_mse"]).any(),
        findings=findings,
        alert=alert,
        opening=opening,
        sections=sections,
        settings=settings,
        label=label,
        figure_text=figure_text,
        interval_text=interval_text,
        base64=lambda content: base64.b64encode(content).decode(),
    )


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
