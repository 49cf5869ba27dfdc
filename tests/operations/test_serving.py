"""A run's model in MLflow: its links, and `mlflow models serve` over HTTP."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests
import yaml

import tsloom
from end_to_end.commands import Command, curve, mlflow_runs
from operations.recovery import at
from operations.services import NO_CALLS_HOME, end, free_port
from tsloom.scoring.words import figure_text
from tsloom_pipeline.model_sources import open_model

pytestmark = pytest.mark.operations

RUN = ("run", "smoke", "train.workers=1", "train.steps=10", "evaluate.tasks=builtin", "--json")
RUN += ("generalization.sizes=[]", "evaluate.experiments=[context, tasks]")
DAYS = list(pd.date_range("2027-01-01", periods=20).strftime("%Y-%m-%d"))
LONG = pd.DataFrame({"id": np.repeat(["007", "7"], 20), "date": DAYS * 2, "y": np.sin(range(40))})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("served")


@pytest.fixture(scope="module")
def summary(cli, folder):
    return cli(folder, *RUN).json


def logged(summary):
    client, parent, children = mlflow_runs(summary)
    (model,) = client.search_logged_models([parent.info.experiment_id])
    assert summary["mlflow"]["model_uri"] == f"models:/{model.model_id}"
    return model, client, parent, children


def test_the_model_leads_to_its_run_its_data_and_its_scores(cli, folder, summary):
    assert cli(folder, *RUN).json["mlflow"] == summary["mlflow"]
    assert cli(folder, "sync").code == 0
    model, client, parent, children = logged(summary)
    training = children["pretrain-main"]
    assert model.source_run_id == training.info.run_id
    scores = {one.key: one for one in model.metrics}
    assert {line["key"]: line["value"] for line in summary["headlines"]}.items() <= {
        key: one.value for key, one in scores.items()
    }.items()
    assert scores["train_loss"].dataset_name == "generate-train"
    assert [step for step, _ in curve(client, training, "train_loss")] == [5, 10]
    tasks = [key for key in parent.data.metrics if key.startswith("scaled_quantile_loss/")]
    assert len(tasks) == 9
    assert "generate-train" in {one.dataset.name for one in parent.inputs.dataset_inputs}
    (task,) = children["evaluate-tasks/" + tasks[0].split("/")[1]].inputs.dataset_inputs
    assert task.dataset.name == tasks[0].split("/")[1]
    assert training.data.metrics["system/worker_0_memory_megabytes"] > 50
    opened = open_model(summary["mlflow"]["model_uri"], str(folder / "data_lake"))
    pd.testing.assert_frame_equal(
        *(tsloom.forecast(LONG, 2, model=one) for one in (opened, summary["model"]))
    )


def test_the_folder_has_a_card_for_the_hub(summary):
    from huggingface_hub import ModelCard

    card = ModelCard.load(Path(summary["model"], "README.md"))
    assert card.data.pipeline_tag == "time-series-forecasting"
    skill = next(line for line in summary["headlines"] if line["key"] == "skill/seen")
    for text in (
        "| train.steps | 10 |",
        "| 1,024 | 33 | ar 1 |",
        figure_text(skill["value"]),
        "Limits",
    ):
        assert text in card.text
    assert str(Path(summary["model"]).parents[3]) not in card.text


def test_the_server_gives_forecasts_numbers_and_names_a_mistake(folder, summary):
    package = Path(logged(summary)[0].artifact_location.removeprefix("file://"))
    about = yaml.safe_load((package / "MLmodel").read_text())
    assert "quantiles" in about["signature"]["params"]
    assert all("==" in line for line in (package / "requirements.txt").read_text().split())
    port, programs = free_port(), Path(sys.executable).parent
    server = Command(
        folder,
        *("models", "serve", "-m", summary["mlflow"]["model_uri"], "--env-manager", "local"),
        *("--host", "127.0.0.1", "--port", port),
        program=programs / "mlflow",
        MLFLOW_TRACKING_URI=summary["mlflow"]["tracking_uri"],
        PATH=f"{programs}:/usr/bin:/bin",
        **NO_CALLS_HOME,
    )

    def post(body):
        return requests.post(f"http://127.0.0.1:{port}/invocations", json=body, timeout=60)

    try:
        at(server, lambda: "Uvicorn running" in server.stderr)
        assert post(json.loads((package / "serving_input_example.json").read_text())).ok
        wanted = tsloom.forecast(LONG, 3, quantiles=[0.05, 0.95], model=summary["model"])
        for key, data in (
            ("dataframe_records", LONG.to_dict("records")),
            ("inputs", LONG.to_dict("list")),
        ):
            answer = post({key: data, "params": {"horizon": 3, "quantiles": [0.05, 0.95]}})
            found = pd.DataFrame(answer.json()["predictions"])
            assert list(found["time"].str[:10]) == list(wanted["time"].astype(str))
            assert list(found["id"]) == list(wanted["id"])
            np.testing.assert_allclose(
                found[["mean", "q5", "q95"]], wanted[["mean", "q5", "q95"]], atol=1e-6
            )
        assert list(post({"inputs": [[1, 2, 3]]}).json()["predictions"][0])[:2] == [
            "series",
            "step",
        ]
        mistakes = {
            "horizon": {"horizon": 0},
            "quantiles": {"quantiles": [2.0]},
            "'z'": {"target": ["z"]},
        }
        for cause, params in mistakes.items():
            answer = post({"dataframe_records": LONG.to_dict("records"), "params": params})
            assert answer.status_code == 400
            assert cause in answer.json()["message"]
            assert "2027-01-05" not in answer.text
    finally:
        end(server)
    assert server.calls_out == ""
