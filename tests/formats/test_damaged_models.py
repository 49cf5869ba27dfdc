"""A model that is not as it was stored is refused on loading, and never forecasts."""

import json
import shutil
from pathlib import Path

import pytest

import tsloom
from tsloom.lake.storage import Location
from tsloom.models import folders
from tsloom.models.config import BUNDLED

UNCHECKED = Path(__file__).with_name("v1") / "training" / "model"  # stored without checksums


@pytest.fixture
def unchecked(tmp_path):
    return shutil.copytree(UNCHECKED, tmp_path / "unchecked")


@pytest.fixture
def saved(tmp_path):
    folders.save_model(Location.of(tmp_path / "saved"), folders.load_model(Location.of(UNCHECKED)))
    return tmp_path / "saved"


@pytest.fixture
def bundled(tmp_path):
    return shutil.copytree(BUNDLED, tmp_path / "bundled")


def edit(folder, model=(), **changes):
    about = json.loads((folder / "config.json").read_text()) | changes
    about["model"].update(model)
    (folder / "config.json").write_text(json.dumps(about))


def overwrite_end(folder, content):
    file = folder / "model.safetensors"
    file.write_bytes(file.read_bytes()[: -len(content)] + content)


def refusal(folder):
    with pytest.raises(tsloom.InputError, match=r"is damaged: .*Restore it") as refused:
        tsloom.load(folder)
    return str(refused.value)


@pytest.mark.parametrize("model", ["saved", "bundled"])
def test_plausible_weights_that_are_not_the_stored_ones_are_refused(model, request):
    folder = request.getfixturevalue(model)
    tsloom.load(folder)
    overwrite_end(folder, bytes(64))
    assert "model.safetensors differs from its checksum" in refusal(folder)


@pytest.mark.parametrize("change", [{"context": 9}, {"model": {"rotary_base": 100.0}}], ids=str)
def test_plausible_settings_that_are_not_the_stored_ones_are_refused(saved, change):
    edit(saved)  # the layout of the JSON does not count
    tsloom.load(saved)
    edit(saved, **change)
    assert "config.json differs from its checksum" in refusal(saved)


def test_weights_that_are_not_finite_are_refused_without_a_checksum(unchecked):
    overwrite_end(unchecked, b"\xff" * 64)
    assert "not finite" in refusal(unchecked)


@pytest.mark.parametrize("context", [0, -1, "abc", 8.5, None, True, 10**400])
def test_an_impossible_context_is_refused(unchecked, context):
    edit(unchecked, context=context)
    refusal(unchecked)


@pytest.mark.parametrize(
    "setting", [{"heads": 2.0}, {"width": "8"}, {"variate_bias": "no"}, {"l_reg": 1}, {"what": 1}]
)
def test_a_setting_of_the_wrong_type_is_refused(unchecked, setting):
    edit(unchecked, setting)
    assert f"is damaged: model.{next(iter(setting))} " in refusal(unchecked)


@pytest.mark.parametrize("text", ["", "3", "[" * 5000, '{"format_version": 1}'], ids=len)
def test_settings_that_cannot_be_read_are_refused(unchecked, text):
    (unchecked / "config.json").write_text(text)
    refusal(unchecked)


def test_a_huge_network_is_refused_before_it_is_built(unchecked, monkeypatch):
    edit(unchecked, {"width": 16_384, "layers": 256})
    monkeypatch.setattr(folders, "build_network", lambda *_, **__: pytest.fail("It was built."))
    assert "does not fit" in refusal(unchecked)


def test_a_smaller_network_than_the_weights_is_refused(unchecked):
    edit(unchecked, {"history": 1})
    assert "does not fit" in refusal(unchecked)
