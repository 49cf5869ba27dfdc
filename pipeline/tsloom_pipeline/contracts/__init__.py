"""What every family, architecture, loss and suite must do. Ours are tested by the same checks."""

import tempfile

from tsloom.errors import InputError
from tsloom.lake.storage import Location
from tsloom.plug_ins.loading import blaming_plug_ins
from tsloom.plug_ins.registry import resolved
from tsloom_pipeline.contracts.architectures import check_architecture, check_loss
from tsloom_pipeline.contracts.families import check_family
from tsloom_pipeline.contracts.suites import check_suite

_CHECKS = {
    "tsloom.architectures": check_architecture,
    "tsloom.families": check_family,
    "tsloom.losses": check_loss,
    "tsloom.suites": check_suite,
}


def check(kind: type, *overrides: str) -> None:
    """Runs a class at toy size, with no Ray. Raises an InputError that says what it gets wrong.

    `overrides` are config keys, such as those of its settings that have no default.
    """
    table = resolved(getattr(kind, "listed_in", None))
    names = [*table, *table.installed()] if table else []
    if not (name := next((name for name in names if table[name] is kind), None)):
        raise InputError(f'Put @tsloom.register("name") above the class {kind.__name__}.')
    with tempfile.TemporaryDirectory(prefix="tsloom-check-") as folder, blaming_plug_ins():
        _CHECKS[table.group](name, Location.of(folder), overrides)
