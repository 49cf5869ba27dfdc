"""Files that earlier releases stored must keep opening. Never regenerate them: add a folder."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import tsloom
from tsloom.lake.damage import known_damage
from tsloom.lake.dataset import Dataset
from tsloom.lake.layout import Published
from tsloom.lake.manifest import Manifest
from tsloom.lake.storage import Location
from tsloom.lake.tables import stored_table
from tsloom.models.config import ModelConfig
from tsloom.scoring.losses import read_losses
from tsloom.scoring.over_seeds import compare
from tsloom.scoring.results import SCHEMA, read_results
from tsloom.training.checkpoint_records import CheckpointRecord
from tsloom.training.config import Recipe
from tsloom.training.loop import train
from tsloom.training.progress import Progress
from tsloom_pipeline.config.presets import config_from_yaml
from tsloom_pipeline.engine.ledger import Ledger
from tsloom_pipeline.engine.records import run_records
from tsloom_pipeline.nightly.holdings import checked_model

V1 = Path(__file__).with_name("v1")
V2 = V1.with_name("v2")  # results 2, losses 1, and a model with optional settings
V3 = V1.with_name("v3")  # nights 2, a model with checksums, and a guided model


def quantiles(folder):
    values = np.sin(np.arange(16.0).reshape(1, 2, 8) ** 2)
    return tsloom.load(folder).predict(values).quantiles[0, 0, [0, 4, 8]]


@pytest.mark.parametrize(("name", "kind"), [("data", "generate"), ("training", "pretrain")])
def test_manifests_open_and_match_their_files(name, kind):
    folder = Location.of(V1 / name)
    manifest = Manifest.read(folder)
    assert manifest.kind == kind
    assert [len(file.read(folder)) for file in manifest.files] == [f.size for f in manifest.files]


def test_shards_open():
    data = Dataset.open(V1 / "data")
    assert set(data.read(0, 12)["family"].to_pylist()) == {"ar", "arma", "counts"}
    assert sum(group.sum() for group in data.groups(0, 12)) == pytest.approx(96.25093, abs=1e-4)


def test_a_model_forecasts_as_it_did():
    expected = [-0.567938, -0.327280, -0.086622]
    np.testing.assert_allclose(quantiles(V1 / "training" / "model"), expected, atol=1e-5)


def test_a_checkpoint_resumes_to_the_same_model(tmp_path):
    checkpoint = Path("checkpoints", "step-000000003")
    shutil.copytree(V1 / "training" / checkpoint, tmp_path / checkpoint)
    data, model = Dataset.open(V1 / "data"), ModelConfig(width=8, layers=1, heads=2, history=2)
    trained = train(tmp_path, data, data, model, Recipe(steps=6, batch_size=4, context=8))
    assert trained.resumed_from_step == 3
    np.testing.assert_allclose(
        quantiles(trained.model), quantiles(V1 / "training/model"), atol=1e-4
    )
    stored = Progress.read(Location.of(V1 / "training"))
    assert trained.progress.curve("train_loss")[:3] == stored.curve("train_loss")[:3]


def test_results_open():
    results = read_results(Location.of(V1 / "results.parquet"))
    row = results.filter(dataset="sunspots", model="persistence", metric="mse").row(0, named=True)
    assert (len(results), row["value"]) == (267, pytest.approx(0.899061))
    assert results.schema == SCHEMA
    assert results["study"].null_count() == len(results)


def test_a_studys_losses_open_and_give_its_stored_results():
    stored = read_results(Location.of(V2 / "results.parquet")).filter(metric="mse_ratio")
    again = compare(read_losses(Location.of(V2 / "losses.parquet"))).filter(metric="mse_ratio")
    assert len(stored) > 10
    assert again["versus"].equals(stored["versus"])
    np.testing.assert_allclose(again["value"], stored["value"])


def test_a_model_with_split_attention_forecasts_as_it_did():
    np.testing.assert_allclose(quantiles(V2 / "model"), [-0.546374, 0.044329, 0.635032], atol=1e-5)


def test_nights_and_run_records_open():
    lake = Location.of(V1 / "lake")
    ledger = Ledger.open(lake, "tsloom")
    assert [night.expired for night in ledger.nights[:4]] == [True, False, False, True]
    assert (ledger.champion.name, ledger.champion.scores["ratio"]["high"] < 1) == (
        "2027-01-02",
        True,
    )
    assert tsloom.load(checked_model(ledger, ledger.champion)).context == 32
    (record,) = run_records(lake)
    assert (record.identity, record.stages[-1].name) == (ledger.champion.run, "report")
    assert config_from_yaml(record.config).nightly.keep == 3


def test_nights_with_an_origin_and_a_model_with_checksums_open():
    ledger = Ledger.open(Location.of(V3 / "lake"), "tsloom")
    assert (ledger.origin, ledger.champion.purged) == ("/srv/night.yaml", False)
    assert tsloom.load(checked_model(ledger, ledger.champion)).context == 32


def test_a_checkpoint_record_with_a_digest_opens():
    assert CheckpointRecord.read(Location.of(V1 / "digest")).progress.step == 360


def test_a_damage_note_opens(tmp_path):
    folder = Location.of(shutil.copytree(V1 / "data", tmp_path / "data"))
    shutil.copy(V1 / "damaged.json", folder.path)
    for name in ("card.md", "certificates.png"):  # the note names the first
        (folder / name).write_bytes((folder / name).read_bytes()[::-1])
    assert list(known_damage(Published(folder, Manifest.read(folder)))) == ["card.md"]


def test_a_patch_model_forecasts_as_it_did():
    values = np.sin(np.arange(120.0).reshape(1, 2, 60)) + np.arange(60) / 30
    forecast = tsloom.load(V1 / "patches").predict(values, 4).quantiles[0, -1, [0, 4, 8]]
    np.testing.assert_allclose(forecast, [1.8658, 2.6883, 3.4401], atol=2e-3)


def test_a_stored_table_opens():
    table = stored_table(Location.of(V1 / "table" / "rows"))
    raw = table.level[:, None] + table.unit[:, None] * table.values
    np.testing.assert_allclose(raw, np.sin(np.arange(48.0).reshape(2, 24) ** 2), atol=1e-6)
    assert (table.names, table.ends, table.season) == (["a", "b"], [16, 20, 24], 3)


def test_long_horizon_models_forecast_as_they_did():
    found = [quantiles(V1 / "table" / name) for name in ("itransformer", "patchtst")]
    expected = [[-1.222623, -0.340836, 0.540952], [-0.953573, -0.073530, 0.806514]]
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_checkpoint_with_a_best_epoch_resumes_to_the_same_model(tmp_path):
    shutil.copytree(V1 / "table" / "checkpoints", tmp_path / "checkpoints")
    data, stored = Dataset.open(V1 / "table" / "rows"), V1 / "table" / "patchtst"
    recipe = Recipe(batch_size=5, context=8, optimizer="adam", epochs=2)
    trained = train(tmp_path, data, data, tsloom.load(stored).config, recipe)
    assert trained.resumed_from_step == 4
    np.testing.assert_allclose(quantiles(trained.model), quantiles(stored), atol=1e-3)


def test_a_guided_model_forecasts_as_it_did():
    time = np.arange(324.0)
    plan, lead = time % 5 == 0, np.sin(time**2)
    rows = np.stack([np.sin(time / 2) + 2 * plan + np.roll(lead, 2) + 5, plan, lead])[None]
    future = np.where(np.arange(3)[:, None] == 1, rows[..., 300:], np.nan)
    found = tsloom.load(V3 / "guided").predict(rows[..., :300], 24, future).quantiles[0, [0, 23]]
    expected = [[5.694, 5.72, 5.766], [2.848, 3.312, 3.935]]
    np.testing.assert_allclose(found[:, [0, 4, 8]], expected, atol=0.01)
