"""The graph of a training that has a start, or earlier stages."""

import json
import shutil

import pytest

from suites.tasks.made_up import shops, tasks_file
from support import random_network
from tsloom.errors import InputError
from tsloom.lake.manifest import FileRecord, digest
from tsloom.lake.storage import Location
from tsloom.models.config import BUNDLED, CONFIG, stored_config
from tsloom.models.folders import StoredModel, save_model
from tsloom.series.trained_rows import NO_ROWS, TrainedRows
from tsloom.settings import as_tree
from tsloom_pipeline.config.presets import load_config, to_yaml
from tsloom_pipeline.driver import plan_pipeline
from tsloom_pipeline.engine.plan import Selection, totals
from tsloom_pipeline.jobs import start
from tsloom_pipeline.jobs.bundle import write_bundle
from tsloom_pipeline.studies.data_files import SHIPPED_FILES
from tsloom_pipeline.studies.graph import build_stages
from tsloom_pipeline.studies.nights import KeptModel, PinnedSeries, night_stages
from tsloom_pipeline.studies.trainings import main_training
from tsloom_tasks.report import _lineage

WARM = "stages.warm={data.families: {arma: 1}, train: {steps: 10, context: 16}}"
MINE = "stages.warm.data.families.mine={family: file, path: mine.csv, share: 0.8}"
# The recipe of the first bundled model, before a last stage that shares little with it.
NEAR = """
data: {series: 4096, length: 1200, families: {lifelike: 1}}
model: {architecture: moirai, width: 128, layers: 5}
train: {steps: 100, context: 1024, batch_size: 128, min_context: 3, gaps: 0.1, weight_decay: 0.05}
stages:
  near:
    data:
      series: 786432
      validation_series: 2048
      length: 608
      families:
        lifelike: 94
        ar: {weight: 1.5, d: 1, q: [1, 5]}
        arma: 1.5
        trend_seasons: 1
        regimes: 1
        counts: 1
    model: {architecture: patch_moirai, patch: 32, history: 512, horizon: 64, head: quantile,
            covariates: regression, rotary_base: 100, output_scale: 0.3}
    train: {steps: 8000, context: 512, learning_rate: 4e-3, warmup: 0.0125}
"""


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shops([90]).write_parquet("shops.parquet")
    shops([90]).select("b").write_csv("mine.csv")


def smoke(*overrides):
    return load_config("smoke", ["generalization.sizes=[]", *overrides])


def keys(config):
    return {stage.name: stage.key for stage in build_stages(config)}


def saved(folder, rows=NO_ROWS, **settings):
    network = random_network(**as_tree(smoke().model) | settings)
    save_model(Location.of(folder), StoredModel(network, 16, rows))
    return f"train.start={folder}"


def test_a_recipe_keeps_its_released_keys_as_a_first_stage(tmp_path, monkeypatch):
    (file := tmp_path / "staged.yaml").write_text(NEAR)
    config = load_config(str(file))
    with pytest.raises(InputError, match=r"pretrain-near, which has model\.architecture=patch_m"):
        keys(config)
    monkeypatch.setattr(type(config.model), "can_start_from", lambda self, other: True)
    found = keys(config)
    names = "generate-train-near", "generate-validation-near", "pretrain-near"
    wanted = ["58ea4c958c44696f", "fde1973a50943943", "1e02f2b64bc661f3"]
    assert [found[name] for name in names] == wanted
    file.write_text(to_yaml(config))
    assert keys(load_config(str(file))) == found


def test_every_other_preset_keeps_the_keys_of_its_series_and_trainings():
    def costly(preset):
        stages = build_stages(load_config(preset))
        return digest(sorted({one.key for one in stages if one.kind in ("generate", "pretrain")}))

    released = {
        "attn_l_reg": "528096517c3fd9fa",
        "gpu": "0cd398cee915bee1",
        "laptop": "3af93f27cb696ea7",
        "long_horizon": "9e2cc7a688ed4ffc",
        "mixture": "1d61ff311f11de29",
        "paper": "57ec0ece753ef764",
        "smoke": "00179aa90230aac4",
        "streaming": "09884063c2d034eb",
        "stvnn": "6b55cbfe71f6db15",
        "theory": "924822cf9beac515",
        "unn": "f993eea3588e09aa",
    }
    assert {preset: costly(preset) for preset in released} == released


def test_a_later_stage_does_not_rerun_an_earlier_one():
    before = keys(smoke(WARM))
    changed = keys(smoke(WARM, "stages.main.train.learning_rate=1e-4"))
    added = keys(smoke(WARM, "stages.former={}", "stages.main.train.steps=3"))
    assert before["pretrain-warm"] == changed["pretrain-warm"] == added["pretrain-warm"]
    assert added["pretrain-former"] == before["pretrain-main"] != changed["pretrain-main"]
    earlier = keys(smoke(WARM, "stages.warm.train.steps=11"))
    assert earlier["pretrain-main"] != before["pretrain-main"]


