"""Faults injected into embedded runs. Those of nodes are in test_cluster.py."""

import json
import re
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from end_to_end.commands import Command, mlflow_runs, tsloom
from operations.recovery import (
    ONE_WORKER,
    SMALL,
    assert_mlflow_matches,
    assert_recovered,
    at,
    checkpoints,
    flip,
    is_published,
    weights,
)
from operations.services import end, family, titled

pytestmark = pytest.mark.operations

RUN = ("run", SMALL, "--json")
RUN_ALONE = (*RUN, ONE_WORKER)


def kill_one(command, title):
    found = []
    at(command, lambda: found.extend(titled(command.process, title)) or found)
    found[-1].kill()


def kill_driver(command):
    """kill -9 of the driver alone. Returns what it leaves running."""
    started = family(command.process)
    command.process.kill()
    assert command.wait().code == -signal.SIGKILL
    _, alive = psutil.wait_procs(started[1:], timeout=20)
    left = [p.cmdline() for p in alive if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]
    end(command)
    return left


def test_a_killed_generation_task_and_training_workers_are_replaced(undisturbed, tmp_path):
    run = Command(tmp_path, *RUN)
    at(run, lambda: any(tmp_path.glob("data_lake/generate/*/*/series-*2047.parquet")))
    kill_one(run, "ray::_write")
    for step in (40, 200):
        at(run, lambda step=step: [c for c in checkpoints(tmp_path) if int(c.name[5:]) >= step])
        kill_one(run, "ray::RayTrainWorker")
    assert run.wait().stages["pretrain-main"]["resumed_from_step"] >= 200
    assert run.stderr.count("Going on from the last checkpoint") == 2
    assert_recovered(run, undisturbed)


def test_a_lone_training_worker_and_an_evaluation_task_are_replaced(undisturbed_alone, tmp_path):
    run = at(Command(tmp_path, *RUN_ALONE), lambda: checkpoints(tmp_path))
    kill_one(run, "ray::_train")
    kill_one(run, "ray::cell_errors")
    assert run.wait().stages["pretrain-main"]["resumed_from_step"] >= 40
    assert_recovered(run, undisturbed_alone)


def test_the_driver_is_killed_in_each_stage(undisturbed, tmp_path):
    lake = tmp_path / "data_lake"
    for stage, moment in [
        ("generate-train", lambda: any(lake.glob("generate/*/*/series-*2047.parquet"))),
        ("pretrain-main", lambda: checkpoints(tmp_path)),
        ("evaluate-context", lambda: any(lake.glob("evaluate/*/.lock"))),
        ("report", lambda: any(lake.glob("report/*/.lock"))),
    ]:
        assert kill_driver(at(Command(tmp_path, *RUN), moment)) == []
        assert not is_published(tmp_path, stage)
    last = tsloom(tmp_path, *RUN)
    assert last.stages["pretrain-main"]["resumed_from_step"] >= 40
    assert_recovered(last, undisturbed)


def test_sigterm_while_ray_starts(tmp_path):
    stopped = Command(tmp_path, *RUN_ALONE)
    at(stopped, lambda: titled(stopped.process, "raylet"))
    stopped.process.terminate()
    assert (stopped.wait().code, stopped.survivors) == (143, []), stopped.stderr
    assert stopped.stderr.endswith("Run the same command again to go on from here.\n")


@pytest.mark.parametrize("file", ["optimizer.safetensors", "checkpoint.json"])
def test_sigterm_and_a_damaged_last_checkpoint(undisturbed_alone, tmp_path, file):
    stopped = at(Command(tmp_path, *RUN_ALONE), lambda: len(checkpoints(tmp_path)) > 1)
    stopped.process.terminate()
    assert (stopped.wait().code, stopped.survivors) == (143, []), stopped.stderr
    assert "Traceback" not in stopped.stderr
    *_, before, last = checkpoints(tmp_path)
    content = (last / file).read_bytes()
    # In the record, a digit of the step: it stays valid JSON.
    place = re.search(rb'"step": \d', content).end() - 1 if file.endswith(".json") else None
    (last / file).write_bytes(flip(content, place))
    verified = tsloom(tmp_path, "lake", "verify")
    assert (verified.code, str(last / file) in verified.stdout) == (1, True)

    resumed = tsloom(tmp_path, *RUN_ALONE)
    assert resumed.stages["pretrain-main"]["resumed_from_step"] == int(before.name[5:])
    assert f"{last / file} is damaged" in resumed.stderr
    assert_recovered(resumed, undisturbed_alone)


