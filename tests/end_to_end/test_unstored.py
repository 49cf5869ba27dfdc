"""Training on series that are drawn as they are needed, on real Ray."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

pytestmark = pytest.mark.operations

# Three buffers of two lanes, with a corpus among the families.
CONFIG = """
extends: smoke
data:
  series: 24576
  families: {ar: 3, corpus: {path: corpus.parquet}}
train: {workers: 1, steps: 30, batch_size: 1024, context: 8, lanes: 2, shuffle_values: 1}
model: {width: 8, layers: 1}
evaluate: {experiments: [context], series: 4}
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unstored")
    walks = np.random.default_rng(0).standard_normal((200, 60)).cumsum(1)
    pl.DataFrame({"target": walks.tolist()}).write_parquet(folder / "corpus.parquet")
    (folder / "run.yaml").write_text(CONFIG)
    return folder


def weights(run):
    return Path(run.json["model"], "model.safetensors")


@pytest.fixture(scope="module")
def stored(cli, project):
    return weights(cli(project, "run", "run.yaml", "--json"))


def test_it_gives_the_weights_of_the_stored_series_and_stores_one_block(cli, project, stored):
    run = cli(project, "run", "run.yaml", "data.stored=false", "--json")
    assert weights(run) != stored
    assert weights(run).read_bytes() == stored.read_bytes()
    sample = Path(run.stages["generate-train"]["path"])
    assert len(pl.read_parquet(sample / "*.parquet")) == 4096
    assert "draws its 24,576 series as it goes" in (sample / "card.md").read_text()


def test_workers_that_take_every_cpu_draw_for_themselves(cli, project, stored):
    from safetensors.numpy import load_file

    options = "data.stored=false", "train.workers=2", "--lake", "two", "--json"
    together, alone = (
        load_file(weights(cli(project, "run", "run.yaml", *options))),
        load_file(stored),
    )
    for name in alone:
        np.testing.assert_allclose(together[name], alone[name], atol=1e-4)


def test_an_experiment_on_the_training_series_is_refused(cli, project):
    refused = cli(project, "plan", "theory", "data.stored=false")
    assert (refused.code, "The experiment theory reads" in refused.stderr) == (2, True)
