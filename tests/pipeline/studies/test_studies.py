"""Sweeps, studies and claims: from their text to a plan."""

import re
from collections import Counter

import pytest

from tsloom.errors import InputError
from tsloom.lake.storage import Location
from tsloom_pipeline.config.arms import arms_of, studies_of
from tsloom_pipeline.config.presets import load_config
from tsloom_pipeline.driver import plan_pipeline
from tsloom_pipeline.engine.plan import Selection, select, totals
from tsloom_pipeline.studies.graph import build_stages

PLAIN = ("generalization.sizes=[]", "evaluate.builtin=[]")
CLAIM = ("claims.c.text=Better", "claims.c.at_most=1")
PAIR = (*CLAIM, "claims.c.versus=b", "studies.a.models.a=")


def stages(source, *overrides):
    return {stage.name: stage for stage in build_stages(load_config(source, overrides))}


def trainings(source, *overrides):
    return {name: s for name, s in stages(source, *overrides).items() if s.kind == "pretrain"}


def arms(source, *overrides):
    config = load_config(source, overrides)
    return [a for name, one in studies_of(config).items() for a in arms_of(config, name, one)]


@pytest.fixture(autouse=True)
def no_data_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_lake_of_the_first_release_keeps_its_series_and_models():
    found = stages("smoke")
    assert found["generate-train"].key == "cc9462e46282f016"
    assert found["pretrain-main"].key == "2a5df7a4a78fb209"
    assert found["pretrain-n16"].key == "f2b29c621d0a4710"


def test_a_sweep_shares_what_its_arms_have_in_common():
    found = stages("smoke", *PLAIN, "sweep.model.width=[16, 32]", "sweep.seed=[0, 1]")
    assert [name for name in found if name.startswith(("generate-train", "pretrain"))] == [
        "generate-train/seed=0",
        "generate-train/seed=1",
        *(f"pretrain-main/width={width}/seed={seed}" for width in (16, 32) for seed in (0, 1)),
    ]
    alone = stages("smoke", *PLAIN)
    for name in ("pretrain-main", "evaluate-context"):
        assert found[f"{name}/width=16/seed=0"].key == alone[name].key
    tests = {s.spec.test_seed for name, s in found.items() if name.startswith("evaluate-")}
    assert tests == {0}


def test_a_sweep_over_an_evaluation_key_trains_once():
    assert list(trainings("smoke", *PLAIN, "sweep.evaluate.series=[10, 20]")) == ["pretrain-main"]


def test_any_key_can_be_swept_in_any_spelling(tmp_path):
    (tmp_path / "study.yaml").write_text(
        """
        extends: smoke
        sweep:
          train:
            learning_rate: [1e-3, 0.01]
          data.d: [[1, 2], 3]
          data.families.var.weight: [2]
          model:
            - {width: 16, heads: 2}
            - {width: 32, heads: 4}
        """.replace("\n        ", "\n")
    )
    found = arms("study.yaml")
    assert len(found) == 8
    assert found[-1].setting() == (
        "train.learning_rate=0.01, data.d=[3, 3], data.families.var.weight=2, "
        "model.width=32, model.heads=4"
    )
    assert found[-1].config.data.mixture().families["var"].weight == 2


def test_part_of_a_name_selects_the_stages_under_it():
    found = list(stages("figures").values())
    chosen = select(found, Selection(only=["pretrain-main/figure_1_top/moirai"]))
    assert chosen == {f"pretrain-main/figure_1_top/moirai/seed={seed}" for seed in range(3)}


def test_an_override_pins_a_swept_key_and_warns_of_a_key_that_a_study_sets(capsys):
    assert {arm.config.data.prior for arm in arms("paper", "data.prior=strong")} == {"strong"}
    assert [arm.config.seed for arm in arms("generalization", "seed=7", "data.series=9")] == [7]
    load_config("paper", ["studies=figure_2"])
    assert capsys.readouterr().err == ""
    load_config("paper", ["data.d=[1, 2]"])
    assert "data.d is also set by figure_1_bottom" in capsys.readouterr().err


def test_a_file_narrows_the_sweep_that_it_extends_and_empty_headings_change_nothing(tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "extends: paper\nseed: 0\ndata: {prior: strong}\nsweep:\nstudies:\n  figure_2:\n    set:\n"
        "    models: {a: null, b: {model.layers: 1}}\n  figure_4: {set: {data.prior: paper}}\n"
    )
    found = arms("mine.yaml", "studies=[figure_2, figure_4]")
    assert [(arm.model, arm.config.data.prior, *arm.config.data.families) for arm in found] == [
        ("a", "strong", "seasonal_ar"),
        ("b", "strong", "seasonal_ar"),
        ("moirai", "paper"),
        ("no_variate_bias", "paper"),
    ]


def test_arms_are_compared_only_where_they_differ_and_share_baselines_only_where_those_agree():
    found = stages("smoke", "studies.s.models={a: , b: {model.layers: 1, evaluate.lags: 1}}")
    labels = {
        name: [(arm.model, arm.setting) for arm in found[f"compare/s/{name}"].spec.arms]
        for name in ("context", "real", "generalization")
    }
    assert labels == {
        "context": [("a", None), ("b", None)],
        "real": [("a", None), ("b", "model=b")],
        "generalization": [("a", None)],
    }
    assert "Nothing that this study varies" in found["compare/s/generalization"].spec.notes[0]


