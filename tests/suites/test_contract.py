"""What every line of the table of suites must do, at toy size and with no Ray."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from tsloom.lake.storage import Location
from tsloom.suites import SUITES
from tsloom_pipeline.config.presets import load_config
from tsloom_pipeline.contracts.suites import check_scored
from tsloom_pipeline.contracts.toys import scored_by
from tsloom_pipeline.studies.experiments import Inputs, experiments

TINY = """extends: smoke
data: {series: 8, validation_series: 4, d: 1, q: [1, 2]}
train: {steps: 2, batch_size: 4, context: 12, workers: 1}
evaluate: {series: 40, max_origins: 8, builtin: sunspots, benchmarks: a.csv, grid_d: 1, grid_q: 1}
generalization: {sizes: [2, 4], test_series: 20, validation_series: 2, train.steps: 2}
theory: {enabled: true, context: 12, depths: [1, 4], beyond: 1, series: 20, limits_depth: 2}
"""
TABLE = ("table.file=a.csv", "train.epochs=1", "train.steps=2")
SHIFTS = "data.families.shifting_ar={d: 2, steady: 20, shifts: [0.8], every: 20}"
# A config that asks for each suite. With no line here, that is TINY.
TOYS = {
    "tasks": ("tiny.yaml", "evaluate.tasks=tasks.yaml"),
    "probe": ("tiny.yaml", "evaluate.experiments=probe", "data.d=2"),
    "scaling": (
        "tiny.yaml",
        "scaling={widths: [8, 16, 24], budgets: [0.2, 0.3, 0.5]}",
        "train.steps=8",
    ),
    "families": ("tiny.yaml", "data.families=[arma, counts]"),
    "long_horizon": (
        "long_horizon",
        *(*TABLE, "table.calendar=false", "train.context=8", "model={width: 8, horizon: 2}"),
    ),
    "streaming": ("streaming", *TABLE),
    "authors_protocol": ("streaming", *TABLE, "table.scaling=all"),
    "stability": ("streaming", *TABLE),
    "shifts": (
        "streaming",
        *(*TABLE, "table.file=null", SHIFTS, "data={series: 2, validation_series: 2}"),
        "streaming.series=2",
    ),
    "unn": ("unn", "train={steps: 2, context: 4}", "data.series=8", "evaluate.series=40"),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("suites")
    (folder / "tiny.yaml").write_text(TINY)
    (folder / "tasks.yaml").write_text("tasks: [{dataset_path: a.csv, horizon: 2}]")
    walks = np.random.default_rng(0).standard_normal((120, 2)).cumsum(axis=0)
    pl.DataFrame(walks, ["a", "b"]).write_csv(folder / "a.csv")
    return folder


@pytest.mark.parametrize("name", SUITES.built_in)
def test_a_suite_keeps_its_contract(name, folder, monkeypatch):
    source, *overrides = TOYS.get(name, ["tiny.yaml"])
    monkeypatch.chdir(folder)
    stage = experiments(Inputs(load_config(source, overrides)))[name]
    check_scored(stage.spec, scored := scored_by(stage, Location.of(folder)))
    assert stage.spec.name == name
    assert scored.losses is not None or not stage.spec.measures


def test_planning_imports_nothing_heavy():
    heavy = "{'torch', 'ray', 'polars', 'matplotlib'}"
    code = f"import sys, tsloom_pipeline.studies.graph; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
