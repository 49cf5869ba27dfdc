"""hf:// URIs, from a cache that is laid out as Hugging Face's own."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import constants

import tsloom
from tsloom.models.config import BUNDLED
from tsloom_pipeline.config.presets import load_config
from tsloom_pipeline.studies.trainings import main_training

OLD = Path(__file__).parents[1] / "formats/v1/training/model"
VALUES = np.sin(np.arange(40.0))[None, None]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    (repo := tmp_path / "models--me--mine" / "refs").mkdir(parents=True)
    for revision, commit, folder in (("main", "a" * 40, BUNDLED), ("v1", "b" * 40, OLD)):
        (repo / revision).write_text(commit)
        shutil.copytree(folder, repo.parent / "snapshots" / commit)


@pytest.mark.parametrize(
    ("revision", "folder"), [("", BUNDLED), ("@v1", OLD), ("@" + "b" * 40, OLD)]
)
def test_a_revision_gives_its_weights(revision, folder):
    found, wanted = (
        tsloom.load(one).predict(VALUES) for one in (f"hf://me/mine{revision}", folder)
    )
    np.testing.assert_array_equal(found.quantiles, wanted.quantiles)


def test_it_is_a_model_for_a_command_and_a_start_for_a_training(cli, tmp_path):
    (tmp_path / "y.csv").write_text("y\n1\n3\n2\n5\n")
    named = ("hf://me/mine", "bundled")
    one, other = (cli(tmp_path, "forecast", "y.csv", "--horizon=2", "--model", m) for m in named)
    assert (one.code, one.stdout) == (0, other.stdout)
    configs = (load_config("foundation", ["stages=null", f"train.start={m}"]) for m in named)
    assert len({main_training(config).key for config in configs}) == 1


@pytest.mark.parametrize(
    ("uri", "problem"),
    [
        ("hf://me/other", "Cannot get hf://me/other"),
        ("hf://me/mine@v2", "Cannot get hf://me/mine@v2"),
        ("hf://mine", "must be hf://OWNER/NAME"),
        ("hf://me:secret@host/mine", "^A model's URI must be"),
    ],
)
def test_a_mistake_is_named(uri, problem):
    with pytest.raises(tsloom.InputError, match=problem):
        tsloom.load(uri)
