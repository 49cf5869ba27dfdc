"""Nights on real Ray and a real MLflow server. The tests share one lake, and go in order."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pytest

import tsloom as library
from end_to_end.commands import Command, tsloom
from end_to_end.environments import environment_with
from operations.night_faults import signalled, webhook
from operations.recovery import at, meanwhile, weights
from operations.services import NO_CALLS_HOME, titled
from suites.tasks.made_up import tasks_file
from tsloom.lake.storage import Location
from tsloom_pipeline.engine.ledger import Ledger, ledger_lock
from tsloom_pipeline.engine.locks import is_held
from tsloom_tasks.cluster.connection import kill_all

pytestmark = pytest.mark.operations

NIGHTLY = ("nightly", Path(__file__).with_name("night.yaml"), "--json")
PREDICT = """
import json, mlflow.pyfunc, numpy as np, pandas as pd
model = mlflow.pyfunc.load_model("models:/tsloom@champion")
values = np.sin(np.arange(120.0)).reshape(2, 2, 30)
frame = pd.DataFrame({"t": pd.date_range("2027", periods=30), "y": values[0, 0], "x": values[0, 1]})
tables = model.predict(values, params={"horizon": 3}), model.predict(frame)
try:
    model.predict(pd.DataFrame({"store": 1, "ds": frame["t"], "y": frame["y"]}))
except ValueError as refusal:
    print(json.dumps([*(table.to_dict("list") for table in tables), str(refusal)]))
"""


class Nights:
    def __init__(self, cli, folder, mlflow):
        from mlflow import MlflowClient

        self.cli, self.folder, self.mlflow = cli, folder, mlflow
        self.client = MlflowClient(mlflow.url)

    def run(self, *arguments):
        return self.cli(self.folder, *NIGHTLY, *arguments, MLFLOW_TRACKING_URI=self.mlflow.url)

    def tsloom(self, *arguments):
        """Without the server's address."""
        return self.cli(self.folder, *arguments)

    def count(self, pattern):
        return len(list(self.folder.glob(f"data_lake/{pattern}")))

    def models_in(self, night):
        """The copies of its weights among the server's artifacts."""
        stored = self.mlflow.folder.rglob("model.safetensors")
        return sum(file.read_bytes() == night for file in stored)

    @property
    def is_locked(self):
        return is_held(ledger_lock(Location.of(self.folder / "data_lake"), "tsloom"))

    @property
    def champion(self):
        return int(self.client.get_model_version_by_alias("tsloom", "champion").version)

    @property
    def versions(self):
        return sorted(int(v.version) for v in self.client.search_model_versions("name = 'tsloom'"))


@pytest.fixture(scope="module")
def nights(cli, tmp_path_factory, mlflow):
    return Nights(cli, tmp_path_factory.mktemp("nights"), mlflow)


@pytest.fixture(scope="module")
def first(nights):
    return nights.run("--date=2027-01-01", "train.steps=20")


@pytest.fixture(scope="module")
def second(nights, first):
    """As a process of its own, after an attempt that was stopped, and overlapping with itself."""
    checkpoints = "pretrain/*/*/checkpoints/*/checkpoint.json"
    known, workers = nights.count(checkpoints), []

    def is_held_midway():
        """Or so short a training could end before it hears of the stop."""
        if nights.count(checkpoints) > known + 1:
            workers.extend(titled(psutil.Process(), "ray::_train"))
            for worker in workers:
                worker.suspend()
        return bool(workers)

    with webhook() as (hook, posts), signalled(is_held_midway):
        stopped = nights.run("--date=2027-01-02", hook)
    kill_all(workers)  # as the end of its own Ray would
    assert (stopped.code, len(posts), nights.is_locked) == (143, 1, False)
    variables = {"MLFLOW_TRACKING_URI": nights.mlflow.url}
    real = Command(nights.folder, *NIGHTLY, "--date=2027-01-02", **variables)
    at(real, lambda: nights.is_locked)
    twin = nights.run("--date=2027-01-02")
    assert "Waiting for another night" in twin.stderr
    return [real.wait(), twin]


@pytest.fixture(scope="module")
def worse(nights, second):
    """On another prior too, which must not change the suite."""
    changes = ("nightly.start=scratch", "train.steps=20", "data.prior=paper")
    return nights.run("--date=2027-01-03", *changes)


def decision(command):
    return tuple(command.json[key] for key in ("registered_model", "version", "promoted", "versus"))


def test_the_first_night_becomes_the_champion(nights, first):
    assert decision(first) == ("tsloom", 1, True, None)
    assert nights.champion == 1
    assert first.calls_out == ""


