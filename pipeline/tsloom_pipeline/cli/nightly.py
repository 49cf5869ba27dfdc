"""`tsloom nightly`."""

import datetime
import json
import re
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tsloom.errors import InputError
from tsloom.lake import DEFAULT_LAKE
from tsloom_pipeline.cli.batch import batch_after
from tsloom_pipeline.cli.options import (
    AfterNight,
    AnyAddress,
    AsJson,
    Force,
    LakeUri,
    Only,
    OptionalSource,
    Overrides,
    Start,
    is_jobs_url,
    selection_flags,
    with_default_source,
)

if TYPE_CHECKING:
    from tsloom_pipeline.engine.ledger import Ledger, Night


def nightly(
    context: typer.Context,
    source: OptionalSource = None,
    overrides: Overrides = None,
    date: Annotated[
        str | None, typer.Option(metavar="YYYY-MM-DD", help="Seeds the night. Default: today.")
    ] = None,
    lake: LakeUri = DEFAULT_LAKE,
    address: AnyAddress = None,
    only: Only = None,
    start: Start = None,
    force: Force = False,
    webhook: Annotated[
        str | None,
        typer.Option(
            metavar="URL", envvar="TSLOOM_WEBHOOK", help="Gets a POST if the night fails."
        ),
    ] = None,
    rollback: Annotated[
        bool, typer.Option("--rollback", help="Train nothing, and restore the champion before.")
    ] = False,
    to: Annotated[
        str | None, typer.Option(metavar="NIGHT|VERSION", help="With --rollback: restore this one.")
    ] = None,
    take_over: Annotated[
        bool,
        typer.Option("--take-over", help="Go on from the nights of another file or lake copy."),
    ] = False,
    batch: AfterNight = None,
    # In a job, the preset or file as the submitter knew it.
    origin: Annotated[str | None, typer.Option(hidden=True)] = None,
    as_json: AsJson = False,
) -> None:
    """One night: train on fresh series, and move MLflow's champion alias if that is better."""
    from tsloom_pipeline.nightly.webhook import reporting_failure

    source, overrides = with_default_source(source or "quickstart", overrides, "quickstart")
    name, date = Path(source).stem, date or datetime.date.today().isoformat()
    with reporting_failure(None if rollback else webhook, name, date):
        # In here, since a broken install or an early signal is a failed night too.
        from tsloom.lake.storage import Location
        from tsloom_pipeline.cli.summaries import print_summary
        from tsloom_pipeline.config.presets import load_config
        from tsloom_pipeline.engine.plan import Selection
        from tsloom_pipeline.nightly.night import run_night
        from tsloom_pipeline.nightly.origins import origin_of
        from tsloom_pipeline.nightly.rollback import roll_back

        if to and not rollback:
            raise InputError("--to goes with --rollback.")
        if take_over and rollback:
            raise InputError("--take-over goes with a night. Run one, and then roll back.")
        if batch and rollback:
            raise InputError("--batch goes with a night. After a rollback, run `tsloom batch`.")
        day, origin = _parsed(date), origin or origin_of(source)
        if address and is_jobs_url(address):
            from tsloom_pipeline.cli.jobs import run_as_job

            flags = [f"--date={day}", *selection_flags(only, start, force), *["--json"] * as_json]
            flags += ["--rollback"] * rollback + [f"--to={to}"] * bool(to)
            flags += [f"--origin={origin}"] + ["--take-over"] * take_over
            flags += [f"--batch={batch}"] * bool(batch)
            run_as_job(context, "nightly", source, overrides, lake, address, flags)
            return
        config = load_config(source, overrides)
        if rollback:
            _print_rollback(roll_back(config, Location.of(lake), to), as_json)
            return
        selection = Selection(only or (), start or (), force)
        then = batch_after(batch, config, lake, address) if batch else None
        outcome = run_night(config, Location.of(lake), day, origin, selection, address, take_over)
        summary = outcome.run.as_json() | _night_json(outcome.ledger, outcome.night)
        if summary["stages"] and not as_json:
            print_summary(summary, None)
        print(json.dumps(summary, indent=2) if as_json else _verdict(outcome.night, summary))
        if then and outcome.night.is_decided:
            sys.stdout.flush()
            with redirect_stdout(sys.stderr):
                then()


def _parsed(date: str) -> datetime.date:
    try:
        if re.fullmatch(r"\d{4}-\d\d-\d\d", date):
            return datetime.date.fromisoformat(date)
    except ValueError:
        pass
    raise InputError(f"--date must be a day as YYYY-MM-DD, such as 2027-01-31, not {date!r}.")


def _champion_json(ledger: "Ledger") -> dict[str, Any]:
    from tsloom_pipeline.engine.ledger import TREND

    night = ledger.champion
    return {
        "registered_model": ledger.name,
        "champion": night
        and {
            "night": night.name,
            "version": night.version,
            "model": str(ledger.model_folder(night)),
        },
        "trend": night and str(ledger.folder / TREND),
    }


def _night_json(ledger: "Ledger", night: "Night") -> dict[str, Any]:
    return _champion_json(ledger) | {
        "date": night.date,
        "night": night.name,
        "version": night.version,
        "promoted": bool(night.promoted),
        "started_from": night.start,
        "versus": night.versus,
        "scores": night.scores,
        "objection": night.objection,
        "warnings": night.notes,
    }


def _print_rollback(ledger: "Ledger", as_json: bool) -> None:
    summary = _champion_json(ledger)
    print(json.dumps(summary, indent=2) if as_json else _champion_line(summary))


def _champion_line(summary: dict[str, Any]) -> str:
    champion, uri = summary["champion"], f"models:/{summary['registered_model']}@champion"
    return f"{uri} is version {champion['version']}, of night {champion['night']}."


def _verdict(night: "Night", summary: dict[str, Any]) -> str:
    from tsloom.scoring.words import estimate_text

    if not night.is_decided:
        return f"Night {night.name} is not decided: run it without --only and --from."
    reason = "there was no champion yet"
    if ratio := night.scores.get("ratio"):
        figure = estimate_text(ratio["value"], ratio["low"], ratio["high"])
        reason = f"its loss is {figure} times that of night {night.versus}"
    decision = "promoted" if night.promoted else "not promoted"
    lines = [f"Trend    {summary['trend']}", ""]
    lines += [f"Night {night.name} is version {night.version}, and was {decision}: {reason}."]
    lines += [f"That is because {night.objection}."] * bool(night.objection)
    lines += ["Its files have expired."] * night.expired
    return "\n".join([*lines, _champion_line(summary)])
