"""The `tsloom schedule` command."""

import json
import os
import sys
from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from tsloom.errors import InputError
from tsloom.lake import DEFAULT_LAKE
from tsloom_pipeline.cli.batch import batch_after
from tsloom_pipeline.cli.options import (
    AfterNight,
    AsJson,
    Overrides,
    Source,
    path_option,
    with_default_source,
)

_DEFAULT_PRESET = "quickstart"


class Format(StrEnum):
    CRONTAB = "crontab"
    SYSTEMD = "systemd"
    KUBERNETES = "kubernetes"


def schedule(
    cron: Annotated[
        str, typer.Option(metavar="EXPR", help='Minute, hour, day, month, weekday: "0 2 * * *".')
    ],
    source: Source = _DEFAULT_PRESET,
    overrides: Overrides = None,
    kind: Annotated[Format, typer.Option("--format", help="The scheduler.")] = Format.CRONTAB,
    time_zone: Annotated[
        str | None,
        typer.Option(metavar="ZONE", help="Such as Europe/Berlin. Default: this machine's."),
    ] = None,
    lake: Annotated[
        str | None, typer.Option(metavar="URI", help="Where all is stored. Default: as for run.")
    ] = None,
    address: Annotated[
        str | None,
        typer.Option(
            metavar="RAY",
            help="auto, HOST:PORT, or a Ray Jobs URL. "
            "Default: an embedded Ray; for kubernetes, the cluster of cluster/kuberay.",
        ),
    ] = None,
    batch: AfterNight = None,
    name: Annotated[str, typer.Option(help="Of the units, CronJob or log.")] = "tsloom-nightly",
    env_file: Annotated[
        Path | None, path_option("FILE", "NAME='value' lines with the job's secrets.")
    ] = None,
    log: Annotated[
        Path | None, path_option("FILE", "For crontab. Default: ~/.local/state/tsloom/NAME.log.")
    ] = None,
    image: Annotated[str | None, typer.Option(help="For kubernetes. Default: tsloom:cpu.")] = None,
    out: Annotated[
        Path | None, path_option("PATH", "A file; for systemd, a folder. Default: stdout.")
    ] = None,
    count: Annotated[int, typer.Option("--next", min=1, max=1000, help="Firings to show.")] = 5,
    as_json: AsJson = False,
) -> None:
    """Write a crontab line, systemd units or a CronJob for `nightly`. Installs nothing."""
    from tsloom.lake.storage import Location
    from tsloom_pipeline.cli import inputs, outputs
    from tsloom_pipeline.config.presets import load_config
    from tsloom_pipeline.model_sources import model_starts
    from tsloom_pipeline.schedule import crontab, kubernetes, process, systemd
    from tsloom_pipeline.schedule.entry import ScheduleEntry
    from tsloom_pipeline.schedule.expression import Expression
    from tsloom_pipeline.schedule.summary import advice, summarise
    from tsloom_pipeline.schedule.zones import find_zone
    from tsloom_pipeline.studies.graph import build_stages
    from tsloom_pipeline.studies.nights import check_one_model

    _check_options(kind, env_file, log, image)
    source, overrides = with_default_source(source, overrides, _DEFAULT_PRESET)
    in_pod = kind is Format.KUBERNETES
    if in_pod:
        address = address or kubernetes.DEFAULT_ADDRESS
    when, zone = Expression.parse(cron), find_zone(time_zone)
    entry = ScheduleEntry(name, when, zone, source, tuple(overrides), lake, address, batch)
    entry.check(kubernetes.PLACE_FOR_SECRETS if in_pod else process.PLACE_FOR_SECRETS)
    config = load_config(source, overrides)
    check_one_model(config)
    if batch:
        batch_after(batch, config, DEFAULT_LAKE, None)
    if not entry.is_submitted:  # a job's files may be on the head alone
        with model_starts(config.mlflow, Location.of(lake or DEFAULT_LAKE)) as starts:
            build_stages(config, starts)

    now, used = datetime.now(zone), [*inputs.of_config(source, config), env_file]
    if in_pod:
        written = kubernetes.write(entry, config, image or kubernetes.DEFAULT_IMAGE, now)
    else:
        local = process.Process.of(entry, env_file.absolute() if env_file else None, DEFAULT_LAKE)
        if kind is Format.SYSTEMD:
            written = systemd.write(entry, local, now)
        else:
            state = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
            log_file = log.absolute() if log else process.absolute(f"{state}/tsloom/{name}.log")
            outputs.check("--log", log_file, used)
            used.append(log_file)
            written = crontab.write(entry, local, log_file, now)
    paths = _save(written.files, out.absolute(), used) if out else []
    summary = summarise(entry, kind, written, paths, now, count)
    if as_json:
        print(json.dumps(summary, indent=2))
        return
    print("".join(f"{path}\n" for path in paths) or _as_one_text(written.files), end="", flush=True)
    print(advice(entry, summary), file=sys.stderr)


def _as_one_text(files: dict[str, str]) -> str:
    if len(files) == 1:
        return next(iter(files.values()))
    return "\n".join(f"# {name}\n{text}" for name, text in files.items())


def _save(files: dict[str, str], out: Path, spared: Sequence[Path | None]) -> list[Path]:
    from tsloom_pipeline.cli import outputs

    is_folder = os.path.isdir(out)  # noqa: PTH112 (Path's raises on a name that is too long)
    if len(files) > 1 and not is_folder and os.access(out, os.F_OK):
        raise InputError(f"--out {out} is a file. Name a folder.")
    paths = [out / name if is_folder or len(files) > 1 else out for name in files]
    for path in paths:
        outputs.check("--out", path, spared)
    for path, text in zip(paths, files.values(), strict=True):
        outputs.write(path, text.encode())
    return paths


def _check_options(
    kind: Format, env_file: Path | None, log: Path | None, image: str | None
) -> None:
    if log and kind is not Format.CRONTAB:
        raise InputError(f"--log is for crontab, and {kind} keeps the log itself. Leave it out.")
    if image and kind is not Format.KUBERNETES:
        raise InputError("--image is for a CronJob. Add --format kubernetes, or leave it out.")
    if env_file and kind is Format.KUBERNETES:
        raise InputError(
            "A pod cannot see --env-file. Make a Secret of it, which the pod then reads: "
            "kubectl create secret generic tsloom-env --from-env-file=FILE"
        )
