"""A user's Parquet files as one Arrow data set."""

import os
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.dataset as ds

from tsloom.errors import InputError
from tsloom.lake.storage import Location


def as_one_dataset(files: Sequence[Location], needed: Sequence[str] | None = None) -> ds.Dataset:
    """If one file has a column that is `needed`, all must. By default, every column is."""
    paths = [file.path for file in files]
    # Folders such as id=7 hold a column, but only those below where the files part.
    base = os.path.commonpath([os.path.dirname(path) for path in paths])  # noqa: PTH120
    place = {"filesystem": files[0].filesystem, "partitioning": "hive", "partition_base_dir": base}
    data = ds.dataset(paths, **place)
    schemas = {part.path: part.physical_schema for part in data.get_fragments()}
    for name in needed or dict.fromkeys(name for one in schemas.values() for name in one.names):
        lacking = [path for path, schema in schemas.items() if name not in schema.names]
        if 0 < len(lacking) < len(schemas):
            raise InputError(f"{lacking[0]} lacks the column {name!r}, which the other files have.")
    schema = pa.unify_schemas([data.schema, *schemas.values()], promote_options="permissive")
    return ds.dataset(paths, schema, **place)
