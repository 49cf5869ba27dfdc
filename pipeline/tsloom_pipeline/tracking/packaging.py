"""A model as an MLflow pyfunc folder: from code and safetensors, with no pickle."""

import json
from collections.abc import Sequence
from dataclasses import fields
from importlib import metadata
from pathlib import Path
from typing import Any

import tsloom
from tsloom.forecasting.read_options import ReadOptions
from tsloom.lake.manifest import FileRecord
from tsloom.lake.storage import Location
from tsloom.models.architecture import ARCHITECTURES
from tsloom.models.config import CONFIG
from tsloom.plug_ins.origins import InModule
from tsloom_pipeline.engine.code_version import copy_source

PACKAGE = "registered-model"  # begins the name of its folder among a run's artifacts
MODEL_IN_PACKAGE = "data/model"
_LOADER = Path(__file__).with_name("tsloom_pyfunc.py")
_NEEDS: tuple[str, ...] = (
    "charset-normalizer",
    "holidays",
    "numpy",
    "pandas",
    "polars",
    "pyarrow",
    "pydantic",
)
_NEEDS += ("python-calamine", "safetensors", "scipy", "torch", "tzdata")
_OF_FILES = ("sheet", "table", "encoding")  # options of the reader that no frame needs
_EXAMPLE_STEPS = 28


def save_pyfunc(folder: Location, files: Sequence[FileRecord], scratch: Path) -> Path:
    """The library goes with it, so that it loads where tsloom is not installed."""
    import mlflow.pyfunc

    weights, library = scratch / "model", scratch / "tsloom"
    weights.mkdir()
    for file in files:
        (weights / Path(file.name).name).write_bytes(file.read(folder))
    copy_source(Path(tsloom.__file__).parent, library)
    own = _plug_in_code(weights, scratch / "plug-in")
    mlflow.pyfunc.save_model(
        str(scratch / "package"),
        loader_module=_LOADER.stem,
        data_path=str(weights),
        code_paths=[str(library), str(_LOADER), *map(str, own)],
        signature=_signature(),
        input_example=(_example(weights), {"horizon": 1}),
        pip_requirements=[f"{name}=={metadata.version(name).partition('+')[0]}" for name in _NEEDS],
    )
    return scratch / "package"


def _signature() -> Any:
    """With no schema of inputs, since MLflow would drop each column that it does not list."""
    from mlflow.models import ModelSignature
    from mlflow.types import ParamSchema, ParamSpec

    defaults: dict[str, Any] = {"target": (), "covariates": (), "known": (), "holidays": ""}
    defaults |= {one.name: one.default for one in fields(ReadOptions) if one.name not in _OF_FILES}
    specs = [ParamSpec("horizon", "long", 1), ParamSpec("quantiles", "double", [], (-1,))]
    for name, default in defaults.items():
        if default == ():
            specs.append(ParamSpec(name, "string", [], (-1,)))
        else:
            specs.append(
                ParamSpec(name, *(("boolean", False) if default is False else ("string", "")))
            )
    return ModelSignature(params=ParamSchema(specs))


def _example(model: Path) -> Any:
    """A long frame, unless the model reads a fixed number of columns."""
    import numpy as np
    import pandas as pd

    about = json.loads((model / CONFIG).read_bytes())
    week = np.resize([20.0, 22, 21, 24, 30, 35, 18], _EXAMPLE_STEPS)
    if (variates := about["model"].get("variates")) and not about["model"].get("calendar"):
        return np.tile(np.resize(week, about["context"]), (1, variates, 1))
    days = pd.date_range("2026-01-05", periods=_EXAMPLE_STEPS).strftime("%Y-%m-%d")
    shops = [pd.DataFrame({"id": f"shop-{n}", "date": days, "sales": n * week}) for n in (1, 2)]
    return pd.concat(shops, ignore_index=True)


def _plug_in_code(model: Path, folder: Path) -> list[Path]:
    """MLflow runs a package's code, so it gets the architecture's, unless that is installed."""
    name = json.loads((model / CONFIG).read_bytes())["model"]["architecture"]
    origin = ARCHITECTURES.added.get(name)
    if not (isinstance(origin, InModule) and origin.source.files):
        return []
    origin.source.write(folder)
    (folder / "tsloom_plug_in.py").write_text(f"__import__({origin.module!r})\n")
    return sorted(folder.iterdir())
