"""Running one stage to its manifest, and mending the shards that it finds damaged on the way."""

import time
from collections.abc import Collection
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from tsloom.errors import DamagedFileError
from tsloom.lake.damage import known_damage, note_damage
from tsloom.lake.layout import Published
from tsloom.lake.manifest import MANIFEST, FileRecord, Manifest
from tsloom_pipeline.code_version import code_version
from tsloom_pipeline.locks import check_leases, exclusive
from tsloom_pipeline.plan import Step
from tsloom_tasks.stage import Job, Output, Stage


def publish(step: Step, job: Job) -> Published:
    stage = step.stage
    # Different pipelines can share a stage.
    notice = f"Waiting for another run that is making {stage.name}."
    with exclusive(step.folder.parent / ".lock", lambda: job.warn(notice)):
        # It is to be mended, or another driver finished it while this one waited.
        if (step.folder / MANIFEST).exists():
            found = Published(step.folder, Manifest.read(step.folder))
            return _mend(stage, found, known_damage(found), job) if step.mend else found
        for source in job.inputs.values():
            _verify(source)
        began = time.monotonic()
        output = _run_on_whole_shards(stage, job)
        manifest = Manifest(
            kind=stage.kind,
            name=stage.name,
            key=stage.key,
            generation=step.generation,
            settings=stage.settings,
            inputs={role: source.manifest.fingerprint for role, source in job.inputs.items()},
            fingerprint=stage.fingerprint(output),
            files=output.files,
            details=output.details,
            code=code_version(),
            finished=datetime.now(UTC).isoformat(timespec="milliseconds"),
            seconds=round(time.monotonic() - began, 2),
        )
        check_leases()
        manifest.write(step.folder)
    return Published(step.folder, manifest)


def _verify(source: Published) -> None:
    """Shards are left to their readers."""
    for file in source.manifest.files:
        if file.rows is None and (problem := file.problem(source.folder)):
            note_damage(source, [file.name, *known_damage(source)])
            raise DamagedFileError(f"{source.folder / file.name} is damaged: it {problem}.")


def _run_on_whole_shards(stage: Stage[Any], job: Job) -> Output:
    mended: set[str] = set()
    while True:
        try:
            return stage.run(job)
        except DamagedFileError as error:
            role, file = _named_in(str(error), job)
            if not file or not stage.inputs[role].can_mend([file]):
                raise
            source = job.inputs[role]
            if (path := str(source.folder / file.name)) in mended:  # so the fault is elsewhere
                raise
            mended.add(path)
            with exclusive(source.folder.parent / ".lock"):
                current = Published(source.folder, Manifest.read(source.folder))
                _mend(stage.inputs[role], current, [file.name, *known_damage(current)], job)


def _named_in(message: str, job: Job) -> tuple[str, FileRecord | None]:
    for role, source in job.inputs.items():
        if str(source.folder) in message:
            for file in source.manifest.files:
                if str(source.folder / file.name) in message:
                    return role, file
    return "", None


def _mend(stage: Stage[Any], output: Published, suspects: Collection[str], job: Job) -> Published:
    """In place: the key fixes a shard's content, so nothing that was made from it is outdated."""
    folder, manifest = output.folder, output.manifest
    damaged = []
    for file in manifest.files:
        if file.name in suspects and stage.can_mend([file]) and (problem := file.problem(folder)):
            job.warn(f"{folder / file.name} {problem}. Rebuilding it.")
            damaged.append(file)
    rebuilt = {file.name: file for file in stage.mend(Job(folder, {}, job.advance), damaged)}
    files = [rebuilt.get(file.name, file) for file in manifest.files]
    if files != manifest.files:  # another release of pyarrow encodes the same series differently
        output = Published(folder, replace(manifest, files=files))
        output.manifest.write(folder)
    note_damage(output, known_damage(output))
    return output
