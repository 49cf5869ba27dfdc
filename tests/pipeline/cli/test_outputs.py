"""What every command that writes a file must keep: its inputs, and the file's permissions."""

import os
import shutil
import stat
import sys

import numpy as np
import pytest

from tsloom.models.config import BUNDLED

FORECAST = "forecast data.csv --horizon=2 --model=model"
BACKTEST = "backtest data.csv --horizon=2 --origins=2 --no-peers --model=model"
SAMPLE = "sample my.yaml --series=1"
SCHEDULE = "schedule my.yaml --cron=@daily --time-zone=UTC --env-file=env"
CONFIG = ["my.yaml", "base.yaml", "data.csv"]
MODEL = ["data.csv", "model/config.json", "model/model.safetensors"]


@pytest.fixture
def home(tmp_path):
    values = np.random.default_rng(0).normal(size=300)
    rows = "".join(f"{step},{value:.3f}\n" for step, value in enumerate(values))
    (tmp_path / "data.csv").write_text(f"step,y\n{rows}")
    (tmp_path / "base.yaml").write_text("extends: smoke\nevaluate: {files: [data.csv]}\n")
    (tmp_path / "my.yaml").write_text("extends: base.yaml\n")
    (tmp_path / "env").write_text("A=1\n")
    shutil.copytree(BUNDLED, tmp_path / "model")
    return tmp_path


@pytest.fixture
def tsloom(cli, home):
    return lambda line: cli(home, *line.split(), HOME=home)


@pytest.mark.parametrize(
    ("command", "suffix", "inputs"),
    [
        (f"{FORECAST} --out", ".json", MODEL),
        (f"{FORECAST} --plot", ".png", MODEL),
        (f"{BACKTEST} --out", ".json", MODEL),
        (f"{SAMPLE} --out", ".png", CONFIG),
        (f"{SCHEDULE} --out", "", [*CONFIG, "env"]),
        (f"{SCHEDULE} --log", "", [*CONFIG, "env"]),
    ],
)
def test_no_output_replaces_an_input_by_any_name(tsloom, home, command, suffix, inputs):
    for number, name in enumerate(inputs):
        before, names = (
            (home / name).read_bytes(),
            [f"soft{number}{suffix}", f"hard{number}{suffix}"],
        )
        (home / names[0]).symlink_to(name)
        (home / names[1]).hardlink_to(home / name)
        for out in names + [name, f"~/{name}"] * name.endswith(suffix):
            refused = tsloom(f"{command}={out}")
            assert (refused.code, "would replace" in refused.stderr) == (2, True), refused.stderr
        assert (home / name).read_bytes() == before


def test_no_output_replaces_another_or_an_input_in_its_folder(tsloom, home):
    (home / "next.png").symlink_to("next.csv")
    (home / "tsloom-nightly.timer").symlink_to("my.yaml")
    for command in (
        f"{FORECAST} --out=next.csv --plot=next.png",
        f"{SCHEDULE} --out=same --log=same",
        f"{SCHEDULE} --format=systemd --out=.",
    ):
        assert "would replace" in tsloom(command).stderr
    assert not (home / "tsloom-nightly.service").exists()
    assert "is not empty" in tsloom("finetune data.csv --model=model --out=~/model").stderr


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (f"{FORECAST} --out", "out.csv"),
        (f"{FORECAST} --plot", "out.png"),
        (f"{BACKTEST} --out", "out.csv"),
        (f"{SAMPLE} --out", "out.png"),
        (f"{SCHEDULE} --out", "out"),
    ],
)
def test_an_output_in_the_home_folder_keeps_its_permissions(tsloom, home, command, name):
    (home / name).touch(0o600)
    done = tsloom(f"{command}=~/{name}".replace(" data.csv", " ~/data.csv"))
    assert done.code == 0, done.stderr
    written = (home / name).stat()
    assert (written.st_size > 0, stat.S_IMODE(written.st_mode)) == (True, 0o600)
    assert not (home / "~").exists()


@pytest.mark.parametrize("command", ["inspect", "certify --resamples=20"])
def test_a_file_to_read_may_be_in_the_home_folder(tsloom, command):
    done = tsloom(f"{command} ~/data.csv")
    assert done.code == 0, done.stderr


def test_a_pipe_is_written_to_and_stays_a_pipe(tsloom, home):
    os.mkfifo(pipe := home / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        assert tsloom(f"{SCHEDULE} --out=pipe").code == 0
        assert (b"nightly" in reader.read(), pipe.is_fifo()) == (True, True)


def test_a_finetuning_that_is_stopped_while_it_saves_leaves_no_half(tsloom, home, monkeypatch):
    replace = os.replace

    def stop_at_the_settings(old, new):
        if str(new).endswith("config.json"):
            raise KeyboardInterrupt
        replace(old, new)

    monkeypatch.setattr(os, "replace", stop_at_the_settings)
    assert tsloom("finetune data.csv --steps=1 --horizon=2 --out=tuned").code == 130
    assert list((home / "tuned").iterdir()) == []


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("lake ls --lake=hf://datasets/a/b", "a package is missing"),
        ("plan smoke --lake=hf://datasets/a/c", "a package is missing"),
        ("lake ls --lake=fsspec+nothing://a", "Check its spelling"),
        ("forecast hf://datasets/a/b/c.csv --horizon=1", "Give a path on this machine"),
        (f"{FORECAST} --out=s3://key:secret@a/b.csv", "s3://a/b.csv is a URI"),
    ],
)
def test_a_uri_that_cannot_be_used_is_named_without_a_traceback(
    tsloom, monkeypatch, command, words
):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    refused = tsloom(command)
    assert (refused.code, "Traceback" in refused.stderr) == (2, False), refused.stderr
    assert words in refused.stderr
    assert "secret" not in refused.stderr
