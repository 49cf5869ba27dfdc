"""`tsloom evaluate`."""

from typing import Annotated

import typer

from tsloom.lake import DEFAULT_LAKE
from tsloom_pipeline.cli.options import Address, AsJson, Force, LakeUri, Only, Start


def evaluate(
    arguments: Annotated[
        list[str],
        typer.Argument(
            metavar="MODEL... [key=value]...",
            help="bundled, a folder, an MLflow URI, chronos_2 or chronos_bolt_tiny.",
        ),
    ],
    tasks: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Tasks in fev's keys. Default: the builtin ones."),
    ] = None,
    preset: Annotated[
        str | None,
        typer.Option(metavar="PRESET|FILE", help="Score on this config's suites instead."),
    ] = None,
    lake: LakeUri = DEFAULT_LAKE,
    address: Address = None,
    only: Only = None,
    start: Start = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Score models side by side, without training. What is scored already is skipped."""
    from tsloom_pipeline.api import Request
    from tsloom_pipeline.cli.run import print_run

    request = Request.of_evaluation(arguments, tasks, preset, lake, only or (), start or (), force)
    print_run(request, address, lake, as_json)
