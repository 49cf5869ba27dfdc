"""`tsloom run` and `tsloom plan`."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tsloom.credentials import without_credentials
from tsloom.lake import DEFAULT_LAKE
from tsloom_pipeline.cli.options import (
    Address,
    AsJson,
    Force,
    LakeUri,
    Only,
    Overrides,
    Source,
    Start,
)

if TYPE_CHECKING:
    from tsloom_pipeline.api import Request
    from tsloom_pipeline.config.schema import Config


def run(
    source: Source,
    overrides: Overrides = None,
    lake: LakeUri = DEFAULT_LAKE,
    address: Address = None,
    only: Only = None,
    start: Start = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Generate, pretrain, evaluate and report. Up-to-date stages are skipped."""
    from tsloom_pipeline.api import Request

    request = Request.of_run(source, overrides or (), lake, only or (), start or (), force)
    print_run(request, address, lake, as_json)


def print_run(request: "Request", address: str | None, lake: str, as_json: bool) -> None:
    """Also what a run that fails has made."""
    from tsloom_pipeline.engine.outcome import IncompleteRunError

    try:
        outcome = request.run(address)
    except IncompleteRunError as error:
        _print_summary(error.outcome.as_json(), request.config, lake, as_json)
        raise
    _print_summary(outcome.as_json(), request.config, lake, as_json)


def _print_summary(summary: dict[str, Any], config: "Config", lake: str, as_json: bool) -> None:
    from tsloom_pipeline.cli.summaries import print_summary

    if as_json:
        print(json.dumps(summary, indent=2))
        return
    command = [_program(), "ui"]
    if config.mlflow != type(config.mlflow)():
        command += [f"mlflow.tracking_uri={summary['mlflow']['tracking_uri']}"]
        command += [f"mlflow.experiment={config.mlflow.experiment}"]
    elif lake != DEFAULT_LAKE:
        command += ["--lake", without_credentials(lake)]
    is_server = summary["mlflow"]["tracking_uri"].startswith("http")
    print_summary(summary, None if is_server else shlex.join(command))


def _program() -> str:
    """How the user can call tsloom again: after `make`, it is not on the PATH."""
    if shutil.which("tsloom"):
        return "tsloom"
    if sys.argv[0].endswith("__main__.py"):
        return f"{sys.executable} -m tsloom_pipeline"
    return min(os.path.relpath(sys.argv[0]), str(Path(sys.argv[0]).absolute()), key=len)


def plan(
    source: Source,
    overrides: Overrides = None,
    lake: LakeUri = DEFAULT_LAKE,
    only: Only = None,
    start: Start = None,
    force: Force = False,
    budget: Annotated[
        float | None,
        typer.Option(metavar="FLOPS", help="Suggest a model's size for this much compute."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Say what `run` would do, why, and at what cost. Changes nothing."""
    from tsloom_pipeline.api import Request
    from tsloom_pipeline.cli.summaries import print_advice, print_plan
    from tsloom_pipeline.engine.plan import totals

    request = Request.of_run(source, overrides or (), lake, only or (), start or (), force)
    advice = request.advice(steps := request.plan(), budget)
    if as_json:
        stages = [step.as_json() for step in steps]
        found = {"stages": stages, "totals": totals(steps)}
        print(json.dumps(found | ({"suggestion": advice} if advice else {}), indent=2))
        return
    print_plan(steps)
    if advice:
        print_advice(advice)
