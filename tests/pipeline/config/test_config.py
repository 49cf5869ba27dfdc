import re
from dataclasses import replace

import numpy as np
import pytest

from tsloom.errors import InputError
from tsloom.lake.storage import Location
from tsloom.models.config import ModelConfig
from tsloom.series.families import FAMILIES
from tsloom_pipeline.config.arms import checked_arms
from tsloom_pipeline.config.presets import config_from_yaml, load_config, presets, to_yaml
from tsloom_pipeline.driver import plan_pipeline
from tsloom_pipeline.engine.plan import Selection
from tsloom_tasks.cluster.capacity import shortfall
from tsloom_tasks.stage import Need


@pytest.mark.parametrize("name", presets())
def test_every_preset_plans_and_survives_a_round_trip(name, tmp_path):
    config = load_config(name)
    plan = plan_pipeline(config, Location.of(tmp_path), Selection(), needs_data=False)
    assert plan[-1].stage.kind == ("pretrain" if name == "search" else "report")
    assert len({step.stage.name for step in plan}) == len(plan)
    (tmp_path / "copy.yaml").write_text(to_yaml(config))
    assert load_config(str(tmp_path / "copy.yaml")) == config


@pytest.mark.parametrize(
    ("override", "read", "expected"),
    [
        ("data.series=1e6", lambda c: c.data.series, 1_000_000),
        ("data.series=10_000", lambda c: c.data.series, 10_000),
        ("seed=010", lambda c: c.seed, 10),
        ("mlflow.experiment=no", lambda c: c.mlflow.experiment, "no"),
        ("mlflow.experiment=1.10", lambda c: c.mlflow.experiment, "1.10"),
        ("data.d=2", lambda c: c.data.resolve().d, (2, 2)),
        ("data.prior=paper", lambda c: c.data.resolve().noise, (0.1, 1)),
        ("evaluate.files=a b.csv", lambda c: c.evaluate.files, ("a b.csv",)),
        ("evaluate.files=[a.csv,/b.csv]", lambda c: c.evaluate.files, ("a.csv", "/b.csv")),
        ("generalization.sizes=[]", lambda c: c.generalization.sizes, ()),
        ("data.length=${train.steps}", lambda c: c.data.length, 60),
        ("train.log_every=${.steps}", lambda c: c.train.log_every, 60),
        ("train.log_every=${..model.width}", lambda c: c.train.log_every, 16),
        ("seed=${generalization.sizes[1]}", lambda c: c.seed, 256),
        ("evaluate.ar_lags=${theory.depths}", lambda c: c.evaluate.ar_lags[:2], (1, 2)),
        ("mlflow.experiment=w${model.width}-${seed}$", lambda c: c.mlflow.experiment, "w16-0$"),
        (
            "data.families=[var,counts]",
            lambda c: list(c.data.mixture().families),
            ["var", "counts"],
        ),
        ("data.families.arma.p=2", lambda c: c.data.mixture().families["arma"].settings.p, (2, 2)),
        ("data.families.var=3", lambda c: c.data.mixture().families["var"].weight, 3),
        ("data.length=null", lambda c: c.data.length, None),
    ],
)
def test_overrides_take_the_type_of_their_key(override, read, expected):
    assert read(load_config("smoke", [override])) == expected


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.stepz=5", "Unknown config key train.stepz. Did you mean train.steps?"),
        ("trian.steps=5", "Did you mean train.steps?"),
        ("workers=2", "Did you mean train.workers?"),
        ("train.steps", "is not key=value"),
        ("train=5", "train is a section"),
        ("train.steps=0", "train.steps must be at least 1"),
        ("train.steps=2.5", "train.steps must be a whole number"),
        ("train.steps=[1,2]", "train.steps takes one value"),
        ("train.learning_rate=nan", "train.learning_rate must be a finite number"),
        ("train.learning_rate=0,01", "with a point"),
        ("train.workers=17", "train.workers=17 is more than train.batch_size"),
        ("data.prior=storng", "Did you mean strong?"),
        ("data.d=[3,1]", "data.d must be [lowest, highest]"),
        ("data.d=[1,2", "Write a list as"),
        ("data.length=10", "data.length, with train.context=32, must be from 33"),
        ("data.require=alpha_log_steps", "lower data.scale"),
        ("data.families=[armma]", "Did you mean arma?"),
        ("data.families.arma.nois=1", "Did you mean noise?"),
        ("data.families.count.weight=0", "Did you mean counts?"),
        (
            "data.families.a={family: ar, d: 1, q: [1, 7], require: contraction}",
            "narrow data.families.a.q (now [1, 7])",
        ),
        ("data={require: alpha_log, covariate_memory: 0.5}", "shrink data.covariate_memory"),
        ("data.families.arma.weight=-1", "data.families.arma.weight must be at least 0"),
        ("data.families.arma.weight=0", "Every weight in data.families is 0"),
        ("data.families.spikes.rate=2", "data.families.spikes.rate must be from 0 to 1"),
        ("data.families.var.scale=50", "lower data.families.var.scale"),
        ("data.families.bounded_field.alpha_log_steps=9", "must be at most 8.55"),
        (
            "data={require: contraction, families: [counts]}",
            "cannot require a certificate. Its values",
        ),
        ("model.heads=3", "model.width (16) must be a multiple"),
        ("generalization.model.layers=-1", "generalization.model.layers must be"),
        ("evaluate.unseen=[4,3]", "a list of pairs"),
        ("evaluate.contexts=[64]", "evaluate.contexts, with train.context=32"),
        ("evaluate.files=[sale.csv]", "no file sale.csv. Did you mean sales.csv?"),
        ("evaluate.files=[sales.csv]", "it has 3 rows"),
        ("data_dir=nowhere", "data_dir: there is no folder"),
        ("seed=${nothing}", "seed: it refers to nothing, which is no key"),
        ("seed=${seed}", "seed refers to itself"),
        ("data.bound=1e200", "data.bound is too large"),
        ("train.learning_rate=1e300", "train.learning_rate is too large"),
        ("train.clip=inf", "train.clip must be a finite number"),
        ("train.compile=yes", "train.compile must be true or false"),
        ("claims.a.txet=1", "Unknown config key claims.a.txet. Did you mean claims.a.text?"),
    ],
)
def test_a_mistake_is_refused_with_its_key_and_mend(override, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sales.csv").write_text("y\n1\n2\n4\n")
    with pytest.raises(InputError, match=re.escape(message)):
        plan_pipeline(load_config("smoke", [override]), Location.of("lake"), Selection())
    assert not (tmp_path / "lake").exists()


@pytest.mark.parametrize(
    "setting",
    [
        "mlflow.experiment: '${oc.env:SECRET}'",
        "mlflow.experiment: 'a-${ oc.env : SECRET, b}'",
        "mlflow.experiment: '${oc.${nightly.model}:SECRET}'",
        "mlflow.experiment: '\\${oc.env:SECRET}'",
        "mlflow.tracking_uri: '${oc.decode:${oc.env:SECRET}}'",
        "evaluate.files: [a.csv, '${oc.env:SECRET}']",
        "data.families.own: {family: file, path: '${oc.env:SECRET}'}",
        "sweep.data_dir: [a, '${oc.env:SECRET}']",
        "studies.a.set.data_dir: '${oc.env:SECRET}'",
        "studies.a.models.b.data_dir: '${oc.env:SECRET}'",
    ],
)
def test_a_config_reads_nothing_from_the_environment(setting, tmp_path, monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "base.yaml").write_text(setting)
    (tmp_path / "mine.yaml").write_text("extends: base.yaml")
    override = setting.replace(": ", "=", 1)
    for source, overrides in [("base.yaml", []), ("mine.yaml", []), (None, [override])]:
        with pytest.raises(InputError, match="reads nothing from the environment") as refusal:
            load_config(source, overrides)
        assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "override",
    [
        "data_dir=s3://KEY:hunter2@bucket/data",
        "evaluate.files=https://host/a.csv?token=hunter2",
        "mlflow.experiment=${mlflow.tracking_uri}",
        "studies.a.set.data_dir=${mlflow.tracking_uri}",
    ],
)
def test_only_mlflows_address_may_hold_a_login(override):
    login = "mlflow.tracking_uri=postgresql://me:hunter2@db/runs"
    load_config(None, [login])
    with pytest.raises(InputError, match="holds a login or a key") as refusal:
        load_config(None, [login, override])
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("overrides", "sizes"),
    [
        (["sweep.size=[2,4]"], [2, 4]),
        (["size=3", "sweep.size=[1,2]"], [1, 2]),
        (["sweep.size=[2,4]", "size=2"], [2]),
    ],
)
def test_each_arm_of_a_sweep_over_size_is_the_run_of_that_size(overrides, sizes):
    config = load_config("smoke", overrides)
    assert config_from_yaml(to_yaml(config)) == config
    alone = [load_config("smoke", [f"size={size}", "evaluate.seed=0"]) for size in sizes]
    arms = list(checked_arms(config))
    assert [arm.config for arm in arms] == alone
    assert [arm.setting() for arm in arms] == [f"size={size}" for size in sizes]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_files_extend_presets_and_each_other(tmp_path, encoding):
    (tmp_path / "base.yaml").write_text("extends: smoke\ntrain.steps: 7\nseed: 3\n")
    text = "extends: base.yaml\r\nmodel:\r\nmlflow:\r\n  experiment: été  # mine\r\n"
    (tmp_path / "mine.yaml").write_bytes(text.encode(encoding))
    config = load_config(str(tmp_path / "mine.yaml"), ["seed=4"])
    assert (config.seed, config.train.steps, config.model.width) == (4, 7, 16)
    assert config.mlflow.experiment == "été"