def test_only_a_stage_that_would_repeat_an_earlier_ones_series_draws_others():
    plain = keys(smoke())["generate-train"]
    assert keys(smoke(WARM))["generate-train"] == plain
    again = keys(smoke("stages={a: {}, b: {}}"))
    drawn = [again[f"generate-train{name}"] for name in ("-a", "-b", "")]
    assert (drawn[0], len(set(drawn))) == (plain, 3)


def test_the_totals_and_the_lineage_count_every_stage():
    def total(*overrides):
        return totals(plan_pipeline(smoke(*overrides), Location.of("lake"), Selection()))

    one, two = total(), total("stages.a={}")
    assert (two["trainings"], two["flops"]) == (2, 2 * one["flops"])
    scored = next(one for one in build_stages(smoke(WARM, MINE)) if one.name == "evaluate-real")
    assert _lineage(scored) == (
        "The model has seen synthetic series (ar, arma), and real series from the first 80% of "
        "mine.csv."
    )
    assert "the model it started from" in _lineage(main_training(smoke(WARM, saved("m"))))


def test_arms_share_a_training_that_is_the_last_stage_of_one_alone():
    study = "studies.s.models={staged: {stages.a: {}}, plain: {}}"
    assert [name for name in keys(smoke(study)) if name.startswith("pretrain")] == [
        "pretrain-a",
        "pretrain-main",
    ]


def test_a_start_counts_by_its_content_and_is_the_first_stages():
    before = keys(smoke(saved("m")))
    shutil.copytree("m", "copy")
    assert keys(smoke("train.start=copy")) == before
    assert keys(smoke(saved("m", TrainedRows.of([shops()["b"].to_numpy()])))) != before
    first, last = main_training(smoke(WARM, "train.start=m")).chain
    assert (first.inputs["start"].name, last.inputs["start"]) == ("model-start", first)


def test_a_start_that_cannot_be_used_is_refused_before_any_work(tmp_path):
    shutil.copytree(saved("m", width=32, layers=1).partition("=")[2], "torn")
    (tmp_path / "torn" / CONFIG).write_text("{")
    refusals = {
        "train.start=m": r"model.width=32 \(not 16\), model.layers=1 \(not 2\)\. Make",
        "train.start=chronos_2": "train.start: chronos_2 is a peer",
        "train.start=nowhere": "train.start: nowhere is not a model",
        "train.start=torn": "Cannot start from torn",
        "train.start=models:/a@b": "train.start: models:/a@b: there is no MLflow store",
        "generalization={sizes: [4], train.start: m}": "only the main training takes a start",
    }
    for override, message in refusals.items():
        with pytest.raises(InputError, match=message):
            plan_pipeline(smoke(override), Location.of("lake"), Selection())
    assert not (tmp_path / "lake").exists()


def test_rows_that_an_earlier_stage_or_the_start_has_learned_are_not_validated_on(tmp_path):
    tasks = tasks_file(tmp_path, {"target": "b", "num_windows": 3})

    def windows(*overrides):
        (piece,) = main_training(smoke(f"train.tasks={tasks}", *overrides))._judge.pieces
        return piece.windows

    seen = TrainedRows.of([shops([90])["b"].to_numpy()[:63]])
    mine = MINE.replace("0.8", "0.7")
    assert [windows(WARM), windows(WARM, mine), windows(WARM, saved("m", seen))] == [3, 2, 2]


def test_a_night_that_goes_on_from_a_champion_runs_the_last_stage_alone():
    def trainings(champion):
        series = PinnedSeries("first", Location.of("suite"), FileRecord.of("shard", b""))
        stages = night_stages(smoke(WARM, saved("m")), champion, champion, series)
        return [one.name for one in stages if one.kind in ("model", "pretrain")]

    assert trainings(KeptModel()) == ["model-start", "pretrain-warm", "pretrain-main"]
    assert trainings(KeptModel("0123", Location.of("m"))) == ["pretrain-main"]


@pytest.mark.parametrize("model", ["m", "bundled"])
def test_a_job_carries_its_start_and_every_stages_files(model, tmp_path, monkeypatch):
    shutil.copytree(BUNDLED, "m")
    own = as_tree(stored_config(json.loads((BUNDLED / CONFIG).read_text())["model"]))
    config = smoke(f"model={json.dumps(own)}", WARM, MINE, f"train.start={model}")
    before = keys(config)
    (job := tmp_path / "job").mkdir()
    write_bundle(job, "run", "smoke", config, "lake", False, [])
    monkeypatch.chdir(job)
    shipped = json.loads((job / start.JOB).read_text())["environment"][SHIPPED_FILES]
    monkeypatch.setenv(SHIPPED_FILES, shipped)
    config = load_config("config/smoke.yaml")
    assert keys(config) == before
    assert str(main_training(config).given_start.source).startswith(str(job))
