"""Plug-ins from a config's files, up to where Ray would start."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
import torch

import tsloom
import tsloom_pipeline
from support import ROOT, make_dataset, random_network
from tsloom.lake.storage import Location
from tsloom.models.architecture import ARCHITECTURES
from tsloom.models.folders import StoredModel, save_model
from tsloom.models.network import build_network
from tsloom.plug_ins.registry import ADDED
from tsloom.suites import SUITES
from tsloom.training.config import Recipe
from tsloom.training.loop import train
from tsloom.training.losses import LOSSES, weighted_losses
from tsloom.training.objective import window_loss
from tsloom_pipeline.config.presets import config_from_yaml, load_config, to_yaml
from tsloom_pipeline.jobs.bundle import write_bundle
from tsloom_pipeline.studies.graph import build_stages

GRU = ("plugins=gru.py", "model.architecture=gru")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "examples" / "own_model", tmp_path / "own"))
    yield tmp_path / "own"
    for added in ADDED.values():
        added.clear()


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))
    return text[: text.index(old)].count("\n") + 1


def keys(*overrides, source="run.yaml"):
    return {one.name: one.key for one in build_stages(load_config(source, overrides))}


@pytest.mark.parametrize(
    ("table", "name"), [(ARCHITECTURES, "gru"), (LOSSES, "log_cosh"), (SUITES, "spikes")]
)
def test_the_examples_keep_their_contracts(table, name):
    load_config("run.yaml")
    assert tsloom_pipeline.check(table[name]) is None


def test_the_contract_finds_state_that_a_checkpoint_would_lose():
    counted = "self.calls = getattr(self, 'calls', 0) + 1"
    edit(
        "gru.py",
        "        pairs =",
        f"        {counted}\n        past = past * self.calls\n        pairs =",
    )
    load_config("run.yaml")
    with pytest.raises(tsloom.InputError, match="gru breaks its contract: it must resume"):
        tsloom_pipeline.check(ARCHITECTURES["gru"])


@pytest.mark.parametrize(
    ("file", "changes"),
    [
        ("gru.py", lambda name: "/gru" in name),
        ("log_cosh.py", lambda name: "/gru_log_cosh" in name),
        ("spikes.py", lambda name: name.startswith("evaluate-spikes")),
    ],
)
def test_an_edit_changes_just_what_depends_on_it(file, changes):
    before = keys()
    edit(file, "import tsloom", "import tsloom\nEDITED = True")
    changed = {name for name, key in keys().items() if key != before[name]}
    own = {name for name in changed if not name.startswith(("compare", "report"))}
    assert own == set(filter(changes, before)) != set()


def test_a_helper_beside_it_counts_and_its_place_does_not(folder, tmp_path):
    Path("gru_sizes.py").write_text("HIDDEN = 4")
    Path("queue.py").write_text("raise SystemExit")  # it must hide no library
    edit("gru.py", "import tsloom", "import queue, tsloom, gru_sizes")
    before = keys()
    copy = shutil.copytree(folder, tmp_path / "copy")
    assert keys(source=str(copy / "run.yaml")) == before
    (copy / "gru_sizes.py").write_text("HIDDEN = 5")
    assert keys(source=str(copy / "run.yaml")) != before


def test_its_settings_are_typed_keys_that_can_be_swept():
    swept = [
        "sweep={model.hidden: [4, 8], train.loss.log_cosh.scale: [1, 2]}",
        "sweep.suites.spikes.size=[3, 4]",
    ]
    names = keys("studies=null", "model.architecture=gru", *swept)
    assert sum(name.startswith("pretrain") for name in names) == 4
    assert sum(name.startswith("evaluate-spikes") for name in names) == 8
    assert keys("train.loss.log_cosh.scale=1") == keys("train.loss=log_cosh")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.hidden=many", "model.hidden must be a whole number"),
        ("model.hidden=0", "model.hidden must be"),
        ("model.hiden=3", "Did you mean model.hidden"),
        ("model.width=8", "gru does not read it"),
        ("train.loss.log_cosh.scale=-1", "train.loss.log_cosh.scale must be above 0"),
        ("train.loss=logcosh", "log_cosh"),
        ("suites.spikes.sise=1", "size"),
        ("plugins=absent.py", "absent.py is not there"),
    ],
)
def test_a_bad_setting_is_named(override, message):
    with pytest.raises(tsloom.InputError, match=message):
        load_config("run.yaml", ["studies=null", "model.architecture=gru", override])


def test_it_takes_the_place_of_a_presets_model_in_any_order_and_survives_printing():
    config = load_config("quickstart", ["model.hidden=7", *GRU[::-1]])
    assert vars(config.model) == {"architecture": "gru", "hidden": 7, "horizon": 1}
    assert config_from_yaml(to_yaml(config)) == config
    assert config.model.parameters() == 3 * 7 * (2 + 7 + 2) + 2 * 15


def test_a_suite_runs_only_for_a_config_that_has_its_file():
    assert "evaluate-spikes" in keys("plugins=spikes.py", source="smoke")
    assert "evaluate-spikes" not in keys(source="smoke")


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("gru.py", "import tsloom", "import tsloom)", "unmatched"),
        ("gru.py", "import tsloom", "import tsloom, not_installed", "No module named"),
        ("gru.py", "nn.GRU(2,", "nn.GRUU(2,", "AttributeError"),
        ("gru.py", "pairs.flatten(0, 1)", "pairs", "in forecast: "),
        ("gru.py", '@tsloom.register("gru")', '@tsloom.register("moirai")', "its own Architecture"),
        ("log_cosh.py", "(centre - truth)", "(center - truth)", "NameError"),
        ("spikes.py", "horizon=1", "horizon=missing", "NameError"),
    ],
)
def test_a_mistake_is_told_by_its_file_and_line_in_a_plan(file, old, new, message):
    line = edit(file, old, new)
    with pytest.raises(tsloom.InputError, match=f"{file}, line {line}\\b.*{message}"):
        tsloom_pipeline.plan("run.yaml", lake="lake")


def test_a_file_that_adds_nothing_or_hides_a_library_is_refused():
    for name, message in (("empty.py", "adds nothing"), ("numpy.py", "Rename it")):
        Path(name).write_text("")
        with pytest.raises(tsloom.InputError, match=message):
            load_config("smoke", [f"plugins={name}"])


def elsewhere(code, tmp_path, **environment):
    run = [sys.executable, "-c", code]
    return subprocess.run(
        run, cwd=tmp_path, env=os.environ | environment, capture_output=True, text=True
    )


def test_a_model_names_its_plug_in_and_runs_no_code_from_its_folder(folder, tmp_path):
    network = build_network(load_config("smoke", GRU).model, 0)
    save_model(Location.of(model := tmp_path / "model"), StoredModel(network, 16))
    (model / "gru.py").write_text("print('It ran.')")
    assert str(folder) not in (model / "config.json").read_text()
    code = """
