"""A plan and a finished run, as the terminal shows them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from rich.filesize import decimal
from rich.table import Column, Table

from tsloom_pipeline.console import out, print_columns
from tsloom_pipeline.engine.plan import Step, totals


def print_plan(plan: Sequence[Step]) -> None:
    rows = [(step.stage.name, step.stage.key, step.action, step.reason) for step in plan]
    print_columns(["Stage", "Key", "Action", "Why"], rows)
    total = totals(plan)
    out.print()
    out.print(f"Trainings   {total['trainings']:,}")
    out.print(f"Parameters  {total['parameters']:,}" + " in the largest" * (total["trainings"] > 1))
    out.print(f"Tokens      {total['tokens']:,}")
    out.print(f"FLOPs       {total['flops']:.2e} to train")
    out.print(f"Disk        about {decimal(total['disk_bytes'])} of series and checkpoints")


def print_advice(advice: Mapping[str, Any]) -> None:
    size, (least, most) = advice["parameters"], advice["measured_flops"]
    whose = "This config's" if advice["law"] == "own" else "The bundled"
    place = "inside that range"
    if advice["times_outside"] > 1:
        side = "above" if advice["flops"] > most else "below"
        place = f"{advice['times_outside']:,.1f} times {side} that range, so this is extrapolated"
    out.print(
        f"\nFor {advice['flops']:.2e} FLOPs, the suggested size is {size['value']:,.0f} parameters "
        f"(95%: {size['low']:,.0f} to {size['high']:,.0f}), on {advice['tokens']:,} tokens:"
    )
    out.print("  " + " ".join(f"{key}={value}" for key, value in advice["overrides"].items()))
    out.print(
        f"{whose} scaling law was measured on the {advice['prior']} AR prior, from {least:.1e} to "
        f"{most:.1e} FLOPs. The budget is {place}. The size is "
        f"{size['value'] / advice['measured_parameters'][1]:,.2f} times the largest in the fit."
    )


def print_summary(summary: Mapping[str, Any], ui_command: str | None) -> None:
    """summary: what `run --json` prints."""
    from tsloom.scoring.words import estimate_text, figure_text, interval_text, label

    if all(stage["status"] == "cached" for stage in summary["stages"]):
        out.print("Nothing to do: up to date. Add --force to run again.")
    if summary["headlines"]:
        headers = ("Test", "Measure", "Value", "95% interval")
        table = Table(*(Column(one, overflow="fold") for one in headers), box=None, pad_edge=False)
        for line in summary["headlines"]:
            interval = interval_text(line["low"], line["high"])
            table.add_row(
                line["title"], label(line["metric"]), figure_text(line["value"]), interval
            )
        out.print()
        out.print(table, soft_wrap=False)
        if any(line["metric"] == "skill" for line in summary["headlines"]):
            out.print("Skill is 0 for the process mean and 1 for Bayes.", style="dim")
        out.print()
    for text, findings in groupby(summary["claims"], key=lambda one: one["text"]):
        out.print(text, style="bold")
        for one in findings:
            figure = estimate_text(one["value"], one["low"], one["high"])
            out.print(f"  {one['verdict']:<13}  {one['data']}: {figure}, needs {one['needs']}")
            out.print(f"{'':17}{one['measure']}. {one['note']}".rstrip(), style="dim")
    if summary["claims"]:
        out.print()
    for study, own in groupby(summary["trials"], key=lambda one: one["study"]):
        trials = list(own)
        finished = [one for one in trials if one["status"] == "finished"]
        best = min(finished, key=lambda one: one["loss"])
        counts = Counter(one["status"] for one in trials)
        out.print(f"The search {study}: {', '.join(f'{n} {name}' for name, n in counts.items())}.")
        out.print(f"The best is trial {best['number']}: {best['setting'] or best['model']}.\n")
    for name in ("report", "results", "model"):
        if summary[name]:
            out.print(f"{name.capitalize():<8} {summary[name]}")
    if uri := summary["mlflow"].get("model_uri"):
        out.print(f"{'':<8} {uri}")
    out.print(f"{'MLflow':<8} {ui_command or summary['mlflow']['url']}")
