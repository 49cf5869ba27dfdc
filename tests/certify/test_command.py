import json
import subprocess
import sys

import numpy as np
import pytest

from tsloom.certify import Settings, certify, certify_file
from tsloom.errors import InputError

QUICK = Settings(max_order=2, resamples=20)
NOISE = np.random.default_rng(0).standard_normal((2, 200))


@pytest.fixture
def long_file(tmp_path):
    """Shop a is noise with one day absent, b a random walk, and c too short."""
    days = np.delete(np.datetime64("2024-01-01") + np.arange(201), 100)
    shops = {"a": NOISE[0], "b": NOISE[1].cumsum(), "c": NOISE[0, :5]}
    lines = [
        f"{shop},{day},{value},{other}"
        for shop, values in shops.items()
        for day, value, other in zip(days, values, NOISE[1, ::-1], strict=False)
    ]
    path = tmp_path / "shops.csv"
    path.write_text("\n".join(["unique_id,ds,[bold]sales,visits", *lines]))
    return path


def test_each_id_gets_its_own_model(long_file):
    heard = []
    results = certify_file(long_file, ["[bold]sales"], settings=QUICK, warn=heard.append)
    assert list(results) == ["a", "b"]
    assert results["a"].certificate == certify(NOISE[0], QUICK).certificate
    assert "Id 'a': 1 of 199 time steps" in heard[0]
    assert "Id 'c' is skipped" in heard[-1]


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"targets": ["visit"]}, "Did you mean visits"),
        ({"ids": ["z"]}, "It has: a, b, c"),
        ({"ids": ["c"]}, "5 rows are too few"),
    ],
)
def test_a_wrong_choice_is_named(long_file, choice, message):
    with pytest.raises(InputError, match=message):
        certify_file(long_file, **choice)


def test_the_command_prints_strict_json_and_stays_light(long_file):
    command = [sys.executable, "-X", "importtime", "-m", "tsloom_pipeline", "certify", long_file]
    done = subprocess.run([*command, "--json"], capture_output=True, text=True, check=True)
    a, b = json.loads(done.stdout, parse_constant=pytest.fail)["results"]
    assert (a["id"], a["columns"], a["bound"]) == ("a", ["[bold]sales", "visits"], 3)
    assert (b["verdict"], b["certificate"]) == ("nonstationary", None)
    lines = done.stderr.splitlines()
    assert all(line.startswith(("import time:", "Warning: Id")) for line in lines)
    assert not {line.split("|")[-1].strip() for line in lines} & {"torch", "ray", "mlflow"}
