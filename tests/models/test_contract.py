"""What every line of the tables of architectures and of losses must do."""

import pytest

import tsloom_pipeline
from tsloom.models.architecture import ARCHITECTURES
from tsloom.training.losses import LOSSES


@pytest.mark.parametrize("name", ARCHITECTURES.built_in)
def test_an_architecture_trains_resumes_saves_loads_and_predicts(name):
    assert tsloom_pipeline.check(ARCHITECTURES[name]) is None


@pytest.mark.parametrize("name", LOSSES.built_in)
def test_a_loss_trains_moirai(name):
    assert tsloom_pipeline.check(LOSSES[name]) is None
