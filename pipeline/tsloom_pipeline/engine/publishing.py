"""Running one stage to its manifest, and mending the shards that it finds damaged on the way."""

import time
from collections.abc import Collection
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from pydantic.dataclasses import dataclass

from tsloom.errors import DamagedFileError, TsloomError
from tsloom.lake.damage import known_damage, note_damage
from tsloom.lake.layout import Lake, Published
from tsloom.lake.manifest import MANIFEST, Manifest, digest
from tsloom.lake.records import Record
from tsloom.lake.storage import LakeFileError
from tsloom.plug_ins.loading import blaming_plug_ins
from tsloom_pipeline.engine.code_version import code_version
from tsloom_pipeline.engine.locks import check_leases, exclusive
from tsloom_pipeline.engine.plan import Step
from tsloom_tasks.cluster.stopping import check_stopped
from tsloom_tasks.stage import Attempt, Output, Stage

ATTEMPT = "attempt.json"


@dataclass
class _Attempt(Record):
    inputs: dict[str, str]  # the fingerprint of each data set that it began on, by role


class DataChangedError(TsloomError):
    """A data set was made anew, and differs. What was made from it before is now outdated."""

    def __init__(self, stage: str) -> None:
        super().__init__(
            f"{stage} had to be made anew twice in one run, and differed each time. Check the "
            "disk, and that every node has the same packages (`tsloom doctor`)."
        )
        self.stage = stage


def publish(step: Step, attempt: Attempt) -> Published:
    stage = step.stage
    # Different pipelines can share a stage.
    notice = f"Waiting for another run that is making {stage.name}."
    with exclusive(step.folder.parent / ".lock", lambda: attempt.warn(notice)):
        check_stopped()
        if step.mend:
            found = Published(step.folder, Manifest.read(step.folder))
            _mend(stage, found, known_damage(found), attempt)
            return found
        before = step.replaces
        if (step.folder / MANIFEST).exists():  # another driver finished it while this one waited
            made = Published(step.folder, Manifest.read(step.folder))
        else:
            made = _make(stage, step.generation, attempt, before)
        if before and made.manifest.fingerprint != before.fingerprint:
            attempt.warn(f"{stage.name} came out differently. What was made from it runs again.")
            raise DataChangedError(stage.name)
        return made


def _make(
    stage: Stage[Any],
    generation: int,
    attempt: Attempt,
    before: Manifest | None,
    differs: bool = False,
) -> Published:
    """`before` is the data set that this one replaces, and may be known to differ from."""
    for role, source in attempt.inputs.items():
        _verify(stage.inputs[role], source)
    _drop_attempt_on_other_data(stage, attempt)
    began = time.monotonic()
    output = _run_on_whole_shards(stage, attempt)
    fingerprint = stage.fingerprint(output)
    if before:
        # Shards of another size cannot be compared, and have only their key to go by.
        shards = {file.name: file for file in before.files if file.rows}
        differs = differs or any(shards.get(file.name, file) != file for file in output.files)
        checksums = [file.sha256 for file in output.files]
        fingerprint = digest([stage.key, checksums]) if differs else before.fingerprint
    manifest = Manifest(
        kind=stage.kind,
        name=stage.name,
        key=stage.key,
        generation=generation,
        settings=stage.settings,
        inputs={role: source.manifest.fingerprint for role, source in attempt.inputs.items()},
        fingerprint=fingerprint,
        files=output.files,
        details=output.details,
        code=code_version(),
        finished=datetime.now(UTC).isoformat(timespec="milliseconds"),
        seconds=round(time.monotonic() - began, 2),
    )
    check_leases()
    manifest.write(attempt.folder)
    return Published(attempt.folder, manifest)


def _verify(maker: Stage[Any], source: Published) -> None:
    """Shards are left to their readers."""
    for file in source.manifest.files:
        if file.rows is None and (problem := file.problem(source.folder)):
            note_damage(source, [file.name, *known_damage(source)])
            raise _to_rebuild(maker, f"{source.folder / file.name} is damaged: it {problem}.")


def _to_rebuild(maker: Stage[Any], damage: str) -> DamagedFileError:
    return DamagedFileError(f"{damage} Rebuild it with --only {maker.name} --force.")


def _drop_attempt_on_other_data(stage: Stage[Any], attempt: Attempt) -> None:
    """Or a training would go on from checkpoints of one data set with the series of another."""
    data = {role: attempt.inputs[role].manifest for role, one in stage.inputs.items() if one.exact}
    now = {role: manifest.fingerprint for role, manifest in data.items()}
    file = attempt.folder / ATTEMPT
    began_on = {role: manifest.key for role, manifest in data.items()}  # a first fingerprint
    try:
        if data and file.exists():
            began_on = _Attempt.load(file).inputs
    except DamagedFileError:
        began_on = {}
    if began_on != now:
        attempt.folder.remove()
        _Attempt(now).store(file)


def _run_on_whole_shards(stage: Stage[Any], attempt: Attempt) -> Output:
    mended: set[tuple[str, str]] = set()
    while True:
        try:
            with blaming_plug_ins():
                return stage.run(attempt)
        except LakeFileError as error:
            names = {role: error.place.name_in(one.folder) for role, one in attempt.inputs.items()}
            role, name = next(((role, name) for role, name in names.items() if name), ("", ""))
            if not name:
                raise
            maker, source = stage.inputs[role], attempt.inputs[role]
            files = [file for file in source.manifest.files if file.name == name]
            # Where it was mended already, the fault is elsewhere.
            if not (files and maker.can_mend(files)) or (role, name) in mended:
                raise _to_rebuild(maker, str(error)) from error
            mended.add((role, name))
            with exclusive(source.folder.parent / ".lock"):
                _mend(maker, source, [name, *known_damage(source)], attempt)


def _mend(stage: Stage[Any], data: Published, suspects: Collection[str], attempt: Attempt) -> None:
    """In place, where the shards come out as recorded. Otherwise the data set is made anew."""
    folder, manifest = data.folder, data.manifest
    damaged = []
    for file in manifest.files:
        if file.name in suspects and stage.can_mend([file]) and (problem := file.problem(folder)):
            attempt.warn(f"{folder / file.name} {problem}. Rebuilding it.")
            damaged.append(file)
    lost = stage.mend(Attempt(folder, {}, attempt.advance), damaged)
    note_damage(data, {*known_damage(data), *(file.name for file in lost)})
    if not lost:
        return
    lake = Lake(folder.parent.parent.parent)
    latest = lake.latest(stage.kind, stage.key, with_files=False)
    if not latest or latest.folder == folder:  # or another reader of it came first
        attempt.warn(
            f"{lost[0].name} no longer comes out as recorded: the code or a library has changed. "
            f"{stage.name} is made anew, and what was made from it runs again."
        )
        generation = lake.next_generation(stage.kind, stage.key)
        anew = replace(attempt, folder=lake.folder(stage.kind, stage.key, generation), inputs={})
        _make(stage, generation, anew, manifest, differs=True)
    raise DataChangedError(stage.name)
