"""Jobs on a real two-node Ray cluster, with a real MLflow server."""

import io
import json
import shutil
import signal
import socket
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from end_to_end.commands import GUARD, mlflow_runs, tsloom
from end_to_end.environments import built_wheel, environment_with
from operations.recovery import (
    ONE_WORKER,
    SMALL,
    assert_mlflow_matches,
    assert_recovered,
    at,
    checkpoints,
    copy_series,
    reached,
    weights,
)
from support import ROOT

pytestmark = pytest.mark.operations


@pytest.fixture
def nobody():
    """A URL that refuses. Its port is held, or another test's server could take it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def findings(doctor, status):
    checks = json.loads(doctor.stdout)["checks"]
    return {check["name"]: check["message"] for check in checks if check["status"] == status}


def test_a_job_on_s3_trains_on_both_nodes_equals_an_embedded_run_and_leaks_no_credential(
    cluster, s3, mlflow, in_mlflow, undisturbed, tmp_path
):
    walk = np.random.default_rng(0).standard_normal(100).cumsum()
    pl.DataFrame({"load": walk}).write_csv(tmp_path / "my data.csv")
    submit = ("submit", SMALL, *in_mlflow, "evaluate.files=my data.csv", "--lake=s3://lakes/job")
    job = cluster.start(tmp_path, *submit, "--json")
    at(job, lambda: "done  generate-train" in job.stderr)  # so the log is streamed
    assert s3.read(f"{job.wait().json['model']}/model.safetensors") == weights(undisturbed)
    assert_mlflow_matches(job.json, undisturbed)
    training = json.loads(s3.read(f"{job.stages['pretrain-main']['path']}/manifest.json"))
    assert training["details"]["nodes"] == 2
    assert "my data" in pl.read_parquet(s3.read(job.json["results"]))["dataset"]
    assert mlflow_runs(job.json)[1].info.run_name == "small"
    assert job.calls_out == ""
    for line in job.stderr.splitlines():
        assert line.startswith(("Submitted job ", "done ", "  ... ")), line

    files = [file for root in (cluster.logs, mlflow.folder) for file in root.rglob("*")]
    written = {file: file.read_bytes() for file in files if file.is_file()}
    written |= {path: s3.read(path) for path in s3.paths("lakes/job")}
    written["log"] = (job.stdout + job.stderr).encode()
    for secret in (s3.secret, s3.key, cluster.token):
        assert [name for name, content in written.items() if secret.encode() in content] == []


def test_a_job_from_a_wheel_detaches_stops_and_resumes(
    cluster, in_mlflow, undisturbed_alone, tmp_path
):
    wheel = {"program": environment_with(built_wheel(tmp_path), tmp_path) / "bin/tsloom"}
    submit = ("submit", SMALL, ONE_WORKER, *in_mlflow)
    detached = cluster.run(tmp_path, *submit, "--detach", **wheel)
    assert detached.code == 0, detached.stderr
    job = detached.stdout.strip()
    # Held still before all else, or it could finish while the commands below start up.
    at(cluster.command, lambda: checkpoints(tmp_path))
    for worker in cluster.processes("ray::_train"):
        worker.suspend()
    follower = cluster.start(tmp_path, "job", "logs", job, "--follow")
    at(follower, lambda: follower.stderr).signal_group(signal.SIGINT)
    assert (follower.wait().code, "The job goes on." in follower.stderr) == (130, True)
    assert cluster.run(tmp_path, "job", "status", job, "--json").json["status"] == "running"
    assert cluster.run(tmp_path, "job", "stop", job, "--json").json["status"] == "stopped"
    log = cluster.run(tmp_path, "job", "logs", job, "--follow")
    assert (log.code, "done  generate-train" in log.stderr) == (143, True)
    assert job in cluster.run(tmp_path, "job", "ls").stdout

    resumed = cluster.run(tmp_path, *submit, "--json", **wheel)
    assert resumed.stages["pretrain-main"]["resumed_from_step"] >= 40
    assert_recovered(resumed, undisturbed_alone)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_bug_in_the_loop_fails_once_with_its_own_traceback(cluster, in_mlflow, tmp_path, workers):
    """The bug is in the submitter's copy of the code alone."""
    shutil.copytree(ROOT / "tsloom", tmp_path / "checkout" / "tsloom")
    loop, hits = tmp_path / "checkout/tsloom/training/loop.py", tmp_path / "hits"
    line = "share = next(shares)\n"
    bug = [
        "if step == 3 and stepper.rank == stepper.workers - 1:\n",
        f"    print('hit', file=open({str(hits)!r}, 'a'), flush=True)\n",
        "    share_of_nothing = step / 0\n",
    ]
    assert line in loop.read_text()
    loop.write_text(loop.read_text().replace(line, (" " * 16).join([line, *bug])))
    job = cluster.run(
        tmp_path,
        *("submit", SMALL, *in_mlflow, f"train.workers={workers}", "data.series=256"),
        PYTHONPATH=f"{GUARD}:{tmp_path / 'checkout'}",
    )
    assert (job.code, hits.read_text()) == (1, "hit\n")
    assert "share_of_nothing = step / 0" in job.stderr
    assert "Stage pretrain-main failed. ZeroDivisionError" in job.stderr.splitlines()[-1]