def test_damaged_shards_are_found_named_and_rebuilt(undisturbed_alone, tmp_path):
    generated = tsloom(tmp_path, *RUN_ALONE, "--only", "generate")
    shards = sorted(Path(generated.stages["generate-train"]["path"]).glob("*.parquet"))
    whole = {shard: shard.read_bytes() for shard in shards}
    untouched = shards[0].stat().st_mtime_ns
    shards[3].write_bytes(whole[shards[3]][:1000])
    shards[5].write_bytes(flip(whole[shards[5]]))
    shards[7].write_bytes(flip(whole[shards[7]], -200))  # in the footer, which no page covers
    run = tsloom(tmp_path, *RUN_ALONE)
    assert_recovered(run, undisturbed_alone)
    for number in (3, 5, 7):
        assert re.search(rf"{shards[number].name} .* Rebuilding it", run.stderr)

    # With nothing left to run, only `verify` reads a shard.
    shards[9].write_bytes(flip(whole[shards[9]]))
    verified = tsloom(tmp_path, "lake", "verify", "--json")
    assert verified.code == 1
    assert [one["path"] for one in json.loads(verified.stdout)["damage"]] == [str(shards[9])]
    again = tsloom(tmp_path, *RUN_ALONE)
    assert [name for name, s in again.stages.items() if s["status"] == "ran"] == ["generate-train"]
    assert_recovered(again, undisturbed_alone)
    assert {shard: shard.read_bytes() for shard in shards} == whole
    assert shards[0].stat().st_mtime_ns == untouched
    assert tsloom(tmp_path, "lake", "verify").code == 0


@pytest.fixture
def small_disk(tmp_path):
    (lake := tmp_path / "data_lake").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=100m", "tmpfs", lake]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    yield lake
    subprocess.run(["umount", "--lazy", lake], check=True)


def fill(disk):
    with (disk / "ballast").open("ab", buffering=0) as ballast, suppress(OSError):
        while True:
            ballast.write(bytes(2**20))


def test_a_full_disk_is_named_and_the_run_goes_on_once_there_is_room(
    undisturbed, small_disk, tmp_path
):
    too_large = tsloom(tmp_path, *RUN, "data.series=1e7")
    assert (too_large.code, "Free some space" in too_large.stderr) == (2, True)
    for moment in (
        lambda: any(small_disk.glob("generate/*/*/series-*2047.parquet")),
        lambda: checkpoints(tmp_path),
    ):
        run = at(Command(tmp_path, *RUN), moment)
        while run.process.poll() is None:  # again and again, since the run frees old checkpoints
            fill(small_disk)
            time.sleep(0.05)
        assert run.code == 1
        assert "The disk is full" in run.stderr.splitlines()[-1]
        assert "Traceback" not in run.stderr
        (small_disk / "ballast").unlink()
    assert tsloom(tmp_path, "lake", "verify").code == 0
    assert_recovered(tsloom(tmp_path, *RUN), undisturbed)


def test_two_drivers_on_one_lake_share_the_work_and_gc_spares_them(undisturbed_alone, tmp_path):
    twins = [Command(tmp_path, *RUN_ALONE) for _ in range(2)]
    # Another pipeline, which has the series and the training in common with those.
    cousin = Command(tmp_path, *RUN_ALONE, "evaluate.series=50", "mlflow.experiment=cousin")
    at(cousin, lambda: checkpoints(tmp_path))
    assert tsloom(tmp_path, "lake", "gc", "--older-than=0", "--delete", "--json").json["bytes"] == 0
    for driver in (*twins, cousin):
        assert_recovered(driver.wait(), undisturbed_alone)
    assert sorted(twin.stages["report"]["status"] for twin in twins) == ["cached", "ran"]
    assert len(list(tmp_path.glob("data_lake/pretrain/*/[0-9]*"))) == 1


def test_mlflow_goes_down_and_sync_fills_it_in(undisturbed_alone, mlflow, in_mlflow, tmp_path):
    run = at(Command(tmp_path, *RUN_ALONE, *in_mlflow), lambda: len(checkpoints(tmp_path)) > 1)
    mlflow.kill()
    try:
        assert weights(run.wait()) == weights(undisturbed_alone)
        assert "`tsloom sync` fills it in" in run.stderr
        assert tsloom(tmp_path, "sync").code == 1
    finally:
        mlflow.start()
    assert "report" not in mlflow_runs(run.json)[2]
    for _ in range(2):
        assert [one["status"] for one in tsloom(tmp_path, "sync", "--json").json["runs"]] == [
            "synced"
        ]
        assert_mlflow_matches(run.json, undisturbed_alone)

    # A store that has never heard of the run gets all of it, from a lake that has moved.
    shutil.move(tmp_path / "data_lake", tmp_path / "moved")
    elsewhere = f"sqlite:///{tmp_path}/other.db"
    synced = tsloom(tmp_path, "sync", f"mlflow.tracking_uri={elsewhere}", "--lake=moved", "--json")
    run_id = re.search(r"runs/(\w+)", synced.json["runs"][0]["detail"])[1]
    link = {"mlflow": {"tracking_uri": elsewhere, "run_id": run_id}}
    assert_mlflow_matches(run.json | link, undisturbed_alone)