def test_a_mixture_is_extended_entry_by_entry(tmp_path):
    text = "extends: mixture\ndata:\n  bound: 2\n  families:\n    ar:\n    var: {weight: 0}\n"
    (tmp_path / "mine.yaml").write_text(text)
    families = load_config(str(tmp_path / "mine.yaml"), ["data.d=[4,5]"]).data.mixture().families
    assert {component.family for component in families.values()} == set(FAMILIES) - {
        "var",
        "seasonal_field",
        *("lifelike", "blends", "driven", "weeks", "walks"),
        "smoothed_gaussian",
        "shifting_ar",
        "unn",
        "file",
        "corpus",
    }
    assert (families["ar"].weight, families["seasonal_ar"].settings.d) == (3, (4, 5))
    assert (families["arma"].settings.bound, families["nonlinear_ar"].settings.d) == (2, (1, 3))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\nseed: 2\n", "line 2: seed is set twice"),
        ("train:\n\tsteps: 5\n", "Use spaces"),
        ("train:\n  step: 5\n", "Did you mean train.steps?"),
        ("seed: &m 1\ntrain: {<<: *m}\n", "line 2: `<<` takes the alias"),
        ("seed:\xa01\nsize: 1\n", "not no-break ones"),
        ("```yaml\nseed: 1\n```\n", "Take out the ``` lines"),
        ("- a\n", "must hold `key: value` lines"),
        ("extends: mine.yaml\n", "extends itself"),
        ("extends: smoek\n", "Did you mean smoke?"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=re.escape(message)):
        load_config(str(tmp_path / "mine.yaml"))


@pytest.mark.parametrize(
    ("need", "mend"),
    [
        (Need(4, 2, 0, "train"), "Set train.workers=3"),
        (Need(1, 6, 0, "train"), "Set train.threads=5"),
        (Need(2, 1, 1, "train"), "Set train.workers=1"),
    ],
)
def test_workers_must_fit_on_nodes(need, mend):
    nodes = [{"CPU": 3.0}, {"CPU": 5.0, "GPU": 1.0}]
    assert shortfall(Need(8, 1, 0, "train"), nodes) is None
    assert mend in shortfall(need, nodes)


def test_a_reference_finds_the_defaults_of_the_chosen_architecture():
    assert load_config("smoke", ["data.length=${model.horizon}00"]).data.length == 100


def test_model_settings_take_numpys_numbers_and_keep_their_architecture():
    assert ModelConfig(patch=np.int64(1), dropout=np.float32(0)) == ModelConfig()
    with pytest.raises(InputError, match="not the settings of patch_moirai"):
        replace(ModelConfig(history=128), architecture="patch_moirai")