def test_mistakes_come_back_as_exit_2_with_their_mend(cluster, s3, nobody, tmp_path):
    for refused, message in [
        (cluster.run(tmp_path, "submit", SMALL, RAY_AUTH_TOKEN="wrong"), "Set RAY_AUTH_TOKEN"),
        (tsloom(tmp_path, "submit", SMALL, "--address", cluster.url), "Set RAY_AUTH_TOKEN"),
        (tsloom(tmp_path, "submit", SMALL, "--address", nobody), "No Ray Jobs API answers"),
        (cluster.run(tmp_path, "job", "status", "nope"), "There is no job nope"),
        (cluster.run(tmp_path, "submit", SMALL, "train.workers=3"), "Set train.workers=2"),
        (
            cluster.run(tmp_path, "submit", SMALL, "--lake", "s3://lakes/a"),
            "needs an MLflow server",
        ),
        (
            cluster.run(tmp_path, "submit", SMALL, "--lake", s3.uri_with_credentials("a")),
            "holds a credential",
        ),
        (cluster.run_attached(tmp_path, "run", SMALL), "has no tsloom. Use `tsloom submit`"),
    ]:
        assert (refused.code, refused.stdout) == (2, ""), refused.stderr
        assert message in refused.stderr
        assert len(refused.stderr.splitlines()) <= 2, refused.stderr
        assert s3.secret not in refused.stderr


def test_the_doctor_passes_a_sound_cluster_and_names_each_fault(
    cluster, in_mlflow, nobody, tmp_path
):
    doctor = ("doctor", SMALL, *in_mlflow, "--lake", "s3://lakes/doctor", "--json")
    sound = cluster.run(tmp_path, *doctor)
    assert sound.json["ok"]
    assert {"lake", "mlflow", "versions", "workers", "disk"} <= findings(sound, "ok").keys()

    (tmp_path / "numpy-1.0.dist-info").mkdir()
    (tmp_path / "numpy-1.0.dist-info/METADATA").write_text("Name: numpy\nVersion: 1.0\n")
    odd = cluster.add_node(PYTHONPATH=f"{GUARD}:{tmp_path}", AWS_ENDPOINT_URL=nobody)
    try:
        ill = cluster.run(tmp_path, *doctor, "train.device=cuda")
    finally:
        cluster.kill_node(odd)
        cluster.await_nodes(2)
    failed = findings(ill, "failed")
    assert (ill.code, set(failed)) == (2, {"versions", "lake", "workers"})
    assert f"has numpy 1.0, and the driver has {np.__version__}" in failed["versions"]
    assert failed["lake"].startswith("Node ")
    assert "AWS_*" in failed["lake"]
    assert "Set train.device=cpu" in failed["workers"]


