"""What is scheduled, checked for all that would otherwise fail unseen at night."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from tsloom.credentials import has_login
from tsloom.errors import InputError
from tsloom_pipeline.schedule.expression import Expression

_NAME = re.compile(r"[a-z0-9]([-a-z0-9]{0,50}[a-z0-9])?")  # a CronJob's, the strictest


@dataclass(frozen=True)
class ScheduleEntry:
    """A line of a schedule, as the user gave it: which night to run, and when."""

    name: str
    when: Expression
    zone: ZoneInfo
    source: str
    overrides: tuple[str, ...] = ()
    lake: str | None = None
    address: str | None = None
    batch: str | None = None  # the arguments of one that follows each night

    @property
    def is_submitted(self) -> bool:
        """Whether the night runs as a Ray job, whose lake and MLflow are the cluster's."""
        return "://" in (self.address or "")

    def check(self, place_for_secrets: str) -> None:
        if not _NAME.fullmatch(self.name):
            raise InputError(
                "--name takes up to 52 lower-case letters, digits and inner hyphens, "
                "as in tsloom-nightly."
            )
        given = [("--lake", self.lake or ""), ("--address", self.address or "")]
        given += [("--batch", self.batch or "")]
        given += [(text.partition("=")[0], text) for text in (self.source, *self.overrides)]
        for label, text in given:
            label = "An argument" if "://" in label else label
            refuse_credentials(label, text, place_for_secrets)
            check_one_line(text)
        if self.address is not None and not _is_address(self.address):
            raise InputError(
                "--address must be auto, HOST:PORT, or a Ray Jobs URL such as http://HOST:8265."
            )
        if self.lake is not None and not self.lake.strip():
            raise InputError("--lake is empty. Give a folder or an s3:// URI.")
        if self.is_submitted and self.lake and not re.match(r"/|\w+://", self.lake):
            raise InputError(
                f"The cluster cannot see the lake {self.lake}. Give an s3:// URI or the absolute "
                "path of a shared folder, or leave --lake out to use the head's TSLOOM_LAKE."
            )

    def arguments(self) -> list[str]:
        lake = ["--lake", self.lake] if self.lake else []
        address = ["--address", self.address] if self.address else []
        batch = [f"--batch={self.batch}"] if self.batch else []
        return ["nightly", self.source, *self.overrides, *lake, *address, *batch]


@dataclass(frozen=True)
class Written:
    """An entry in one scheduler's own terms."""

    files: dict[str, str]  # content by name
    firings: Iterator[datetime]
    skipped_time: str | None  # what becomes of a firing that a clock change skips
    repeated_time: str | None  # and of one that it repeats
    notes: list[str]


def refuse_credentials(label: str, text: str, place: str) -> None:
    if has_login(text):
        raise InputError(
            f"{label} holds a login or a key, which a schedule must not show. Take it out, and "
            f"set AWS_ACCESS_KEY_ID, MLFLOW_TRACKING_URI or the like in {place}."
        )


def check_one_line(text: str) -> None:
    if not text.isprintable():
        raise InputError(
            f"A schedule cannot hold the line break or control character in {text!r}. "
            "Rename that path, or put that setting in a YAML file."
        )


def _is_address(address: str) -> bool:
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        has_port = parts.port is not None
    except ValueError:
        return False
    is_web = parts.scheme in ("http", "https")
    return address == "auto" or bool(parts.hostname and (is_web or (has_port and not parts.scheme)))