def test_studies_models_axes_and_claims_can_be_chosen_or_dropped():
    assert {arm.study for arm in arms("figures", "studies=figure_2")} == {"figure_2"}
    assert "figure_3" not in load_config("figures", ["studies.figure_3=null"]).studies
    assert {
        arm.model for arm in arms("figures", "studies=figure_4", "studies.figure_4.models=moirai")
    } == {"moirai"}
    assert len(arms("generalization", "sweep.seed=null", "sweep.data.series=[8, 9]")) == 2
    assert list(load_config("laptop", ["claims=like_descent"]).claims) == ["like_descent"]


def test_the_generalization_preset_is_the_study_that_it_says():
    found = trainings("generalization").values()
    seeds = Counter(training.inputs["data"].spec.series for training in found)
    assert len(seeds) >= 6
    assert max(seeds) / min(seeds) >= 1000
    assert min(seeds.values()) >= 3
    tests = [s.spec for n, s in stages("generalization").items() if n.startswith("evaluate-")]
    assert len({(spec.prior, spec.test_seed, spec.series, spec.context) for spec in tests}) == 1


@pytest.mark.parametrize("preset", ["figures", "paper"])
def test_the_figures_use_the_papers_architecture_and_equal_compute(preset):
    found = arms(preset)
    assert {(a.config.model.history, a.config.model.attention) for a in found} == {(0, "joint")}
    pair = trainings(preset, "studies=objective", "data.prior=strong", "seed=0").values()
    last = (training for training in pair if training.name.startswith("pretrain-main"))
    causal, masked = sorted(last, key=lambda training: training.spec.model.objective)
    ours, theirs = (sum(stage.cost.flops for stage in one.chain) for one in (causal, masked))
    assert theirs == pytest.approx(ours, rel=1e-3)
    assert masked.spec.train.steps > 1.5 * causal.spec.train.steps


def test_the_paper_is_planned_without_its_data_and_runs_only_with_it(tmp_path, capsys):
    config, lake = load_config("paper"), Location.of(tmp_path / "lake")
    command = "tsloom download ETTh1 ETTm1 national_illness"
    total = totals(plan_pipeline(config, lake, Selection(), needs_data=False))
    assert command in capsys.readouterr().err
    assert (total["trainings"], round(total["parameters"] / 1e6)) == (90, 85)
    assert total["flops"] == pytest.approx(6 * total["parameters"] * total["tokens"], rel=0.15)
    with pytest.raises(InputError, match=command):
        plan_pipeline(load_config("figures", ["studies=figure_3"]), lake, Selection())
    for folder in (".", "elsewhere"):
        with pytest.raises(InputError, match=re.escape(f"{command} --data-dir {folder}`")):
            stages("figures", f"data_dir={folder}")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["sweep.model.widht=[8, 16]"], "sweep: Unknown config key model.widht. Did you mean"),
        (["sweep.model.width=[16, 17]"], "multiple of 4"),
        (["sweep.train.steps=[1000, 1e3]"], "train.steps=1000 twice"),
        (["sweep.seed=[]"], "no values"),
        (["sweep=[seed]"], "sweep is a section"),
        (["sweep.mlflow.experiment=[a, b]"], "whole run"),
        (
            [f"sweep.seed={list(range(40))}", f"sweep.train.steps={list(range(1, 41))}"],
            "1,600 arms",
        ),
        (["studies.a.sweeps.seed=[1]"], "Did you mean studies.a.sweep.seed"),
        (["studies.a b.title=x"], "a name is a letter"),
        (["studies.a.models.mean.model.width=16"], "baseline's name"),
        (["studies.a.models.m.seed=1"], "Sweep the seed"),
        (["studies.a.models.m.model.width=16", "sweep.model.width=[8]"], "both swept and set"),
        (["studies.a.models.m.model.width=16", "sweep.model=[{width: 8}]"], "both swept and set"),
        (["studies.a.equal_compute=true", "sweep.train.steps=[1, 2]"], "chooses train.steps"),
        (["sweep.seed=[1]", "sweep.sede=null"], "no sede to remove there. Did you mean seed?"),
        (["studies.a.title=x", "studies.b=null"], "no b to remove"),
        ([*CLAIM, "claims.c.versus=moirai"], "against itself"),
        ([*PAIR, "studies.a.models.b.data.scale=0.5"], "cannot be paired"),
        ([*PAIR, "studies.a.models.b.train.workers=1"], "b has no context scores of its own"),
        (
            [*PAIR, "studies.a.models.b.model.layers=1", "claims.c.experiment=generalization"],
            "b has no generalization scores of its own",
        ),
        (["studies.a.title=x", "studies=b"], "studies cannot be 'b'"),
        (["evaluate.experiments=[grid]"], "needs evaluate.grid_d"),
        (["evaluate.grid_d=[1]"], "go together"),
        (["model.attention=split", "model.activation=relu"], "joint attention"),
        (["claims.c.text=x", "claims.c.versus=mean"], "needs at_least, at_most or both"),
        ([*CLAIM], "versus goes with"),
        ([*CLAIM, "claims.c.versus=bays"], "Did you mean bayes"),
        ([*CLAIM, "claims.c.verus=bayes"], "Did you mean claims.c.versus"),
        ([*CLAIM, "claims.c.metric=skill", "claims.c.cells=[[9, 9]]"], "does not score"),
        ([*CLAIM, "claims.c.metric=skill", "claims.c.experiment=grid"], "does not run"),
        ([*CLAIM, "claims.c.metric=skill", "data.families=[seasonal_ar]"], "needs Bayes"),
        ([*CLAIM, "claims.c.metric=skill", "claims.c.model=big"], "claims.c.model cannot"),
    ],
)
def test_a_mistake_is_refused_before_any_work(overrides, message):
    with pytest.raises(InputError, match=re.escape(message)):
        stages("smoke", *overrides)
