"""The files that the nights keep beside their ledger: the held-out suite, and each one's model."""

from tsloom.errors import DamagedFileError, InputError
from tsloom.lake.layout import Published
from tsloom.lake.manifest import FileRecord
from tsloom.lake.storage import Location
from tsloom.models.config import CONFIG, PLUG_IN
from tsloom.series.streams import Stream
from tsloom_pipeline import console
from tsloom_pipeline.config.schema import Config
from tsloom_pipeline.engine.garbage import remove_stages
from tsloom_pipeline.engine.ledger import Ledger, Night
from tsloom_pipeline.studies.recorded_files import mixture_without_files
from tsloom_tasks.pretrain import MODEL_FILES


def pinned_suite(ledger: Ledger, label: str, config: Config) -> FileRecord:
    """Drawn from the prior of the first night that names it. No later config changes it."""
    from tsloom.lake.shards import rebuild_shard, restore_shard, shard_name

    folder, pinned = ledger.suite_folder(label), ledger.suites.get(label)
    if pinned and not (problem := pinned.problem(folder)):
        return pinned
    # A file's windows are not held out: the nights train on them.
    fresh = mixture_without_files(config)
    if not fresh.families:
        raise InputError(
            "A night's suite needs fresh series. Add a family that is no file or corpus."
        )
    stream = Stream(fresh, config.train.context + 1, config.test_seed, "promotion")
    if not pinned:
        name = shard_name(0, config.nightly.suite_series)
        ledger.suites[label] = rebuild_shard(folder, stream, name)
    elif restore_shard(folder, stream, pinned):
        console.warn(f"{folder / pinned.name} {problem}. It has been rebuilt.")
    else:
        raise DamagedFileError(
            f"{folder / pinned.name} {problem}, and today's config draws other series. "
            "Restore it, or give nightly.suite a new name to draw a new suite."
        )
    return ledger.suites[label]


def keep_model(ledger: Ledger, night: Night, training: Published) -> list[FileRecord]:
    """A copy, so that no rerun of the stage can change a champion."""
    return [
        FileRecord.write(ledger.folder / night.name, file.name, file.read(training.folder))
        for file in training.manifest.files
        if file.name in MODEL_FILES
    ]


def checked_model(ledger: Ledger, night: Night) -> Location:
    folder = ledger.folder / night.name
    for file in night.files:
        if problem := file.problem(folder):
            raise DamagedFileError(f"{folder / file.name} {problem}. {ledger.model_mend(night)}")
    if PLUG_IN in (ledger.model_folder(night) / CONFIG).read_json():
        from tsloom.models.folders import load_model

        load_model(ledger.model_folder(night))  # before a night's work, in case that was edited
    return ledger.model_folder(night)


def expire(ledger: Ledger, keep: int, tonight: Night) -> None:
    """Beside the newest nights, the champion stays, and so does the one to roll back to.

    A night that never finished does not count, so that failures cannot push good nights out.
    """
    decided = sorted(night.date for night in ledger.nights if night.is_decided)
    by_date = sorted(ledger.nights, key=lambda night: night.date)
    newest = [night.name for night in by_date if night.is_decided][-keep:]
    spared = {tonight.name, *newest, *ledger.champions[-2:]}
    for night in ledger.kept():
        if night.name not in spared and (night.is_decided or night.date < decided[-keep:][0]):
            night.expired = True
    ledger.save()
    # Every night that still has a folder or stages, in case an earlier removal was cut short.
    gone = [night for night in ledger.nights if night.expired and night.stages]
    if gone:
        try:
            remove_stages(ledger.lake, [(kind, key) for one in gone for kind, key in one.stages])
        except (DamagedFileError, OSError) as error:  # no reason to hold up a promotion
            console.warn(f"Old nights are left for the next one to remove. {error}")
            return
        for night in gone:
            (ledger.folder / night.name).remove()
            night.stages = []
        ledger.save()
