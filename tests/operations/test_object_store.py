"""The whole pipeline on a real S3-protocol server."""

import json
import signal

import pytest

from end_to_end.commands import Command, tsloom
from operations.recovery import ONE_WORKER, SMALL, assert_mlflow_matches, at, flip, weights
from operations.services import end, free_port

pytestmark = pytest.mark.operations


def test_every_stage_and_lake_command_works_and_leaks_nothing(s3, tmp_path):
    lake = ("--lake", s3.uri_with_credentials("smoke"))
    said = []

    def command(*arguments):
        done = tsloom(tmp_path, *arguments, *lake, AWS_EC2_METADATA_DISABLED="true")
        said.append(done.stdout + done.stderr + done.calls_out)
        assert done.calls_out == ""
        return done

    first = command("run", "smoke", "--json")
    assert {stage["status"] for stage in first.stages.values()} == {"ran"}
    assert b"<html" in s3.read(first.json["report"])
    assert "Nothing to do" in command("run", "smoke").stdout

    shard = f"{first.stages['generate-train']['path']}/series-000000000000-000000001023.parquet"
    whole = s3.read(shard)
    s3.write(shard, flip(whole))
    verified = command("lake", "verify")
    assert (verified.code, shard in verified.stdout) == (1, True)
    command("run", "smoke", "--only", "generate-train,report", "--json")
    assert s3.read(shard) == whole
    assert command("lake", "verify").code == 0

    command("run", "smoke", "--only", "report", "--force")
    old_report = first.stages["report"]["path"]
    listed = {one["path"]: one["state"] for one in command("lake", "ls", "--json").json["stages"]}
    assert (len(listed), listed[old_report]) == (len(first.stages) + 1, "superseded")
    removed = command("lake", "gc", "--delete", "--json").json["garbage"]
    assert [one["path"] for one in removed] == [old_report]
    assert not [path for path in s3.paths("lakes/smoke") if f"s3://{path}".startswith(old_report)]

    written = [s3.read(path) for path in s3.paths("lakes/smoke")]
    written += [file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()]
    for secret in (s3.key, s3.secret):
        assert not any(secret.encode() in content for content in written)
        assert not any(secret in text for text in said)


def test_a_killed_driver_holds_up_neither_of_the_two_that_follow(s3, undisturbed_alone, tmp_path):
    run = ("run", SMALL, ONE_WORKER, "--lake", "s3://lakes/shared", "--json")
    s3.write("lakes/shared/note.txt", b"mine")
    killed = Command(tmp_path, *run, **s3.variables)
    killed.wait(until=lambda: any("checkpoint.json" in path for path in s3.paths("lakes/shared")))
    end(at(killed, lambda: True))
    assert killed.wait().code in (-signal.SIGKILL, 0)
    twins = [Command(tmp_path, *run, **s3.variables) for _ in range(2)]
    assert sorted(twin.wait().stages["report"]["status"] for twin in twins) == ["cached", "ran"]
    assert sum("Waiting for another run" in twin.stderr for twin in twins) >= 1
    for twin in twins:
        assert twin.stages["pretrain-main"]["resumed_from_step"] >= 40
        assert s3.read(f"{twin.json['model']}/model.safetensors") == weights(undisturbed_alone)
        assert_mlflow_matches(twin.json, undisturbed_alone)


def test_a_store_that_cannot_be_used_is_named_before_any_work(s3, tmp_path):
    down = s3.variables | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{free_port()}"}
    for lake, variables in (("s3://no-such-bucket/lake", s3.variables), ("s3://lakes/a", down)):
        refused = tsloom(tmp_path, "run", "smoke", "--lake", lake, **variables)
        assert (refused.code, len(refused.stderr.splitlines())) == (2, 1), refused.stderr
        assert "Check that the bucket exists" in refused.stderr
    doctor = tsloom(tmp_path, "doctor", "smoke", "--lake", "s3://lakes/a", "--json", **down)
    failed = [one["name"] for one in json.loads(doctor.stdout)["checks"] if one["status"] != "ok"]
    assert (doctor.code, failed) == (2, ["lake"])
