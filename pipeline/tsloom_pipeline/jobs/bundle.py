"""The folder that a job is shipped as: tsloom's code, the resolved config and the user's files."""

import json
import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from rich.filesize import decimal

import tsloom
import tsloom_pipeline
import tsloom_tasks
from tsloom.corpus.listing import SUFFIXES
from tsloom.credentials import has_credentials, without_credentials
from tsloom.errors import InputError
from tsloom.lake.patterns import matching_files
from tsloom.lake.storage import Location
from tsloom.models.config import CONFIG, MLFLOW_SCHEMES, WEIGHTS, folder_named
from tsloom.plug_ins.sources import source_of_file
from tsloom.series.families.corpus import Corpus
from tsloom.suites.tasks.stored import relocated
from tsloom_pipeline.config.arms import arms_of, studies_of
from tsloom_pipeline.config.presets import presets, to_yaml
from tsloom_pipeline.config.schema import Config
from tsloom_pipeline.console import warn
from tsloom_pipeline.engine.code_version import SHIPPED_COMMIT, code_version, copy_source
from tsloom_pipeline.jobs import start
from tsloom_pipeline.studies.corpora import places_of
from tsloom_pipeline.studies.data_files import SHIPPED_FILES, local_file, shipped_name
from tsloom_pipeline.studies.recorded_files import recorded_families
from tsloom_pipeline.tracking.store import IN_JOB, PUBLIC_URL, Store

ENTRY_POINT = "exec python3 start.py"  # exec, so that a stop signal reaches the driver
_MOST_FILE_BYTES = 90 * 10**6  # Ray's head takes an upload of 100 MB


def write_bundle(
    folder: Path,
    command: str,
    name: str,
    config: Config,
    lake: str,
    lake_is_given: bool,
    flags: Sequence[str],
) -> None:
    """Where the submitter names no lake or MLflow, the head's own variables come first."""
    root = Location.of(lake)
    store = Store.locate(config.mlflow, root)
    for uri, variables in ((root.root, "AWS_*"), (store.uri, "MLFLOW_TRACKING_*")):
        if has_credentials(uri):
            raise InputError(
                f"{uri} holds a credential, and Ray stores and shows all that a job is sent. "
                f"Take it out, and set the {variables} variables where Ray runs."
            )
    defaults = {"TSLOOM_LAKE": root.root}
    if config.mlflow.tracking_uri:
        config = replace(config, mlflow=replace(config.mlflow, tracking_uri=store.uri))
    elif os.environ.get("MLFLOW_TRACKING_URI"):
        defaults["MLFLOW_TRACKING_URI"] = store.uri

    _copy_code(folder)
    source = Path("config", f"{name}.yaml")
    (folder / source).parent.mkdir()
    shipped = replace(config, plugins=tuple(_copy_plug_ins(folder / source.parent, config)))
    (folder / source).write_text(to_yaml(shipped), encoding="utf-8")
    arguments = [command, str(source), "--address=auto", *flags]
    arguments += [f"--lake={root.root}"] * lake_is_given
    environment = {
        IN_JOB: "1",
        SHIPPED_COMMIT: code_version().get("commit", ""),
        SHIPPED_FILES: json.dumps(dict(_copy_files(folder, config))),
        "TSLOOM_WEBHOOK": "",  # the submitter calls it, also when the cluster is down
    }
    if link := os.environ.get(PUBLIC_URL):  # it is the submitter who opens the links
        environment[PUBLIC_URL] = without_credentials(link)
    job = {"arguments": arguments, "defaults": defaults, "environment": environment}
    (folder / start.JOB).write_text(json.dumps(job))


def _copy_code(folder: Path) -> None:
    """From wherever it was imported, so a checkout and an installed wheel ship alike."""
    for package in (tsloom, tsloom_tasks, tsloom_pipeline):
        source = Path(package.__path__[0])
        copy_source(source, folder / source.name)
    shipped = folder / "tsloom_pipeline" / "configs"
    shipped.mkdir(exist_ok=True)
    for preset in presets().values():
        shutil.copyfile(preset, shipped / preset.name)
    shutil.copyfile(start.__file__, folder / "start.py")


