"""A lake of release 0.1.0 opens whole, keeps its models, and its nights go on.

The code of commit 959c2fd wrote it, with these commands in the folder `released`:

    tsloom run toy.yaml 'evaluate.experiments=[context,unseen]' 'evaluate.unseen=[[3,1]]'
    tsloom run toy.yaml 'sweep.model.layers=[1,2]'
    tsloom nightly toy.yaml --date 2027-01-01
    tsloom nightly toy.yaml --date 2027-01-02

To keep it small, matplotlib was made to draw at 12 dpi, and the archive leaves out the lock files
and the copy of the library in each registered model. Its MLflow store records the place that it was
made in, so to most tests it is also a lake that has moved. Never regenerate it.
"""

import datetime
import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import tsloom
from tsloom.lake.dataset import Dataset
from tsloom.lake.storage import Location
from tsloom.suites.promotion.scores import scaled_losses
from tsloom_pipeline.config.presets import load_config
from tsloom_pipeline.engine.ledger import Ledger
from tsloom_pipeline.model_sources import open_model
from tsloom_pipeline.nightly import night as nights

RELEASED = Path(__file__).with_name("released")
RUN = ("toy.yaml", "evaluate.experiments=[context,unseen]", "evaluate.unseen=[[3,1]]")
STUDY = ("toy.yaml", "sweep.model.layers=[1,2]")
CHAMPION = "models:/tsloom@champion"
RUN_QUANTILES, CHAMPION_QUANTILES = (
    [-0.884424, -0.256259, 0.371906],
    [-0.900442, -0.362538, 0.175365],
)


@pytest.fixture
def folder(tmp_path):
    with tarfile.open(RELEASED / "lake.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    shutil.copy(RELEASED / "toy.yaml", tmp_path)
    return tmp_path


def quantiles(model):
    values = np.sin(np.arange(16.0).reshape(1, 2, 8) ** 2)
    return pytest.approx(model.predict(values).quantiles[0, 0, [0, 4, 8]], abs=1e-5)


def client_of(database):
    from mlflow import MlflowClient

    return MlflowClient(f"sqlite:///{database}")


def assert_kept(found, released):
    """A run's main training also gains its model's scores."""
    assert found.keys() == released.keys()
    for (identity, stage), metrics in released.items():
        own = found[identity, stage]
        is_main = (stage or "").startswith("pretrain-main")
        assert metrics.items() <= own.items() if is_main else metrics == own


def figures(database):
    """Each run's latest metrics, by its parent's identity and its own stage."""
    client = client_of(database)
    runs = client.search_runs([client.get_experiment_by_name("tsloom").experiment_id])
    tags = {run.info.run_id: run.data.tags for run in runs}
    found = {}
    for run in runs:
        parent = tags[run.data.tags.get("mlflow.parentRunId", run.info.run_id)]
        found[parent["tsloom.identity"], run.data.tags.get("tsloom.stage")] = run.data.metrics
    assert (len(found), {run.info.status for run in runs}) == (len(runs), {"FINISHED"})
    return found


def test_every_file_is_sound_and_none_is_garbage(cli, folder):
    verified = cli(folder, "lake", "verify", "--json").json
    assert (verified["ok"], verified["damage"], verified["files"] > 50) == (True, [], True)
    stages = cli(folder, "lake", "ls", "--json").json["stages"]
    assert len(stages) == len(list(folder.glob("data_lake/*/*/0001/manifest.json"))) == 22
    assert {stage["state"] for stage in stages} == {"current"}
    assert "champion of tsloom" in {stage["needed_by"] for stage in stages}
    assert cli(folder, "lake", "gc", "--json").json["garbage"] == []


@pytest.mark.parametrize(("arguments", "trainings"), [(RUN, 1), (STUDY, 2)])
def test_its_series_and_models_are_not_made_again(cli, folder, arguments, trainings):
    stages = cli(folder, "plan", *arguments, "--json").json["stages"]
    costly = [stage for stage in stages if stage["kind"] in ("generate", "pretrain")]
    assert [stage["action"] for stage in costly] == ["cached"] * (2 + trainings)
    assert quantiles(tsloom.load(Path(costly[2]["path"], "model"))) == RUN_QUANTILES


@pytest.mark.parametrize("database", ["fresh.db", "data_lake/mlflow/mlflow.db"])
def test_sync_gives_a_store_all_that_the_release_logged(cli, folder, database):
    lake, uri = folder / "data_lake", f"sqlite:///{folder / database}"
    released = figures(lake / "mlflow/mlflow.db")
    assert quantiles(open_model(CHAMPION, str(lake))) == CHAMPION_QUANTILES
    synced = cli(folder, "sync", f"mlflow.tracking_uri={uri}", "--json").json["runs"]
    assert [run["status"] for run in synced] == ["synced"] * 5  # four runs, and the registry
    assert_kept(figures(folder / database), released)

    # As MLflow itself finds it.
    client = client_of(folder / database)
    version = client.get_model_version_by_alias("tsloom", "champion")
    package = client.download_artifacts(version.run_id, version.source.rpartition("/")[2], folder)
    assert quantiles(tsloom.load(Path(package, "data/model"))) == CHAMPION_QUANTILES


def test_a_store_that_has_not_moved_keeps_its_runs_and_versions(cli, folder):
    store = folder / "data_lake/mlflow"
    with closing(sqlite3.connect(store / "mlflow.db")) as database, database:  # as if made here
        here = [(store / "artifacts").as_uri()]
        database.execute("UPDATE experiments SET artifact_location = ?", here)
        database.execute(
            "UPDATE runs SET artifact_uri = ? || '/' || run_uuid || '/artifacts'", here
        )
    client, released = client_of(store / "mlflow.db"), figures(store / "mlflow.db")
    experiments = len(client.search_experiments())
    synced = cli(folder, "sync")
    assert (synced.code, synced.stderr, len(client.search_experiments())) == (0, "", experiments)
    assert_kept(figures(store / "mlflow.db"), released)
    assert sorted(int(one.version) for one in client.search_model_versions()) == [1, 2]
    assert quantiles(open_model(CHAMPION, str(store.parent))) == CHAMPION_QUANTILES


def test_a_night_that_was_decided_is_not_run_again(folder):
    ledger, date = (
        Ledger.open(Location.of(folder / "data_lake"), "tsloom"),
        datetime.date(2027, 1, 2),
    )
    config = nights.night_config(load_config(str(folder / "toy.yaml")), date)
    assert nights._tonight(ledger, config, date) is ledger.nights[1]


@pytest.mark.operations
def test_the_next_night_starts_from_its_champion(cli, folder):
    night = cli(folder, "nightly", "toy.yaml", "--date=2027-01-03", "--json").json
    assert (night["started_from"], night["versus"]) == ("2027-01-01", "2027-01-01")
    ledger = Ledger.open(Location.of(folder / "data_lake"), "tsloom")
    first, _, third = ledger.nights
    assert (first.measure, first.scores["loss"]["value"]) == ("mse", pytest.approx(0.75, abs=1e-3))
    suite = Dataset(ledger.suite_folder("first"), [ledger.suites["first"]])
    again = scaled_losses(tsloom.load(ledger.model_folder(first)), suite, 0, len(suite), 1).mean()
    assert third.scores["champion_loss"]["value"] == pytest.approx(again, rel=1e-4)
    served = open_model(CHAMPION, str(folder / "data_lake"))
    assert quantiles(served) == quantiles(tsloom.load(night["champion"]["model"])).expected
    assert cli(folder, "lake", "verify").code == 0