def test_a_better_night_trains_on_from_it_and_takes_over_once(nights, first, second):
    assert {decision(twin) for twin in second} == {("tsloom", 2, True, "2027-01-01")}
    assert sorted(twin.stages["report"]["status"] for twin in second) == ["cached", "ran"]
    assert (nights.champion, nights.versions) == (2, [1, 2])
    night = second[0]
    assert night.json["scores"]["ratio"]["high"] < 1
    assert night.json["scores"]["champion_loss"] == first.json["scores"]["loss"]
    assert (night.calls_out, "Warning" in night.stderr) == ("", False)
    assert night.json["started_from"] == "2027-01-01"
    assert night.stages["pretrain-main"]["resumed_from_step"] >= 40
    assert night.stages["generate-train"]["key"] != first.stages["generate-train"]["key"]


def test_a_worse_night_is_registered_and_not_promoted(nights, second, worse):
    assert decision(worse) == ("tsloom", 3, False, "2027-01-02")
    assert worse.json["scores"]["ratio"]["low"] > 1
    assert worse.json["scores"]["champion_loss"] == second[0].json["scores"]["loss"]
    assert (nights.champion, nights.versions) == (2, [1, 2, 3])
    logged = nights.client.list_artifacts(worse.json["mlflow"]["run_id"])
    assert "trend.png" in {file.path for file in logged}
    assert Path(worse.json["trend"]).read_bytes().startswith(b"\x89PNG")


def test_repeating_an_earlier_night_changes_nothing(nights, first, worse):
    again = nights.run("--date=2027-01-01", "train.steps=20")
    assert {stage["status"] for stage in again.stages.values()} == {"cached"}
    assert decision(again) == decision(first)
    assert (nights.champion, nights.versions) == (2, [1, 2, 3])


def test_the_champion_predicts_in_a_fresh_process_without_tsloom(nights, second, worse, tmp_path):
    python = environment_with(None, tmp_path) / "bin/python"
    variables = NO_CALLS_HOME | {"MLFLOW_TRACKING_URI": nights.mlflow.url}
    many, one, refusal = tsloom(tmp_path, "-c", PREDICT, program=python, **variables).json
    expected = library.load(second[0].json["model"]).predict(
        np.sin(np.arange(120.0)).reshape(2, 2, 30), horizon=3
    )
    assert (many["series"], many["step"]) == ([0, 0, 0, 1, 1, 1], [1, 2, 3, 1, 2, 3])
    assert many["mean"] == pytest.approx(expected.mean.ravel(), abs=1e-5)
    assert many["q90"] == pytest.approx(expected.quantiles[..., -1].ravel(), abs=1e-5)
    assert one["mean"] == pytest.approx(expected.mean[0, :1], abs=1e-5)
    assert "'store' is an id column" in refusal


def test_a_rollback_holds_and_a_choice_made_in_mlflow_is_followed(nights, worse):
    assert nights.run("--rollback").json["champion"]["night"] == "2027-01-01"
    assert decision(nights.run("--date=2027-01-02"))[1] == 2
    assert nights.champion == 1
    refused = nights.run("--rollback")
    assert (refused.code, "--to takes: 2027-01-01 (version 1)" in refused.stderr) == (2, True)
    assert nights.run("--rollback", "--to=3").json["champion"]["night"] == "2027-01-03"
    nights.client.set_registered_model_alias("tsloom", "champion", "2")
    assert nights.run("--date=2027-01-02").json["champion"]["version"] == nights.champion == 2


def test_a_failed_night_calls_the_webhook_and_keeps_the_champion(nights, worse):
    with webhook() as (hook, posts):
        assert nights.run("--date=2027-01-02", hook).code == 0
        failed = nights.run("--date=2027-01-04", "train.learning_rate=1e30", hook)
        mistaken = nights.run("--date=2027-01-04", "train.stepz=1", hook)
    assert (failed.code, mistaken.code, len(posts)) == (1, 2, 2)
    assert (posts[0]["date"], "non-finite" in posts[0]["text"]) == ("2027-01-04", True)
    assert ("very-secret-path" in failed.stderr, nights.is_locked) == (False, False)
    assert (nights.champion, nights.versions) == (2, [1, 2, 3])