import os, tsloom
try:
    tsloom.load("model")
except tsloom.InputError as error:
    print(error)
os.environ["TSLOOM_PLUGINS"] = "own/gru.py"
print(tsloom.load("model").predict([[[1, 2, 4]]], 3).mean.tolist())
"""
    refusal, forecast = elsewhere(code, tmp_path).stdout.splitlines()
    assert "needs the architecture gru, a plug-in from gru.py" in refusal
    np.testing.assert_allclose(
        json.loads(forecast), tsloom.load(model).predict([[[1, 2, 4]]], 3).mean
    )


def test_a_node_with_no_copy_runs_the_source_that_was_planned(folder, tmp_path):
    (tmp_path / "sent").write_bytes(
        pickle.dumps(load_config("smoke", [*GRU, "model.hidden=3"]).model)
    )
    shutil.rmtree(folder)
    code = "import pickle; print(pickle.load(open('sent', 'rb')).parameters())"
    assert elsewhere(code, tmp_path).stdout == f"{3 * 3 * (2 + 3 + 2) + 2 * 7}\n"


def test_a_job_is_sent_its_plug_ins(folder, tmp_path, monkeypatch):
    before = keys()
    (job := tmp_path / "job").mkdir()
    write_bundle(job, "run", "run", load_config("run.yaml"), str(tmp_path / "lake"), True, [])
    monkeypatch.chdir(job)
    shutil.rmtree(folder)
    assert keys(source="config/run.yaml") == before


def test_a_class_with_no_file_is_known_by_its_code_and_what_that_uses():
    def version(code):
        exec(code, {"__name__": "__main__"})
        return LOSSES.version("mine")

    code = """