def test_a_night_goes_through_the_jobs_api(cluster, in_mlflow, tmp_path):
    night = ("nightly", SMALL, *in_mlflow, ONE_WORKER, "data.series=256", "train.steps=5")
    night += (
        "nightly.model=remote",
        "--lake",
        "s3://lakes/night",
        "--date",
        "2027-01-01",
        "--json",
    )
    summary = cluster.run(tmp_path, *night).json
    assert (summary["night"], summary["version"], summary["promoted"]) == ("2027-01-01", 1, True)


def losses(command):
    progress = Path(command.json["model"]).with_name("progress.json")
    return [row["train_loss"] for row in json.loads(progress.read_text())["history"]]


def test_a_lost_node_is_waited_for_and_fewer_workers_or_a_new_node_go_on(
    cli, cluster, in_mlflow, undisturbed, tmp_path
):
    copy_series(undisturbed, tmp_path)
    submit = ("submit", SMALL, *in_mlflow, "--json")
    job = at(cluster.start(tmp_path, *submit, "cluster.wait=3"), lambda: checkpoints(tmp_path))
    cluster.kill_node(cluster.node)
    assert job.wait().code == 1
    assert "No node came in 3 s" in job.stderr

    (elsewhere := tmp_path / "elsewhere").mkdir()
    shutil.copytree(tmp_path / "data_lake", elsewhere / "data_lake")
    alone = cli(elsewhere, "run", SMALL, ONE_WORKER, "--json")
    assert alone.stages["pretrain-main"]["resumed_from_step"] >= 40
    # Other batches would change these by tens of percent; rounding does not.
    assert losses(alone) == pytest.approx(losses(undisturbed), rel=2e-3)
    assert np.std(losses(undisturbed)[-20:]) > 0.05
    assert weights(alone) != weights(undisturbed)

    # As KubeRay starts a GPU pod. It shows that the cluster can grow, and takes none of this work.
    kept = cluster.add_node(labels={"tsloom/only": "gpu"}, RAY_NODE_TYPE_NAME="gpu-workers")
    late = cluster.run(tmp_path, *submit, "cluster.wait=3")
    assert late.code == 2, late.stderr
    assert "did not grow in 3 s" in late.stderr
    assert "tsloom/only=gpu take GPU work alone" in late.stderr

    job = cluster.start(tmp_path, *submit)
    at(job, lambda: "Waiting up to 600 s (cluster.wait) for the cluster to grow" in job.stderr)
    node = cluster.add_node()
    at(job, reached(tmp_path, 200))
    cluster.kill_node(node)
    at(job, lambda: "Waiting up to 600 s (cluster.wait) for a node" in job.stderr)
    cluster.node = cluster.add_node()
    assert job.wait().stages["pretrain-main"]["resumed_from_step"] >= 200
    assert_recovered(job, undisturbed)
    cluster.kill_node(kept)
    cluster.await_nodes(2)


def test_a_job_brings_its_plug_ins_and_reads_a_corpus_on_s3(cluster, s3, in_mlflow, tmp_path):
    shutil.copytree(ROOT / "examples" / "own_model", tmp_path, dirs_exist_ok=True)
    walks = np.random.default_rng(0).standard_normal((20, 100)).cumsum(axis=1)
    rows = {"id": np.repeat(range(20), 100), "step": np.tile(range(100), 20), "y": walks.ravel()}
    pl.DataFrame(rows).write_parquet(file := io.BytesIO())
    s3.write("s3://lakes/corpus/part-0.parquet", file.getvalue())
    own = ("plugins=[gru.py, spikes.py]", "model.architecture=gru", "evaluate.experiments=spikes")
    corpus = ("data.families.corpus.path=s3://lakes/corpus", "train={workers: 1, steps: 5}")
    job = cluster.run(
        tmp_path, "submit", SMALL, *in_mlflow, *own, *corpus, "--lake=s3://lakes/own", "--json"
    )
    assert job.code == 0, job.stderr
    assert b"20 usable series" in s3.read(f"{job.stages['generate-train']['path']}/card.md")
    assert "old spike" in pl.read_parquet(s3.read(job.json["results"]))["dataset"]
