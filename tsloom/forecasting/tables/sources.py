"""Opens a path or a frame, by what it holds and not by its suffix."""

import os
from pathlib import Path
from typing import Any

from tsloom.errors import InputError
from tsloom.forecasting.read_options import ReadOptions
from tsloom.forecasting.tables import frames, limits
from tsloom.forecasting.tables.delimited import split_cells
from tsloom.forecasting.tables.grid import Grid
from tsloom.forecasting.tables.workbook import read_workbook


def read_cells(source: Any, options: ReadOptions) -> Grid:
    if not isinstance(source, str | os.PathLike):
        return frames.read_frame(source)
    data = limits.read_bytes(Path(source))
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_workbook(data, options)
    if options.sheet is not None:
        raise InputError("this is not a workbook, so it has no sheets. Leave --sheet out.")
    if data.startswith(b"PAR1\x15") or (data.startswith(b"PAR1") and data.endswith(b"PAR1")):
        return frames.read_parquet(data)
    return split_cells(data)
