"""Refusing, before any work, whatever would fail later and can be known without Ray."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tsloom.errors import InputError, MissingDataError
from tsloom.lake.layout import Lake
from tsloom.lake.manifest import digest
from tsloom.lake.storage import Location
from tsloom.plug_ins.loading import blaming_plug_ins
from tsloom_pipeline.console import warn
from tsloom_pipeline.engine.plan import RUN, Selection, Step, make_plan
from tsloom_tasks.stage import Stage


def checked_plan(
    stages: Sequence[Stage[Any]], lake: Location, selection: Selection, needs_data: bool = True
) -> list[Step]:
    """Without `needs_data`, a benchmark file that is yet to be downloaded is only a warning."""
    if lake.is_local and Path(lake.path).is_file():
        raise InputError(f"--lake {lake} is a file. Give a folder.")
    try:
        plan = make_plan(stages, Lake(lake), selection)
    except OSError as error:
        raise Lake(lake).unusable("read", error) from error
    warnings = []
    # Arms often differ in their inputs or seed alone, and would repeat one check.
    work = [step.stage for step in plan if step.action == RUN]
    specs = {digest(stage.settings | {"seed": None}): stage for stage in work}
    for stage in specs.values():
        try:
            with blaming_plug_ins():
                warnings += stage.preflight()
        except MissingDataError as error:
            if needs_data:
                raise
            warnings.append(str(error))
    for warning in dict.fromkeys(warnings):
        warn(warning)
    return plan
