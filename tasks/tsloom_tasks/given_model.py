"""The model stage: a model from elsewhere, put in the lake so that every worker can read it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field

from tsloom.errors import InputError, MissingPlugInError
from tsloom.forecasting.peers import PEERS
from tsloom.lake.manifest import FileRecord
from tsloom.lake.storage import Location
from tsloom.models.architecture import ARCHITECTURES
from tsloom.models.config import CONFIG, WEIGHTS, check_plug_in
from tsloom.training.config import MODEL_FOLDER
from tsloom_tasks.stage import Attempt, Output, Stage


@dataclass(frozen=True)
class ModelSpec:
    """A model is known by its content, and a peer by the commit of its weights."""

    files: tuple[FileRecord, ...] = ()
    peer: Mapping[str, str] = field(default_factory=dict)  # `peer` and `revision`
    plug_in: str | None = None  # the version of the code that runs it


@dataclass(frozen=True, eq=False)
class GivenModel(Stage[ModelSpec]):
    typed: str = ""  # as the user named it
    source: Location | None = None  # the folder of its files
    is_start: bool = False  # of a training; otherwise it is to be scored

    kind = "model"
    revision = 1
    exact = True

    @classmethod
    def of(cls, typed: str, folder: Location, is_start: bool = False) -> "GivenModel":
        for name in (name for name in (WEIGHTS, CONFIG) if not (folder / name).is_file()):
            last = " or its URI" if is_start else f", its URI, {' or '.join(PEERS)}"
            raise InputError(
                f"{typed} is not a model: it has no {name}. Give bundled, a model's folder{last}."
            )
        files = (FileRecord.of(name, (folder / name).read_bytes()) for name in (WEIGHTS, CONFIG))
        stage = "model-start" if is_start else "model"
        spec = ModelSpec(tuple(files), plug_in=_plug_in_version(folder, typed))
        return cls(stage, spec, {}, typed, folder, is_start)

    def preflight(self) -> list[str]:
        if self.source:
            from tsloom.applied.inputs import resolved

            try:
                if resolved(self.source).reads_times and not self.is_start:
                    raise InputError("It was trained with dates, and an evaluation gives it none.")
            except InputError as error:  # a scratch folder would tell the user nothing
                reason = str(error).replace(str(self.source), self.typed)
                use = "start from" if self.is_start else "evaluate"
                raise InputError(f"Cannot {use} {self.typed}. {reason}") from None
        return []

    def run(self, attempt: Attempt) -> Output:
        contents = {CONFIG: json.dumps(self.spec.peer).encode()}
        if self.source:
            contents = {file.name: file.read(self.source) for file in self.spec.files}
        return Output(
            [
                FileRecord.write(attempt.folder, f"{MODEL_FOLDER}/{name}", content)
                for name, content in contents.items()
            ]
        )


def _plug_in_version(folder: Location, typed: str) -> str | None:
    try:
        check_plug_in(about := (folder / CONFIG).read_json(), typed)
        name = about["model"]["architecture"]
        return ARCHITECTURES.versions(name).get(name)
    except MissingPlugInError:
        raise
    except (ValueError, LookupError, TypeError, RecursionError):  # loading it tells what is wrong
        return None
