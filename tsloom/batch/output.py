"""The output's folder. It holds one whole batch, or else no reader can open it."""

import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from tsloom.batch.job import write_parquet
from tsloom.batch.source import FAILURES
from tsloom.errors import InputError
from tsloom.lake.storage import Location

SUCCESS = "_SUCCESS"
_UNFINISHED = "UNFINISHED.parquet"  # is no Parquet file, on purpose
_OURS = re.compile(rf"forecast-\d+-\d+\.parquet|{SUCCESS}|{_UNFINISHED}|\..*")
_COLUMNS = ["id", "column", "reason"]


@dataclass(frozen=True)
class Output:
    """All but the forecasts lie beside their folder, since some readers take any file in it."""

    folder: Location
    failures: Location
    lock: Location
    scratch: Location
    work: Location  # this run's own, where a worker of a killed run cannot write

    @classmethod
    def at(cls, place: str, inputs: Sequence[Location]) -> "Output":
        path, mark, options = place.partition("?") if "://" in place else (place, "", "")
        path = Location.of(place).path if Location.of(place).is_local else path.rstrip("/")
        parent, _, name = path.rpartition("/")
        if not name or parent.endswith(":/"):
            raise InputError(f"The output cannot be the top of {path or '/'}. Name a folder in it.")
        above = Location.of((parent or "/") + mark + options)
        scratch = above / f".{name}.work"
        beside = above / (name + FAILURES), above / f".{name}.lock"
        output = cls(above / name, *beside, scratch, scratch / uuid.uuid4().hex)
        output._check(inputs)
        return output

    def _check(self, inputs: Sequence[Location]) -> None:
        folder = self.folder
        for file in inputs:
            if file.name_in(folder):
                raise InputError(f"{file} is among the inputs. Put the output outside of them.")
        if folder.is_file():
            raise InputError(f"{folder} is a file. Name a folder for the output.")
        if others := [name for name in folder.children() if not _OURS.fullmatch(name)]:
            raise InputError(
                f"{folder} holds {others[0]}, which no batch wrote. Name a new folder."
            )
        if self.failures.exists() and not _holds_failures(self.failures):
            raise InputError(f"{self.failures} is in the way. Move it, or name another output.")

    def publish(self, files: Sequence[str], failures: Sequence[Location]) -> None:
        """With no forecast at all, an earlier batch's stay."""
        folder = self.folder
        if files:
            (folder / _UNFINISHED).write_bytes(b"tsloom batch has not finished writing here.\n")
            for name in sorted(folder.children()):  # its mark of success goes before its rows
                if name != _UNFINISHED and not name.startswith("."):
                    (folder / name).remove()
            for name in files:
                move = folder.filesystem.move if folder.is_local else folder.filesystem.copy_file
                folder.retrying(partial(move, (self.work / name).path, (folder / name).path))
        if failures:
            tables = (pl.read_parquet(file.read_bytes()) for file in failures)
            write_parquet(self.failures, pl.concat(tables))
        else:
            self.failures.remove()
        if files:
            (folder / _UNFINISHED).remove()
            (folder / SUCCESS).write_bytes(b"")


def _holds_failures(file: Location) -> bool:
    try:
        return list(pl.read_parquet_schema(file.read_bytes())) == _COLUMNS
    except (OSError, pl.exceptions.PolarsError):
        return False
