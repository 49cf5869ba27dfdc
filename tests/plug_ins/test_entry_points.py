"""What a plug-in's version covers, and what a process does with another copy of its source."""

import importlib
import pickle
import sys

import numpy as np
import pytest

from tsloom.errors import InputError
from tsloom.plug_ins import sources
from tsloom.series.families import FAMILIES
from tsloom_pipeline.config.presets import load_config
from tsloom_pipeline.studies.graph import build_stages

FILES = {
    "tides-1.0.dist-info/METADATA": "Name: tides\nVersion: 1.0\n",
    "tides-1.0.dist-info/entry_points.txt": "[tsloom.families]\ntide = tides.family:Tide\n"
    "[tsloom.losses]\nebb = tide_loss:Ebb\n",
    "tide_loss.py": """
import tsloom

@tsloom.register("ebb")
class Ebb(tsloom.Loss):
    power: float = 1.5

    def each(self, centre, deviation, truth):
        return (centre - truth).abs() ** self.power
""",
    "tides/__init__.py": "",
    "tides/family.py": """
from dataclasses import dataclass
import tsloom, tide_library, tide_base
from .deep import height

@dataclass(frozen=True)
class Tide(tide_base.Base):
    noise: float = 0.0

    def draw(self, rng, count, length):
        from tide_helper import SHIFT
        yield tsloom.Draws(rng.normal(height.LEVEL + SHIFT, self.noise, (count, 1, length)))
""",
    "tides/deep/height.py": "LEVEL = 100\n",
    "tide_helper.py": "SHIFT = 0\n",
    "tide_base.py": "import tsloom\nclass Base(tsloom.Family): pass\n",
    "tide_library.py": "",
    "others-1.0.dist-info/METADATA": "Name: others\nVersion: 1.0\n",
    "others-1.0.dist-info/RECORD": "tide_library.py,,\ntide_base.py,,\n",
    "unrelated.py": "",
}


def forget():
    """As if this were a new process."""
    sources._imported.clear()
    FAMILIES.added.clear()
    for name in [name for name in sys.modules if name.startswith("tide")]:
        del sys.modules[name]
    importlib.invalidate_caches()


def install(folder):
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(install(tmp_path / "site"))
    yield tmp_path / "site"
    forget()


def keys():
    config = load_config("smoke", ["data.families=[tide,ar]"])
    return {stage.name: stage.key for stage in build_stages(config)}


def level(family):
    return next(family.draw(np.random.default_rng(0), 1, 1)).values.item()


@pytest.mark.parametrize(
    "file", ["tides/family.py", "tides/deep/height.py", "tide_helper.py", "tide_base.py"]
)
def test_an_edit_changes_the_key_of_every_stage_that_the_family_reaches(site, file):
    before = keys()
    (site / file).write_text(FILES[file] + "EDITED = True\n")
    same = {name for name, key in keys().items() if key == before[name]}
    # The curve has series and models of its own, from the AR prior alone.
    assert same == {name for name in before if "-n" in name} | {"evaluate-generalization"}


def test_libraries_other_files_and_the_place_are_no_part_of_it(site, tmp_path, monkeypatch):
    before = keys()
    for name in ("tide_library.py", "unrelated.py", "tides/notes.txt", "tides/.#family.py"):
        (site / name).write_text("EDITED = True\n")
    assert keys() == before
    forget()
    monkeypatch.syspath_prepend(install(tmp_path / "elsewhere"))
    assert keys() == before


def test_a_process_that_outlives_an_edit_runs_the_new_code(site):
    assert level(FAMILIES.find("tide", "")()) == 100
    (site / "tide_helper.py").write_text("SHIFT = -100\n")
    assert level(FAMILIES.find("tide", "")()) == 0


def test_a_worker_runs_the_drivers_source_or_refuses(site):
    first = pickle.dumps(FAMILIES.find("tide", "")(noise=0.5))
    (site / "tide_helper.py").write_text("SHIFT = -100\n")
    second = pickle.dumps(FAMILIES.find("tide", "")())
    forget()
    with pytest.raises(InputError, match="tide_helper differs from the driver's copy"):
        level(pickle.loads(first))
    assert level(pickle.loads(second)) == 0
    (site / "tide_helper.py").write_text(FILES["tide_helper.py"])
    assert pickle.loads(first).noise == 0.5
    assert level(pickle.loads(first)) == pytest.approx(100, abs=2)
    forget()
    (site / "tide_helper.py").unlink()
    with pytest.raises(InputError, match="tide_helper is not installed"):
        level(pickle.loads(first))


def test_a_package_adds_a_loss_and_is_imported_only_if_that_is_used(site):
    load_config("smoke")
    assert "tide_loss" not in sys.modules
    config = load_config("smoke", ["train.loss.ebb.power=3"])
    assert config.train.settled().loss == {"ebb": {"weight": 1, "power": 3}}
