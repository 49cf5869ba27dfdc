"""A model as an MLflow pyfunc folder: from code and safetensors, with no pickle."""

import json
import warnings
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

import tsloom
from tsloom.lake.manifest import FileRecord
from tsloom.lake.storage import Location
from tsloom.models.architecture import ARCHITECTURES
from tsloom.models.config import CONFIG
from tsloom.plug_ins.origins import InModule
from tsloom_pipeline.engine.code_version import copy_source

PACKAGE = "registered-model"  # begins the name of its folder among a run's artifacts
MODEL_IN_PACKAGE = "data/model"
_LOADER = Path(__file__).with_name("tsloom_pyfunc.py")
_NEEDS = ("numpy", "pandas", "pyarrow", "pydantic", "safetensors", "scipy", "torch")
_READER_NEEDS = ("charset-normalizer", "polars")  # for a model that reads dates


def save_pyfunc(folder: Location, files: Sequence[FileRecord], scratch: Path) -> Path:
    """The library goes with it, so that it loads where tsloom is not installed."""
    import mlflow.pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types import ParamSchema, ParamSpec

    weights, library = scratch / "model", scratch / "tsloom"
    weights.mkdir()
    for file in files:
        (weights / Path(file.name).name).write_bytes(file.read(folder))
    copy_source(Path(tsloom.__file__).parent, library)
    own = _plug_in_code(weights, scratch / "plug-in")
    with warnings.catch_warnings():
        # An example would fix one shape of input, and the model takes several.
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        mlflow.pyfunc.save_model(
            str(scratch / "package"),
            loader_module=_LOADER.stem,
            data_path=str(weights),
            code_paths=[str(library), str(_LOADER), *map(str, own)],
            signature=ModelSignature(params=ParamSchema([ParamSpec("horizon", "long", 1)])),
            pip_requirements=[
                f"{name}=={metadata.version(name).partition('+')[0]}"
                for name in (*_NEEDS, *_READER_NEEDS)
            ],
        )
    return scratch / "package"


def _plug_in_code(model: Path, folder: Path) -> list[Path]:
    """MLflow runs a package's code, so it gets the architecture's, unless that is installed."""
    name = json.loads((model / CONFIG).read_bytes())["model"]["architecture"]
    origin = ARCHITECTURES.added.get(name)
    if not (isinstance(origin, InModule) and origin.source.files):
        return []
    origin.source.write(folder)
    (folder / "tsloom_plug_in.py").write_text(f"__import__({origin.module!r})\n")
    return sorted(folder.iterdir())
