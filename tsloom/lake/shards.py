"""The shard format, one row a series. data_lake/README.md describes it for users."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tsloom.lake.manifest import FileRecord
from tsloom.lake.storage import Location
from tsloom.series.family import Draws
from tsloom.series.streams import Stream

FORMAT_VERSION = 1
METADATA_KEY = b"tsloom"

SCHEMA = pa.schema(
    [
        ("index", pa.int64()),
        ("family", pa.string()),
        ("d", pa.int32()),
        ("q", pa.int32()),
        ("values", pa.list_(pa.list_(pa.float32()))),
        ("conditional_mean", pa.list_(pa.float32())),
        ("coefficients", pa.list_(pa.list_(pa.float64()))),
        ("noise_variance", pa.float64()),
        ("parameters", pa.string()),
        ("attempts", pa.int64()),
        ("alpha_log", pa.float64()),
        ("alpha_log_steps", pa.float64()),
        ("contraction", pa.float64()),
        ("bound", pa.float64()),
        ("truncation_error", pa.float64()),
        ("no_certificate", pa.string()),
    ]
)
_FLOAT_LEAVES = ["values.list.element.list.element", "conditional_mean.list.element"]


def _nested(array: np.ndarray) -> pa.Array:
    """[series, ...] as one nested list a series."""
    nested = pa.array(array.ravel())
    for size in reversed(array.shape[1:]):
        offsets = np.arange(0, len(nested) + 1, size, dtype=np.int32)
        nested = pa.ListArray.from_arrays(offsets, nested)
    return nested


def _rows(indices: np.ndarray, draws: Draws) -> pa.Table:
    series, d, _ = draws.values.shape
    columns: dict[str, Any] = {
        "index": indices,
        "family": draws.family,
        "d": d,
        "q": draws.q,
        "values": _nested(draws.values.astype(np.float32, copy=False)),
        "attempts": 1 if draws.attempts is None else draws.attempts,
        "no_certificate": draws.no_certificate,
        **(vars(draws.certificate) if draws.certificate else {}),
    }
    if draws.conditional_mean is not None:
        columns["conditional_mean"] = _nested(draws.conditional_mean.astype(np.float32, copy=False))

    # An AR's parameters have typed columns. JSON holds any others, whatever their names and shapes.
    rest = {name: np.asarray(values) for name, values in draws.parameters.items()}
    if np.shape(rest.get("coefficients", ())) == (series, draws.q, d):
        columns["coefficients"] = _nested(rest.pop("coefficients"))
    if np.shape(rest.get("noise_variance", 0)) == (series,):
        columns["noise_variance"] = rest.pop("noise_variance")
    if rest:
        each = zip(*(values.tolist() for values in rest.values()), strict=True)
        columns["parameters"] = [json.dumps(dict(zip(rest, row, strict=True))) for row in each]

    def column(field: pa.Field) -> Any:
        given = columns.get(field.name)
        is_scalar = given is None or np.isscalar(given)
        return pa.repeat(pa.scalar(given, field.type), series) if is_scalar else given

    return pa.table([column(field) for field in SCHEMA], schema=SCHEMA)


def shard_name(start: int, stop: int) -> str:
    return f"series-{start:012d}-{stop - 1:012d}.parquet"


def shard_range(name: str) -> tuple[int, int]:
    """The (start, stop) that `shard_name` was given."""
    _, first, last = name.removesuffix(".parquet").split("-")
    return int(first), int(last) + 1


def rebuild_shard(folder: Location, stream: Stream, name: str) -> FileRecord:
    """Replace a shard in one step, so that its readers never find it missing."""
    start, stop = shard_range(name)
    content = _encode(stream, start, stop)
    (folder / name).write_bytes(content)
    return FileRecord.of(name, content, rows=stop - start)


def write_shard(folder: Location, stream: Stream, start: int, stop: int) -> FileRecord:
    """Store series [start, stop) of the stream, unless an earlier attempt already did."""
    name = shard_name(start, stop)
    content = (folder / name).read_bytes() if (folder / name).exists() else b""
    if not _is_whole(content):
        content = _encode(stream, start, stop)
        (folder / name).write_bytes(content)
    return FileRecord.of(name, content, rows=stop - start)


def _is_whole(content: bytes) -> bool:
    try:
        pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True).scan_contents()
    except (OSError, pa.ArrowException):
        return False
    return True


def _encode(stream: Stream, start: int, stop: int) -> bytes:
    about = {
        "format_version": FORMAT_VERSION,
        "max_variates": stream.prior.max_variates,
        **asdict(stream),
    }
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(
        sink,
        SCHEMA.with_metadata({METADATA_KEY: json.dumps(about)}),
        compression="zstd",
        use_dictionary=["family", "no_certificate"],
        use_byte_stream_split=_FLOAT_LEAVES,
        write_page_checksum=True,  # without it, a flipped byte reads back as wrong data
    ) as writer:
        for block in range(start // stream.block_size, (stop - 1) // stream.block_size + 1):
            rows = pa.concat_tables(_rows(*group) for group in stream.block(block))
            first = block * stream.block_size
            wanted = pc.sort_indices(rows["index"])[max(start - first, 0) : stop - first]
            writer.write_table(rows.take(wanted))
    return bytes(sink.getvalue())