def test_old_nights_expire_but_never_the_champion(nights, first, second, worse):
    champion, oldest = weights(second[0]), weights(first)
    assert nights.models_in(oldest) == 3
    nights.client.set_registered_model_alias("tsloom", "mine", "1")
    last = nights.run(
        "--date=2027-01-05", "nightly.keep=1", "train.steps=1", "train.learning_rate=0.3"
    )
    assert decision(last)[1:3] == (4, False)
    assert (nights.champion, nights.versions) == (2, [1, 2, 3, 4])  # 3 was champion before it
    assert nights.models_in(oldest) == 1  # for the alias
    nights.client.delete_registered_model_alias("tsloom", "mine")
    assert (nights.tsloom("sync").code, nights.versions) == (0, [2, 3, 4])
    assert (nights.models_in(oldest), nights.models_in(champion)) == (0, 3)
    assert not any(Path(stage["path"]).exists() for stage in first.stages.values())
    assert nights.run("--date=2027-01-01", "train.steps=20").json["stages"] == []

    removed = nights.tsloom("lake", "gc", "--older-than=0", "--delete", "--json")
    assert removed.json["garbage"] == []
    assert weights(second[0]) == champion
    assert nights.tsloom("lake", "verify").code == 0

    fresh = f"sqlite:///{nights.folder}/fresh.db"
    assert nights.tsloom("sync", f"mlflow.tracking_uri={fresh}").code == 0
    version = type(nights.client)(fresh).get_model_version_by_alias("tsloom", "champion")
    assert version.tags["tsloom.night"] == "2027-01-02"


def test_a_rollback_goes_to_the_store_that_the_nights_use(nights, worse):
    copy = f"mlflow.tracking_uri=sqlite:///{nights.folder}/fresh.db"
    refused = nights.tsloom("nightly", "--rollback", copy)
    assert (refused.code, f"registered in {nights.mlflow.url}" in refused.stderr) == (2, True)
    assert nights.tsloom("nightly", "--rollback", "--to=4").code == 0
    assert nights.tsloom("sync", copy).code == 0  # whose stale alias is not followed
    assert nights.tsloom("sync").code == 0
    assert nights.champion == 4


def test_an_alias_moved_during_a_night_stands(nights, worse):
    known = nights.count("pretrain/*")
    with meanwhile(
        lambda: nights.count("pretrain/*") > known,
        lambda: nights.client.set_registered_model_alias("tsloom", "champion", "3"),
    ):
        night = nights.run("--date=2027-01-06", "nightly.start=scratch")
    assert night.json["scores"]["ratio"]["high"] < 1
    assert (night.json["promoted"], nights.champion) == (False, 3)


def test_another_lake_cannot_take_the_name(nights, first):
    refused = nights.run("--lake=other")
    assert (refused.code, "Give nightly.model another name" in refused.stderr) == (2, True)
    assert f"another lake, at {nights.folder / 'data_lake'}," in refused.stderr


def test_nor_can_a_copy_by_a_night_or_by_sync(nights, first):
    shutil.copytree(nights.folder / "data_lake", nights.folder / "copy")
    served = nights.champion, nights.versions
    refused = nights.run("--lake=copy", "--date=2027-01-07")
    assert (refused.code, "is a copy of that" in refused.stderr) == (2, True)
    ledger = Ledger.open(Location.of(nights.folder / "copy"), "tsloom")
    ledger.crown(ledger.night("2027-01-02"))
    ledger.save()
    for record in nights.folder.glob("copy/.runs/records/*"):  # one run is enough to replay
        if record.stem != ledger.champion.run:
            record.unlink()
    synced = nights.tsloom("sync", "--lake=copy")
    assert (synced.code, "is a copy of that" in synced.stdout) == (1, True)
    assert (nights.champion, nights.versions) == served


def test_a_night_that_is_worse_on_the_users_own_data_is_not_promoted(cli, tmp_path):
    """The second night's prior has no lasting level, and the user's walks do."""
    walks = np.random.default_rng(0).normal(size=(400, 2)).cumsum(axis=0)
    pl.DataFrame(walks, ["a", "b"]).write_csv(tmp_path / "walks.csv")
    task = {"dataset_path": "walks.csv", "horizon": 1, "num_windows": 10}
    own = f"evaluate.tasks={tasks_file(tmp_path, task)}"
    lasting = "data.families=[gaussian_process, trend_seasons]", "evaluate.cells=[[1,1]]"
    first = cli(tmp_path, *NIGHTLY, own, *lasting, "--date=2027-01-01")
    assert "it has 10 separate windows, and needs about 40" in first.stderr
    both = own, "evaluate.files=walks.csv", "nightly.suite=second", "data.prior=paper"
    second = cli(tmp_path, *NIGHTLY, *both, "--date=2027-01-02")
    scores = second.json["scores"]
    assert scores["synthetic_ratio"]["high"] < 1 < scores["real_ratio"]["low"]
    assert (second.json["promoted"], "nightly.margin" in second.json["objection"]) == (False, True)
