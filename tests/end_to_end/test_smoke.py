"""The smoke preset on real Ray and MLflow. The tests share one lake, and go in order."""

import json
import re
import shutil
import signal
import socket
import sys
import urllib.request
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tsloom as library
from end_to_end.commands import (
    Command,
    add_files_named_like_source_roots,
    curve,
    mlflow_runs,
    tsloom,
)
from end_to_end.environments import built_wheel, environment_with

ODD_COLUMN = "<b>load</b> $x$ [red]"
SMOKE = (
    *("run", "smoke", "evaluate.files=[my $data$.csv]", "train.steps=300"),
    *("data.shard_size=300", "--json"),
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my project")
    add_files_named_like_source_roots(folder)
    walk = np.random.default_rng(0).standard_normal(100).cumsum()
    pl.DataFrame({ODD_COLUMN: walk, "flat": 1.0}).write_csv(folder / "my $data$.csv")
    return folder


@pytest.fixture(scope="module")
def first(folder, tmp_path_factory):
    """From a wheel, as users install it. The later commands are the checkout's."""
    scratch = tmp_path_factory.mktemp("wheel")
    program = environment_with(built_wheel(scratch), scratch) / "bin/tsloom"
    return tsloom(folder, *SMOKE, program=program, watch_ports=True)


def weights(command):
    return Path(command.json["model"], "model.safetensors").read_bytes()


def test_every_stage_runs_and_publishes(first, folder):
    assert Path(first.json["report"]).is_relative_to(folder)
    assert {stage["status"] for stage in first.stages.values()} == {"ran"}
    for stage in first.stages.values():
        assert json.loads(Path(stage["path"], "manifest.json").read_text())["key"] == stage["key"]
    shards = pl.read_parquet(f"{first.stages['generate-train']['path']}/*.parquet")
    assert shards["index"].to_list() == list(range(1024))
    certified = pl.read_parquet(f"{first.stages['generate-n256']['path']}/*.parquet")
    assert certified["contraction"].max() < 1
    forecast = library.load(first.json["model"]).predict(np.arange(20.0).reshape(1, 2, 10))
    assert forecast.quantiles.shape == (1, 1, 9)


def test_the_run_is_private_quiet_and_tidy(first):
    assert first.calls_out == ""
    assert first.listening
    assert first.listening <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    assert "raylet" in first.children.values()
    assert first.survivors == []
    for line in first.stderr.splitlines():
        assert line.startswith(("done ", "  ... ", "Warning: my $data$.csv: Series 'flat'")), line


def test_results_cover_every_experiment_with_intervals(first):
    results = pl.read_parquet(first.json["results"])
    mse = results.filter(metric="mse")
    assert mse.select(pl.col("value").is_between("low", "high").all(ignore_nulls=False)).item()
    rivals = {"moirai", "mean", "persistence", "least_squares", "gradient_descent_50"}
    for experiment in ("context", "unseen", "generalization", "real"):
        expected = rivals if experiment == "real" else rivals | {"bayes"}
        assert set(mse.filter(experiment=experiment)["model"]) >= expected
    unseen = mse.filter(experiment="unseen").select("group", "d", "q").drop_nulls()
    assert set(unseen.rows()) == {("unseen_d", 4, 3), ("unseen_q", 1, 5), ("unseen_both", 4, 5)}
    assert results.filter(metric="train_mse")["n"].to_list() == [16, 256]
    assert set(mse.filter(dataset="my $data$")["column"]) == {None, ODD_COLUMN}
    skill = results.filter(pl.col("d").is_null(), experiment="context", context=32, metric="skill")
    assert skill.filter(model="moirai")["low"].item() > 0


def test_the_report_is_self_contained_and_escapes_names(first):
    page = Path(first.json["report"]).read_text()
    assert page.count("data:image/png;base64,") == 6
    assert all(
        link.startswith(("#", "data:")) for link in re.findall(r'(?:src|href)="(.*?)"', page)
    )
    assert "&lt;b&gt;load" in page
    assert "<b>load" not in page


def test_mlflow_mirrors_the_lake(first):
    client, parent, children = mlflow_runs(first.json)
    assert set(children) == set(first.stages)
    assert {run.info.status for run in (parent, *children.values())} == {"FINISHED"}
    assert parent.data.params["train.steps"] == "300"
    assert parent.data.metrics["skill/seen"] == first.json["headlines"][0]["value"]

    training = children["pretrain-main"]
    assert training.data.tags["tsloom.input.data"] == first.stages["generate-train"]["key"]
    used = {entry.dataset.name: entry.dataset.digest for entry in training.inputs.dataset_inputs}
    assert used["generate-train"] == first.stages["generate-train"]["key"]
    assert training.data.tags["tsloom.code.tsloom"] == library.__version__
    for key in ("train_loss", "tokens_per_second"):
        assert [step for step, _ in curve(client, training, key)] == list(range(5, 301, 5))
    stored = client.download_artifacts(training.info.run_id, "model/model.safetensors")
    assert Path(stored).read_bytes() == weights(first)
    assert all(training.data.metrics[f"system/worker_{rank}_cpu_percent"] > 0 for rank in (0, 1))

    against_n = children["evaluate-generalization"]
    rows = pl.read_parquet(first.json["results"]).filter(
        experiment="generalization", model="moirai", metric="excess_mse"
    )
    assert curve(client, against_n, "excess_mse/moirai") == rows.select("n", "value").rows()
    assert "chart.png" in {file.path for file in client.list_artifacts(against_n.info.run_id)}


def test_a_second_run_does_no_work_and_does_not_even_import_ray(first, folder):
    second = tsloom(folder, *SMOKE, PYTHONPROFILEIMPORTTIME="1")
    assert {stage["status"] for stage in second.stages.values()} == {"cached"}
    assert not re.search(r"\| +(ray|torch)$", second.stderr, re.MULTILINE)
    for name in ("model", "results", "report", "mlflow"):
        assert second.json[name] == first.json[name]
    assert len(mlflow_runs(second.json)[2]) == len(first.stages)


def test_a_report_is_made_without_torch(tmp_path):
    code = "import sys, tsloom.suites as s; [*map(s.view_of, s.SUITES)]"
    code += "; print('torch' in sys.modules)"
    assert tsloom(tmp_path, "-c", code, program=sys.executable).stdout == "False\n"


def test_the_summary_ends_with_the_numbers_and_where_to_look(cli, first, folder):
    text = cli(folder, *SMOKE[:-1]).stdout
    assert f"{first.json['headlines'][0]['value']:.3f}" in text
    assert first.json["report"] in text
    assert text.rstrip().endswith("tsloom ui")


def test_the_ui_serves_the_runs_on_loopback(first, folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    ui = Command(folder, "ui", "--port", port, watch_ports=True)
    try:
        ui.wait(until=lambda: ui.stdout and ui.listening)
        assert re.fullmatch(
            rf"http://127.0.0.1:{port}/#/experiments/\d+/runs\?workflowType=machine_learning\n",
            ui.stdout,
        ), ui.stderr
        query = f"run_uuid={first.json['mlflow']['run_id']}&path=report.html"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{port}/get-artifact?{query}") as page:
            assert page.read() == Path(first.json["report"]).read_bytes()
    finally:
        ui.process.send_signal(signal.SIGINT)
        ui.wait()
    assert (ui.listening, ui.calls_out, ui.survivors) == ({"127.0.0.1"}, "", [])


def test_a_moved_lake_keeps_its_runs_and_two_drivers_mend_it_once(first, folder, tmp_path):
    before = first.json
    shutil.copytree(folder / "data_lake", tmp_path / "moved")
    originals = set((folder / "data_lake").rglob("*"))
    shutil.rmtree(tmp_path / "moved" / "report")
    drivers = [Command(folder, *SMOKE, "--lake", tmp_path / "moved") for _ in range(2)]
    statuses = [driver.wait().stages["report"]["status"] for driver in drivers]
    assert sorted(statuses) == ["cached", "ran"]
    (run_id,) = {driver.json["mlflow"]["run_id"] for driver in drivers}
    assert run_id != before["mlflow"]["run_id"]  # whose artifacts are in the original
    _, parent, children = mlflow_runs(drivers[0].json)
    assert {run.info.status for run in (parent, *children.values())} == {"FINISHED"}
    assert parent.info.artifact_uri.startswith((tmp_path / "moved").as_uri())
    assert set((folder / "data_lake").rglob("*")) == originals


def test_mistakes_exit_2_before_any_work(tmp_path):
    for arguments, message in [
        (["run", "smoek"], "Did you mean smoke?"),
        (
            ["run", "smoke", "train.workers=999", "train.batch_size=999"],
            "train.workers=999 is more",
        ),
        (["run", "smoke", "--address", "127.0.0.1:1"], "--address 127.0.0.1:1"),
        (["ui"], "There are no runs"),
    ]:
        refused = tsloom(tmp_path, *arguments)
        assert (refused.code, refused.stdout, refused.survivors) == (2, "", [])
        assert message in refused.stderr
        assert len(refused.stderr.splitlines()) <= 2
        assert list(tmp_path.glob("data_lake/[a-z]*")) == []