import argparse, tsloom
POWER, size = 2, 0
args = argparse.Namespace(shift=5)
def bent(error):
    return error.abs() ** POWER + args.shift
@tsloom.register("mine")
class Mine(tsloom.Loss):
    size: float = 1.0
    def each(self, centre, deviation, truth):
        return self.size * bent(centre - truth)
"""
    same = [code, "\n\n" + code, code.replace("2, 0", "2, 1")]
    other = [
        code.replace(*pair)
        for pair in (("2, 0", "3, 0"), ("abs", "neg"), ("=5", "=6"), ("1.0", "2.0"))
    ]
    assert len(set(map(version, same))) == 1
    assert len(set(map(version, [code, *other]))) == 5


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {
            "architecture": "patch_moirai",
            "patch": 4,
            "history": 128,
            "horizon": 2,
            "head": "quantile",
        },
    ],
)
def test_a_chosen_loss_leaves_the_spread_trained_and_the_shown_loss_alone(settings):
    network = random_network(**settings)
    values = torch.randn(4, 1, 34, generator=torch.Generator().manual_seed(0))
    values[0, 0, -1], horizon = torch.nan, network.config.horizon
    own = window_loss(network, values, horizon, Recipe())
    chosen = window_loss(network, values, horizon, Recipe(), chosen=weighted_losses({"mae": {}}))
    chosen.objective.backward()
    assert chosen.shown == own.shown != chosen.objective
    assert all(
        one.grad.isfinite().all() and one.grad.any()
        for name, one in network.named_parameters()
        if "head" in name
    )


def test_mse_as_a_chosen_loss_trains_as_moirais_own_does(tmp_path):
    data, config = make_dataset(tmp_path / "data", 16), random_network().config
    own, chosen = (
        tsloom.load(
            train(tmp_path / str(len(loss)), data, data, config, Recipe(4, 4, 16, loss=loss)).model
        ).network
        for loss in ({}, {"mse": {}})
    )
    torch.testing.assert_close(own.state_dict(), chosen.state_dict(), atol=1e-4, rtol=0)


def test_one_plug_in_can_build_on_another_and_tie_its_weights():
    Path("tied.py").write_text("""
import tsloom
from gru import Gru, GruNetwork

class TiedNetwork(GruNetwork):
    def __init__(self, config):
        super().__init__(config)
        self.again = self.head

@tsloom.register("tied")
class Tied(Gru):
    network = TiedNetwork
""")
    assert (
        load_config("smoke", ["plugins=[gru.py, tied.py]", "model.architecture=tied"]).model.hidden
        == 32
    )
    tsloom_pipeline.check(ARCHITECTURES["tied"])


@pytest.mark.parametrize(
    ("old", "new", "loads"),
    [
        ("# Each variate", "# Every variate", True),
        ("return mean,", "return -mean,", False),
        ("batch_first=True", "2, batch_first=True", False),
    ],
)
def test_a_model_outlives_only_an_edit_that_keeps_its_forecasts(old, new, loads):
    network = build_network(load_config("smoke", GRU).model, 0)
    save_model(Location.of("model"), StoredModel(network, 16))
    edit("gru.py", old, new)
    load_config("smoke", GRU)
    with nullcontext() if loads else pytest.raises(tsloom.InputError, match="an earlier version"):
        assert tsloom.load("model").context == 16
