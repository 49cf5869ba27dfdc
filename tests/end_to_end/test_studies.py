"""The paper's presets at toy size, on real Ray and MLflow."""

import re
import threading
from itertools import count
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
import pytest

from end_to_end.commands import PATIENCE, curve, mlflow_runs
from tsloom_pipeline.config.presets import load_config
from tsloom_tasks.pretrain import Pretrain

pytestmark = pytest.mark.operations

TINY = ("model.width=16", "model.layers=1", "data.validation_series=8", "--json")
FIGURES = (
    *("run", "figures", *TINY, "seed=0", "data.series=64", "train.steps=4"),
    *("stages.two_covariates=null", "studies.probe.set.evaluate.series=40"),
    *("train.context=16", "evaluate.contexts=[12, 16]", "evaluate.series=12"),
    *(
        "evaluate.max_origins=20",
        "studies.heat_map.set={evaluate.grid_d: [1, 7], evaluate.grid_q: 2}",
    ),
)
CURVE = (
    *("run", "generalization", *TINY, "train.steps=20", "train.context=12", "data.q=1"),
    *("generalization.test_series=100", "sweep.seed=[0, 1]"),
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("studies"), np.random.default_rng(0)
    (folder / "data").mkdir()
    for name in ("ETTh1", "ETTm1", "national_illness"):
        walks = rng.standard_normal((120, 2)).cumsum(axis=0)
        pl.DataFrame(walks, ["load", "OT"]).write_csv(folder / "data" / f"{name}.csv")
    return folder


@pytest.fixture(scope="module")
def figures(cli, folder):
    """The first two trainings wait for each other, so the run fails unless they overlap."""
    train, arrivals, both = Pretrain.run, count(), threading.Barrier(2, timeout=PATIENCE)

    def meet_and_train(stage, job):
        if next(arrivals) < 2:
            both.wait()
        return train(stage, job)

    with mock.patch.object(Pretrain, "run", meet_and_train):
        return cli(folder, *FIGURES)


@pytest.fixture(scope="module")
def against_n(cli, folder):
    return cli(folder, *CURVE, "sweep.data.series=[4, 16, 64, 256]")


def test_every_figure_has_its_models_and_baselines_in_every_cell(figures):
    mse = pl.read_parquet(figures.json["results"]).filter(metric="mse", seed=0, context=16)
    rivals = {"mean", "gradient_descent_50", "gradient_descent_100"}
    expected = {
        "figure_1_top": rivals | {"bayes", "moirai", "moirai_relu", "no_variate_bias"},
        "figure_1_bottom": rivals | {"bayes", "moirai"},
        "figure_2": rivals | {"oracle", "moirai"},
        "figure_3": {"moirai", "persistence", "varima", "ar_1", "ar_10"},
        "figure_4": rivals | {"bayes", "moirai", "no_variate_bias"},
        "objective": rivals | {"bayes", "moirai_causal", "moirai_masked"},
        "paper_prior": rivals | {"bayes", "moirai"},
    }
    for study, models in expected.items():
        cells = mse.filter(study=study).partition_by("dataset", "d", "q", "column")
        assert len(cells) >= 4
        for cell in cells:
            assert models <= set(cell["model"])
            assert cell["model"].is_unique().all()
    assert "bayes" not in mse.filter(study="figure_2")["model"]
    assert figures.calls_out == ""
    usual = ("done ", "  ... ", "Warning: data.series", "Warning: evaluate.series")
    assert [line for line in figures.stderr.splitlines() if not line.startswith(usual)] == []


def test_the_report_leads_with_a_verdict_on_every_claim(figures):
    claims, page = figures.json["claims"], Path(figures.json["report"]).read_text()
    asked = [name for study in load_config("figures").studies.values() for name in study.claims]
    assert list(dict.fromkeys(claim["claim"] for claim in claims)) == asked
    assert page.index("Of the claims below") < page.index("Verdict") < page.index("<img")
    assert page.count("<img") == 9
    shown = re.findall(r'<b class="[a-z-]+">([a-z ]+)</b>', page)
    assert shown == [claim["verdict"] for claim in claims]

    results = pl.read_parquet(figures.json["results"]).filter(
        pl.col("d").is_null(), study="figure_1_top"
    )
    mse = dict(results.filter(metric="mse", seed=0, context=16).select("model", "value").rows())
    relu = next(claim for claim in claims if claim["claim"] == "relu")
    assert relu["value"] == pytest.approx(mse["moirai_relu"] / mse["moirai"])
    assert results.filter(experiment="claims", group="relu")["value"].item() == relu["value"]


def test_shared_trainings_run_once_and_others_side_by_side(figures):
    trainings = [stage for stage in figures.stages.values() if stage["kind"] == "pretrain"]
    assert len(trainings) == 11
    assert set(mlflow_runs(figures.json)[2]) == set(figures.stages)


def test_the_curve_has_each_n_and_seed_on_nested_sets_and_a_fit(against_n):
    own = pl.read_parquet(against_n.json["results"]).filter(
        pl.col("d").is_null(), experiment="generalization", model="moirai"
    )
    sizes = [4, 16, 64, 256]
    for metric in ("excess_mse", "generalization_gap"):
        rows = own.filter(metric=metric)
        each = rows.drop_nulls("seed").sort("n", "seed")
        assert each.select("n", "seed").rows() == [(n, seed) for n in sizes for seed in (0, 1)]
        means = each.group_by("n").agg(pl.col("value").mean()).sort("n")
        np.testing.assert_allclose(rows.filter(pl.col("seed").is_null())["value"], means["value"])
    every = pl.read_parquet(against_n.json["results"]).filter(pl.col("d").is_null(), seed=0, n=64)
    mse = dict(every.filter(metric="mse").select("model", "value").rows())
    assert {"moirai_last_weights", "memoriser"} <= set(mse)
    blind = pl.read_parquet(against_n.json["results"]).filter(
        pl.col("d").is_null(), model="blind_bayes", metric="mse"
    )
    excess = every.filter(model="moirai", metric="excess_mse")["value"].item()
    assert excess == pytest.approx(mse["moirai"] - blind["value"][0])
    assert own.filter(metric="steps", seed=0)["value"].to_list() == [16, 16, 20, 20]
    fit = own.filter(pl.col("metric").is_in(["slope", "floor"]))
    assert fit.select(pl.col("value").is_between("low", "high").sum()).item() == 2

    small, large = (
        pl.read_parquet(
            f"{against_n.stages[f'generate-train/series={n}/seed=1']['path']}/*.parquet"
        )
        for n in (16, 256)
    )
    assert small.equals(large.head(16))
    client, _, children = mlflow_runs(against_n.json)
    logged = curve(client, children["compare/sweep/generalization"], "excess_mse/moirai")
    assert (
        logged == own.filter(pl.col("seed").is_null(), metric="excess_mse")[["n", "value"]].rows()
    )


def test_a_longer_sweep_runs_only_its_new_arms(cli, against_n, folder):
    plan = cli(folder, "plan", *CURVE[1:], "sweep.data.series=[4, 16, 64, 256, 512]").json
    fresh = [stage["name"] for stage in plan["stages"] if stage["action"] == "run"]
    assert len([name for name in fresh if "series=512" in name]) == 6
    assert [name for name in fresh if "series=512" not in name] == [
        "compare/sweep/generalization",
        "report",
    ]
    assert plan["totals"]["trainings"] == 10


def test_a_missing_benchmark_file_names_the_command_that_fetches_it(cli, tmp_path):
    refused = cli(tmp_path, "run", "figures")
    assert refused.code == 2
    assert "`tsloom download ETTh1 ETTm1 national_illness`" in refused.stderr
    assert not (tmp_path / "data_lake").exists()