def _copy_plug_ins(beside: Path, config: Config) -> Iterator[str]:
    """Each with the modules that it imports, in a folder of its own."""
    for number, file in enumerate(map(Path, config.plugins)):
        source = source_of_file(file)
        if not source.files:
            raise InputError(f"The plug-in {file} is too large to ship. Install it on every node.")
        source.write(beside / "plugins" / str(number))
        yield f"plugins/{number}/{file.name}"


def _trained_on(config: Config) -> list[str]:
    table = [config.table.file] if config.table.file else []
    stages = config.by_stage().values()
    return [*table, *(one.path for stage in stages for one in recorded_families(stage).values())]


def _local_model(model: str) -> Path | None:
    """The bundled one too, since the code is shipped without it."""
    if model.startswith(MLFLOW_SCHEMES) or "://" in model.removeprefix("file://"):
        return None
    folder = Path(Location.of(folder_named(model)).path)
    is_model = all((folder / name).is_file() for name in (WEIGHTS, CONFIG))
    return folder if is_model else None


def _copy_files(folder: Path, config: Config) -> Iterator[tuple[str, str]]:
    """A file that is not on this machine is looked for on the head."""
    arms = [
        arm for name, study in studies_of(config).items() for arm in arms_of(config, name, study)
    ]
    cargo = _Cargo(folder)
    for one in [arm.config for arm in arms] or [config]:
        for name in (*one.scored_files, *_trained_on(one), *one.task_files):
            if file := local_file(name, one.data_dir):
                ship = cargo.tasks if name in one.task_files else cargo.file
                yield shipped_name(name, one.data_dir), ship(file)
        families = (
            f for stage in one.by_stage().values() for f in stage.data.mixture().families.values()
        )
        for corpus in (f.settings for f in families if isinstance(f.settings, Corpus)):
            places = [] if "://" in corpus.path else places_of(corpus, one.data_dir)
            if place := next((own for own in places if matching_files(own, SUFFIXES)), None):
                warn(f"A corpus is not shipped. Every node must have it at {place}.")
                yield shipped_name(corpus.path, None), place
        if one.train.start and (model := _local_model(one.train.start)):
            yield shipped_name(one.train.start, None), cargo.model(model)


class _Cargo:
    """Each method takes a file on this machine, and returns where the job finds it."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._room = folder, _MOST_FILE_BYTES
        self._places: dict[Path, str] = {}

    def file(self, file: Path) -> str:
        if file in self._places:
            return self._places[file]
        if (size := file.stat().st_size) > self._room:
            warn(f"{file} ({decimal(size)}) is too large to ship. The head must have it there.")
            return self._places.setdefault(file, str(file))
        try:
            shutil.copyfile(file, self._new(file))
        except OSError as error:
            raise InputError(f"Cannot ship {file}: {error.strerror}.") from error
        self._room -= size
        return self._places[file]

    def model(self, folder: Path) -> str:
        """Its two files alone, which have to stay side by side."""
        if folder in self._places:
            return self._places[folder]
        files = [folder / name for name in (WEIGHTS, CONFIG)]
        if (size := sum(file.stat().st_size for file in files)) > self._room:
            warn(f"{folder} ({decimal(size)}) is too large to ship. The head must have it there.")
            return self._places.setdefault(folder, str(folder))
        (copy := self._new(folder)).mkdir()
        try:
            for file in files:
                shutil.copyfile(file, copy / file.name)
        except OSError as error:
            raise InputError(f"Cannot ship {folder}: {error.strerror}.") from error
        self._room -= size
        return self._places[folder]

    def tasks(self, file: Path) -> str:
        """With the tasks' local data, under the paths that it has in the job."""
        if file not in self._places:
            tree = relocated(file, self.file)
            self._new(file).write_text(json.dumps(tree, ensure_ascii=False), encoding="utf-8")
        return self._places[file]

    def _new(self, file: Path) -> Path:
        self._places[file] = str(Path("files", str(len(self._places)), file.name))
        (copy := self._folder / self._places[file]).parent.mkdir(parents=True)
        return copy
