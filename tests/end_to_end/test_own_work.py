"""A researcher's own model, corpus and search, on real Ray."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

import tsloom
import tsloom_pipeline
from end_to_end.commands import Command, mlflow_runs
from support import ROOT
from tsloom.errors import TsloomError
from tsloom_pipeline import driver

pytestmark = [pytest.mark.operations, pytest.mark.usefixtures("lasting_ray")]

ALONE = ("train.workers=1", "evaluate.experiments=context", "evaluate.series=40")


def test_the_example_runs_outside_the_checkout_and_an_edit_reruns_what_it_reaches(cli, tmp_path):
    folder = shutil.copytree(ROOT / "examples" / "own_model", tmp_path / "mine")
    command = (
        "run",
        "run.yaml",
        "train.steps=20",
        "data.series=512",
        "evaluate.series=40",
        "--json",
    )
    first = cli(folder, *command)
    assert first.code == 0, first.stderr
    summary = json.loads(first.stdout)
    rows = pl.read_parquet(summary["results"]).filter(experiment="spikes", metric="mse_ratio")
    assert ("gru_log_cosh", "gru") in rows.select("model", "versus").rows()
    assert "recent spike" in Path(summary["report"]).read_text()
    logged = mlflow_runs(summary)[2]["compare/own/spikes"].data.metrics
    assert 0 < logged["no spike/coverage/gru"] <= 1

    file = folder / "log_cosh.py"
    file.write_text(file.read_text().replace("math.log(2)", "math.log(3)"))
    again = cli(folder, *command).stages
    ran = {name for name, one in again.items() if one["status"] == "ran"}
    assert {name for name in ran if name.startswith("pretrain")} == {"pretrain-main/gru_log_cosh"}


def test_a_class_of_the_callers_trains_on_two_workers_and_its_error_has_its_line(tmp_path):
    class Line(tsloom.Network):
        def __init__(self, config):
            super().__init__(config)
            self.weights = torch.nn.Linear(4, 2)

        def forecast(self, past):
            if self.config.fails and len(past) > 2:
                raise RuntimeError("Only on a real batch.")
            mean, spread = self.weights(past[:, 0, -4:]).chunk(2, dim=-1)
            return mean, spread.exp()

    @tsloom.register("line")
    class Settings(tsloom.Architecture):
        fails: bool = False
        network = Line

    def run(lake, *overrides):
        return tsloom_pipeline.run(
            "smoke", *ALONE, {"model": Settings()}, *overrides, lake=tmp_path / lake
        )

    one, two = run("one"), run("two", "train.workers=2")
    torch.testing.assert_close(
        one.model.network.state_dict(), two.model.network.state_dict(), atol=1e-4, rtol=0
    )
    assert one.results.filter(metric="skill").height
    assert set(run("one").stages["status"]) == {"cached"}
    with pytest.raises(
        TsloomError, match=r"test_own_work\.py, line \d+, in forecast: RuntimeError"
    ):
        run("one", "model.fails=true")


def test_a_corpus_is_mixed_in_and_stops_before_a_tasks_windows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("corpus").mkdir()
    walks = np.random.default_rng(0).normal(size=(40, 300)).cumsum(axis=1)
    pq.write_table(pa.table({"target": [*walks[3:], [1.0, 2.0]]}), "corpus/lists.parquet")
    long = {"id": np.repeat(list("abc"), 300), "timestamp": np.tile(range(300), 3)}
    pq.write_table(pa.table(long | {"target": walks[:3].ravel()}), "corpus/long.parquet")
    Path("tasks.yaml").write_text(
        "tasks: [{dataset_path: corpus/long.parquet, horizon: 5, num_windows: 4}]"
    )
    families = {"data.families": {"corpus": {"path": "corpus", "weight": 3}, "ar": {}}}
    tasks = ("evaluate.tasks=tasks.yaml", "evaluate.experiments=tasks")
    result = tsloom_pipeline.run("smoke", *ALONE, families, *tasks, lake="lake")

    data = Path(result.stages.filter(name="generate-train")["path"].item())
    drawn = pl.read_parquet(data / "*.parquet")["family"]
    assert (drawn == "corpus").mean() == pytest.approx(0.75, abs=0.05)
    card = (data / "card.md").read_text()
    assert all(text in card for text in ("40 usable", "1 that have under 8", "3 series were cut"))
    assert [result.model.trained_rows.first_unseen(walks[n]) for n in (0, 5)] == [280, 300]
    assert result.results.filter(metric="mase", model="moirai").height
    scored = tsloom_pipeline.evaluate(result.summary["model"], tasks="tasks.yaml", lake="lake")
    assert (scored.model, scored.results.filter(metric="mase").is_empty()) == (None, False)

    Path("corpus/torn.parquet").write_bytes(b"PAR1")
    with pytest.raises(TsloomError, match=r"torn\.parquet cannot be read"):
        tsloom_pipeline.run("smoke", *ALONE, families, lake="lake")


def test_a_search_goes_on_after_its_driver_stops_and_shows_what_it_pruned(tmp_path, monkeypatch):
    study = {
        "sweep": {"train.learning_rate": [1e-2, 1e-5, 1e-6, 1e-7]},
        "search": {"prune": 2, "looks": 1},
    }
    given, real = ("smoke", *ALONE, {"studies.rates": study}), driver.run_stages

    def then_stop(*arguments):
        real(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(driver, "run_stages", then_stop)
        with pytest.raises(KeyboardInterrupt):
            tsloom_pipeline.run(*given, lake=tmp_path)
    result = tsloom_pipeline.run(*given, lake=tmp_path)
    trials, stages = result.trials, {one["name"]: one for one in result.summary["stages"]}
    best = trials.filter(status="finished").sort("loss").row(0, named=True)
    assert best["setting"] == "train.learning_rate=0.01"
    assert stages[best["stage"]]["resumed_from_step"] == best["steps"] // 2
    assert result.summary["model"].startswith(stages[best["stage"]]["path"])
    pruned = trials.filter(status="pruned")["stage"]
    assert {stages[name]["status"] for name in pruned} == {"cached"}
    runs = mlflow_runs(result.summary)[2]
    assert {runs[name].data.tags["tsloom.trial"] for name in pruned} == {"pruned"}
    assert f"{len(pruned)} pruned" in Path(result.report).read_text()


def test_the_notebook_runs(tmp_path, monkeypatch):
    import nbformat
    from nbclient import NotebookClient

    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    notebook = nbformat.read(ROOT / "examples" / "notebook.ipynb", as_version=4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [
        one.data["text/plain"]
        for cell in notebook.cells
        for one in cell.get("outputs", ())
        if "data" in one
    ]
    assert ("mlp" in shown[-2], shown[-1].startswith("array([[")) == (True, True)


def test_nights_train_a_plug_in_and_mlflow_serves_it_where_its_file_is_gone(cli, tmp_path):
    shutil.copy(ROOT / "examples" / "own_model" / "gru.py", tmp_path)
    own = ("plugins=gru.py", "model.architecture=gru", "nightly.suite_series=40", "train.steps=10")
    first, second = (
        json.loads(cli(tmp_path, "nightly", "smoke", *ALONE, *own, "--date", day, "--json").stdout)
        for day in ("2024-01-01", "2024-01-02")
    )
    assert second["started_from"] == first["night"]
    wanted = tsloom.load(first["model"]).predict([[[1, 2, 4]]]).mean.item()
    (tmp_path / "gru.py").unlink()
    code = "import mlflow; model = mlflow.pyfunc.load_model('models:/tsloom/1')"
    code += "; print(model.predict([1, 2, 4])['mean'][0])"
    store = {"MLFLOW_TRACKING_URI": first["mlflow"]["tracking_uri"]}
    served = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | store, capture_output=True, text=True
    )
    assert float(served.stdout or "nan") == pytest.approx(wanted), served.stderr


def test_one_process_can_start_ray_twice(tmp_path):
    code = "import ray\nfrom tsloom_tasks.cluster.connection import connect\nfor _ in '12':\n"
    code += "    with connect(None): print(ray.get(ray.put(7)))"
    ended = Command(tmp_path, "-c", code, program=sys.executable).wait()
    assert ended.stdout.split() == ["7", "7"], ended.stderr
