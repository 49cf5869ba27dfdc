"""Checkpoints: a model folder, the optimiser's state, and a record that is written last."""

import logging
import re
from typing import Any

import safetensors.torch

from tsloom.errors import DamagedFileError, InputError
from tsloom.lake.manifest import FileRecord
from tsloom.lake.storage import Location
from tsloom.models.folders import WEIGHTS, StoredModel, encoded_model
from tsloom.settings import as_tree, released
from tsloom.training.background import Writes
from tsloom.training.checkpoint_records import RECORD, CheckpointRecord
from tsloom.training.optimizers import Optimizers
from tsloom.training.progress import Progress

OPTIMIZER, BEST = "optimizer.safetensors", "best.safetensors"

log = logging.getLogger(__name__)


class Checkpoints:
    """One training's checkpoints. The last two are kept, in case the newer one is damaged."""

    def __init__(
        self, folder: Location, model: StoredModel, optimizers: Optimizers, settings: dict[str, Any]
    ) -> None:
        self.folder, self.model, self.optimizers = folder, model, optimizers
        self.settings = as_tree(settings)
        self.best: bytes | None = None  # the best validation's weights, where those are kept
        self.latest: Location | None = None
        self.warnings: list[str] = []

    def folder_of(self, step: int) -> Location:
        return self.folder / f"step-{step:09d}"

    def snapshot(self, progress: Progress) -> Writes:
        """Copies the training as it stands. What it returns writes the copy, on any thread."""
        content = encoded_model(self.model)
        content[OPTIMIZER] = safetensors.torch.save(self.optimizers.state())
        if self.best:
            content[BEST] = self.best
        return self._write(content, progress.copy())

    def _write(self, content: dict[str, bytes], progress: Progress) -> Writes:
        folder = self.folder_of(progress.step)
        files = []
        for file in content.items():
            files.append(FileRecord.write(folder, *file))
            yield
        CheckpointRecord(self.settings, files, progress).write(folder)
        kept = (folder, self.latest)
        for other in self.folder.children():
            yield
            if re.fullmatch(r"step-\d{9,}", other) and self.folder / other not in kept:
                (self.folder / other).remove()
        self.latest = folder

    def restore(self) -> Progress:
        """Load the newest whole checkpoint. With none, the training starts from step 0."""
        for name in reversed(self.folder.children()):
            folder = self.folder / name
            if (folder / RECORD).exists():
                try:
                    return self._load(folder)
                except DamagedFileError as error:
                    self.warnings.append(f"{error} Going back to the checkpoint before it.")
                    log.warning(self.warnings[-1])
        return Progress()

    def _load(self, folder: Location) -> Progress:
        record = CheckpointRecord.read(folder)
        then, now = (
            released.MODEL | released.RECIPE | own for own in (record.settings, self.settings)
        )
        for key, stored in then.items():
            if now.get(key) != stored:
                raise InputError(
                    f"{folder} belongs to a training with {key}={stored}, not {now.get(key)}. "
                    "Train into another folder."
                )
        content = {file.name: file.read(folder) for file in record.files}
        self.model.network.load_state_dict(safetensors.torch.load(content[WEIGHTS]))
        self.optimizers.restore(safetensors.torch.load(content[OPTIMIZER]))
        self.latest, self.best = folder, content.get(BEST)
        return record.progress
