"""A user's Parquet files as one Arrow data set."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

import pyarrow as pa
import pyarrow.dataset as ds

from tsloom.errors import InputError
from tsloom.lake.storage import Location

_PLAIN_INTEGER = re.compile(r"0|-?[1-9]\d{0,17}|__HIVE_DEFAULT_PARTITION__")
_ROW_NUMBERS = "__index_level_0__"  # which pandas stores only where they are out of order


def as_one_dataset(
    files: Sequence[Location], base: str, needed: Sequence[str] | None = None
) -> ds.Dataset:
    """Folders below `base`, such as id=7, hold a column.

    If one file has a column that is `needed`, all must. By default, every column is.
    """
    paths, store = [file.path for file in files], files[0].filesystem
    parts = ds.dataset(paths, filesystem=store).get_fragments()
    schemas = {part.path: part.physical_schema for part in parts}
    stored = pa.unify_schemas(list(schemas.values()), promote_options="permissive")
    for name in needed or [name for name in stored.names if name != _ROW_NUMBERS]:
        lacking = [path for path, schema in schemas.items() if name not in schema.names]
        if 0 < len(lacking) < len(schemas):
            raise InputError(f"{lacking[0]} lacks the column {name!r}, which the other files have.")
    folders = _folder_columns([path.removeprefix(base) for path in paths], stored.names)
    return ds.dataset(
        paths,
        pa.schema([*stored, *folders], stored.metadata),
        filesystem=store,
        partitioning=ds.partitioning(folders, flavor="hive"),
        partition_base_dir=base,
    )


def _folder_columns(paths: Sequence[str], stored: Collection[str]) -> pa.Schema:
    """Integers only if all are written as such, so that 007 stays apart from 7."""
    are_integers: dict[str, bool] = defaultdict(lambda: True)
    for path in paths:
        for name, value in re.findall(r"([^/=]+)=([^/]*)/", path):
            are_integers[name] &= bool(_PLAIN_INTEGER.fullmatch(value))
    kinds = {name: pa.int64() if plain else pa.string() for name, plain in are_integers.items()}
    return pa.schema({name: kind for name, kind in kinds.items() if name not in stored})
