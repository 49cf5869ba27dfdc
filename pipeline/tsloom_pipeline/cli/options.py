"""The arguments and options that several commands share."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from tsloom.credentials import without_credentials


def local_path(text: str | Path) -> Path:
    """Parses every path on this machine. A shell leaves the ~ of --out=~/x as it is."""
    if "://" in str(text):
        shown = without_credentials(str(text))
        raise typer.BadParameter(f"{shown} is a URI. Give a path on this machine.")
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path's raises on an unknown ~name)


def path_option(metavar: str, text: str) -> Any:
    return typer.Option(parser=local_path, metavar=metavar, help=text)


File = Annotated[
    Path, typer.Argument(parser=local_path, metavar="FILE", help="CSV, TSV, Parquet or xlsx.")
]
Source = Annotated[
    str,
    typer.Argument(
        metavar="PRESET|FILE",
        help="smoke, quickstart, foundation, laptop, generalization, dependence, figures, paper, "
        "mixture, scaling, search, theory, gpu, long_horizon, attn_l_reg, streaming, stvnn, unn, "
        "or a YAML file.",
    ),
]
Overrides = Annotated[
    list[str] | None, typer.Argument(metavar="[key=value]...", help="Such as train.steps=500.")
]
MlflowOverrides = Annotated[
    list[str] | None,
    typer.Argument(metavar="[key=value]...", help="mlflow.tracking_uri or mlflow.experiment."),
]
LakeUri = Annotated[
    str, typer.Option("--lake", metavar="URI", envvar="TSLOOM_LAKE", help="Where all is stored.")
]
Address = Annotated[
    str | None,
    typer.Option(metavar="RAY", help="A Ray head's HOST:PORT, or auto. Default: an embedded Ray."),
]
Only = Annotated[
    list[str] | None,
    typer.Option(
        metavar="STAGE", help="Just this stage, or kind: generate, pretrain, evaluate, report."
    ),
]
Start = Annotated[
    list[str] | None,
    typer.Option("--from", metavar="STAGE", help="This stage or kind, and all that depends on it."),
]
Force = Annotated[bool, typer.Option("--force", help="Run the chosen stages even if up to date.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]

AfterNight = Annotated[
    str | None,
    typer.Option(
        "--batch",
        metavar="ARGUMENTS",
        help="Then run `tsloom batch` with the champion: 'INPUT --horizon H --out FOLDER'.",
    ),
]
OptionalSource = Annotated[
    str | None, typer.Argument(metavar="[PRESET|FILE]", help="As for run. Default: quickstart.")
]
AnyAddress = Annotated[
    str | None,
    typer.Option(
        "--address",
        metavar="RAY",
        help="A Ray Jobs URL, a head's HOST:PORT, or auto. Default: an embedded Ray.",
    ),
]


def is_jobs_url(address: str) -> bool:
    return address.startswith(("http://", "https://"))


def with_default_source(
    source: str, overrides: list[str] | None, default: str
) -> tuple[str, list[str]]:
    """Where the preset may be left out, the first key=value lands in its place."""
    if "=" in source and not os.path.isfile(os.path.expanduser(source)):  # noqa: PTH111, PTH113
        return default, [source, *(overrides or ())]
    return source, overrides or []


def selection_flags(only: list[str] | None, start: list[str] | None, force: bool) -> list[str]:
    """To pass on to the same command in a job."""
    flags = [f"--only={name}" for name in only or ()] + [f"--from={name}" for name in start or ()]
    return flags + ["--force"] * force
