"""One file of a corpus, some rows at a time: which column is what, and the numbers in them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tsloom.checks import suggestion
from tsloom.errors import InputError, TsloomError
from tsloom.lake.storage import Location

_IDS = ("unique_id", "item_id", "series_id", "id", "series", "ticker", "symbol")
_TIMES = ("timestamp", "time", "ds", "date", "datetime", "step", "t")
_NO_VALUES = ("feat_static", "__index", "index", "unnamed")  # how such columns' names begin
_SHAPE = "._np_shape"  # GluonTS stores a matrix flat, beside this column
_VALUES_PER_READ = 2**20


@dataclass(frozen=True)
class Names:
    """Of columns, as the user gave them."""

    values: tuple[str, ...] = ()
    ids: tuple[str, ...] = ()
    time: str | None = None


@contextmanager
def naming(file: Location) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    except (pa.ArrowException, OSError) as error:
        if isinstance(error, TsloomError):
            raise
        reason = str(error).splitlines()[0].rstrip(".")
        raise InputError(
            f"{file} cannot be read as Parquet or Arrow: {reason}. Mend it, or move it away."
        ) from None


def batches_of(file: Location) -> Iterator[pa.RecordBatch]:
    """After a store's passing error, it opens the file again and skips what it has given."""
    batches, given = _batches(file), 0

    def following() -> pa.RecordBatch | None:
        nonlocal batches
        try:
            return next(batches, None)
        except OSError:
            batches = islice(_batches(file), given, None)
            raise

    while (batch := file.retrying(following)) is not None:
        given += 1
        yield batch


def _batches(file: Location) -> Iterator[pa.RecordBatch]:
    with file.filesystem.open_input_file(file.path) as opened:
        start = opened.read_at(6, 0)
        if start.startswith(b"PAR1"):
            yield from _parquet_batches(opened)
        elif start == b"ARROW1":
            reader = pa.ipc.open_file(opened)
            yield from _sliced(map(reader.get_batch, range(reader.num_record_batches)))
        else:  # as Hugging Face's datasets stores them
            opened.seek(0)
            yield from _sliced(pa.ipc.open_stream(opened))


def _sliced(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        rows = max(1, 4 * _VALUES_PER_READ * len(batch) // max(batch.nbytes, 1))
        yield from (batch.slice(start, rows) for start in range(0, len(batch), rows))


def _parquet_batches(opened: pa.NativeFile) -> Iterator[pa.RecordBatch]:
    file = pq.ParquetFile(
        opened, buffer_size=2**20, pre_buffer=False, page_checksum_verification=True
    )
    for number in range(file.num_row_groups):
        group = file.metadata.row_group(number)
        values = sum(group.column(place).num_values for place in range(group.num_columns))
        rows = max(1, _VALUES_PER_READ * group.num_rows // max(values, 1))
        yield from file.iter_batches(rows, [number], use_threads=False)


def _is_list(kind: pa.DataType) -> bool:
    return hasattr(kind, "value_field")


def _is_number(kind: pa.DataType) -> bool:
    return (
        _is_number(kind.value_type)
        if _is_list(kind)
        else any(
            test(kind) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
        )
    )


def names_in(schema: pa.Schema, given: Names) -> tuple[Names, bool]:
    """With those worked out that were not given, and whether a row holds a whole series."""
    kinds = dict(zip(schema.names, schema.types, strict=True))
    if is_one_series := given.ids == ("none",):
        given = replace(given, ids=())
    for name in filter(None, (*given.values, *given.ids, given.time)):
        if name not in kinds:
            raise InputError(f"it has no column {name!r}. {suggestion(name, kinds)}")
    rest = [name for name in kinds if name not in (*given.values, *given.ids)]
    folded = {name.lower(): name for name in rest}
    dated = [name for name in rest if pa.types.is_temporal(kinds[name])]
    named = [folded[name] for name in _TIMES if name in folded]
    time = given.time or next(iter([*(one for one in named if one in dated), *dated, *named]), None)
    ids = given.ids or tuple(folded[name] for name in _IDS if name in folded)[: not is_one_series]
    numbers = [
        name
        for name in rest
        if _is_number(kinds[name]) and name not in (*ids, time)
        if not (name.lower().startswith(_NO_VALUES) or name.endswith(_SHAPE))
    ]
    lists = [name for name in numbers if _is_list(kinds[name])]
    values = given.values or tuple(["target"] * ("target" in lists) or lists or numbers)
    if not values:
        raise InputError(f"it has no column of numbers, among {', '.join(map(repr, kinds))}.")
    for name in (name for name in values if not _is_number(kinds[name])):
        raise InputError(f"its column {name!r} holds {kinds[name]}, and not numbers.")
    if len(forms := {_is_list(kinds[name]) for name in values}) > 1:
        raise InputError("only some of its `columns` hold lists. Name columns of one kind.")
    is_list = forms.pop()
    if not (is_list or ids or is_one_series) and (
        texts := [one for one in rest if one != time and _is_text(kinds[one])]
    ):
        raise InputError(
            f"its column {texts[0]!r} may say which series a row belongs to. Name the columns "
            "that do in id_column, or set that to `none`."
        )
    return Names(values, ids, time), is_list


def _is_text(kind: pa.DataType) -> bool:
    tests = (
        pa.types.is_string,
        pa.types.is_large_string,
        pa.types.is_string_view,
        pa.types.is_dictionary,
    )
    return any(test(kind) for test in tests)


def numbers_of(column: pa.Array) -> np.ndarray:
    """A null or an infinity is missing."""
    values = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(values), values, np.nan)


def listed_series(batch: pa.RecordBatch, columns: Sequence[str]) -> Iterator[list[np.ndarray]]:
    """Each row's variates, which may differ in length."""
    for parts in zip(*(_variates(batch, name) for name in columns), strict=True):
        yield [variate for part in parts for variate in part]


def _variates(batch: pa.RecordBatch, name: str) -> Iterator[Any]:
    column, shapes = batch[name], None
    if name + _SHAPE in batch.schema.names:
        shapes = batch[name + _SHAPE].to_pylist()
    is_nested = _is_list(column.type.value_type)
    flat = column.flatten() if is_nested else column
    variates = _split(numbers_of(flat.flatten()), flat)
    if is_nested:
        yield from _split(variates, column)
    else:
        for row, values in enumerate(variates):
            count = shapes[row][0] if shapes and len(shapes[row] or ()) == 2 else 1
            yield np.array_split(values, count)


def _split(items: Any, lists: pa.Array) -> list[Any]:
    sizes = pc.list_value_length(lists).fill_null(0).to_numpy()
    return [items[end - size : end] for size, end in zip(sizes, sizes.cumsum(), strict=True)]
