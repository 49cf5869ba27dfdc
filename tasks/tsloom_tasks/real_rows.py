"""The rows of users' files that a training learns from, for the record in its model's folder."""

from typing import Any

from tsloom.series.families.recorded import Recorded
from tsloom.series.trained_rows import TrainedRows
from tsloom_tasks.ingest import Ingest, read_rows
from tsloom_tasks.stage import Stage


def real_rows(data: Stage[Any]) -> TrainedRows:
    if isinstance(data, Ingest) and data.path.exists():  # a lake can hold a benchmark's only copy
        spec = data.stretch.table
        series = read_rows(data.path, spec.sha256, spec.reading).series
        # The validation rows choose the epoch, so they count as well.
        return TrainedRows.of([one.values[: spec.skip + spec.ends[1]] for one in series])
    families = [one.settings for one in data.spec.prior.families.values()]
    files = [family for family in families if isinstance(family, Recorded)]
    return TrainedRows.of([part for file in files for part in file.parts])
