"""Reads, writes and leases on an S3 server that fails, or while a signal arrives."""

import io
import os
import pickle
import signal
import subprocess
import sys
import time
from datetime import timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from operations.store_proxy import CUT, DROP
from support import make_dataset
from tsloom.corpus.files import batches_of, naming
from tsloom.errors import DamagedFileError, StoreError, TsloomError
from tsloom.lake import outages
from tsloom.lake.dataset import Dataset
from tsloom.lake.storage import Location
from tsloom_pipeline.engine import locks

pytestmark = pytest.mark.operations

AS_A_COMMAND = "from tsloom_pipeline.cli.exits import run_command; run_command(write)"


@pytest.fixture
def file(proxy):
    file = Location.of(proxy.uri) / "nights.json"
    file.write_bytes(b"old")
    return file


def python(code, *arguments):
    return subprocess.Popen([sys.executable, "-c", code, *arguments], stderr=subprocess.PIPE)


@pytest.mark.parametrize(
    ("number", "moment", "caller"),
    [
        (signal.SIGTERM, "?uploads", AS_A_COMMAND),
        (signal.SIGINT, "?uploads", "write()"),
        (signal.SIGKILL, "partNumber", "write()"),
    ],
)
def test_a_signal_leaves_the_old_object_or_the_new(proxy, file, number, moment, caller):
    def strike(request):
        if moment in request:
            writer.send_signal(number)
            time.sleep(0.2)

    proxy.fault = strike
    writer = python(
        "import signal, sys; from tsloom.lake.storage import Location\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "def write(): (Location.of(sys.argv[1]) / 'nights.json').write_bytes(b'new')\n" + caller,
        proxy.uri,
    )
    said = writer.communicate()[1]
    assert writer.returncode in (-number, 128 + number), said
    assert file.read_bytes() == (b"old" if number == signal.SIGKILL else b"new")


def test_an_upload_that_loses_a_part_is_not_completed(proxy, file):
    proxy.fail(403, 99, "partNumber=2")
    with pytest.raises(StoreError, match="INVALID_ACCESS_KEY_ID"):
        file.write_bytes(bytes(11 * 2**20))
    assert file.read_bytes() == b"old"


@pytest.mark.parametrize("new", [b"a longer one", b"a", b""])
def test_a_read_that_meets_an_overwrite_gives_a_whole_version(proxy, s3, file, new):
    left = [new]
    proxy.fault = lambda request: (
        s3.write(file.path, left.pop()) if left and request.startswith("GET") else None
    )
    assert file.read_bytes() == new


@pytest.mark.parametrize("fault", [503, 500, 502, DROP])
def test_every_kind_of_call_rides_out_errors(proxy, file, fault, monkeypatch):
    monkeypatch.setattr(outages, "_FIRST_PAUSE", 0.01)
    calls = [file.exists, file.read_bytes, file.parent.children, lambda: file.write_bytes(b"new")]
    answers = []
    for call in [*calls, file.read_bytes, file.remove, file.exists]:
        proxy.fail(fault, 2)  # Arrow itself tries twice
        answers.append(call())
    assert answers == [True, b"old", ["nights.json"], None, b"new", None, False]


@pytest.mark.parametrize("moment", ["partNumber", "?uploadId"])
@pytest.mark.parametrize("fault", [503, CUT])
def test_a_write_rides_out_errors_at_each_of_its_steps(proxy, file, fault, moment):
    proxy.fail(fault, 2, moment)
    file.write_bytes(b"new")
    assert file.read_bytes() == b"new"


@pytest.mark.parametrize("verify", [False, True])
def test_a_failing_store_is_never_called_a_damaged_shard(proxy, s3, verify, monkeypatch):
    made = make_dataset(proxy.uri, 8)
    whole = made.read(0, 8)
    for fault, passed in ((503, 0), (CUT, 0), (503, 1)):  # the footer, and then a row group
        faults = iter([None] * passed + [fault] * 2)
        proxy.fault = lambda request, faults=faults: (
            next(faults, None) if "GET" in request else None
        )
        data = Dataset(made.folder, made.shards, verify) if verify else made
        assert data.read(0, 8) == whole

    monkeypatch.setattr(outages, "PATIENCE_SECONDS", 0.5)
    proxy.fail(503, 999, "GET")
    message = r"kept failing.*(SLOW_DOWN|SERVICE_UNAVAILABLE).*run the same command"
    with pytest.raises(StoreError, match=message) as ended:
        Dataset(made.folder, made.shards, verify)
    assert s3.secret not in str(ended.value)

    proxy.fault = lambda request: None
    (shard := made.folder / made.shards[0].name).write_bytes(b"junk")
    with pytest.raises(DamagedFileError) as damaged:
        Dataset(made.folder, made.shards, verify)
    assert pickle.loads(pickle.dumps(damaged.value)).place == shard


def test_a_corpus_file_is_read_once_through_errors_and_is_not_blamed(proxy, file, monkeypatch):
    rows = pa.table({"y": range(30_000)})
    pq.write_table(rows, content := io.BytesIO(), row_group_size=10_000)
    file.write_bytes(content.getvalue())
    for before in range(3):
        batches = batches_of(file)
        read = [next(batches) for _ in range(before)]
        proxy.fail(503, 2, "GET")
        assert pa.Table.from_batches([*read, *batches]) == rows

    monkeypatch.setattr(outages, "PATIENCE_SECONDS", 0.5)
    proxy.fail(503, 999, "GET")
    with pytest.raises(StoreError, match="kept failing"), naming(file):
        list(batches_of(file))


def test_refused_credentials_are_not_tried_again(proxy, file):
    proxy.fail(403, 999)
    proxy.requests.clear()
    with pytest.raises(StoreError, match=r"ACCESS_DENIED.*AWS_ACCESS_KEY_ID"):
        file.read_bytes()
    assert len(proxy.requests) <= 2


def test_neither_a_stop_nor_the_clean_up_after_an_outage_waits_again(proxy, file, monkeypatch):
    monkeypatch.setattr(outages, "_BRIEF_SECONDS", 0)
    proxy.fail(503, 999)
    proxy.requests.clear()
    try:
        raise KeyboardInterrupt
    except KeyboardInterrupt:
        with pytest.raises(StoreError):
            file.exists()
    assert len(proxy.requests) == 2
    outages.health(file.root).down_since -= outages.PATIENCE_SECONDS
    with pytest.raises(StoreError):
        file.exists()
    assert len(proxy.requests) == 4


def test_a_worker_that_starts_during_an_outage_waits_too(proxy, file):
    proxy.fail(DROP, 4)
    worker = python(
        "import pickle, sys; from tsloom.lake import outages; outages._BRIEF_SECONDS = 0\n"
        "assert pickle.loads(bytes.fromhex(sys.argv[1])).read_bytes() == b'old'",
        pickle.dumps(file).hex(),
    )
    assert worker.communicate()[1].count(b"Traceback") == worker.returncode == 0


def test_a_wait_for_a_lease_ends_and_names_its_holder(proxy, monkeypatch):
    monkeypatch.setattr(locks, "WAIT", timedelta(seconds=0.1))
    lock = Location.of(proxy.uri) / "lock"
    with locks.exclusive(lock):
        message = f"Gave up .* held by process {os.getpid()} on .*run the same command"
        with pytest.raises(TsloomError, match=message), locks.exclusive(lock):
            pytest.fail("two holders")
        assert len(lock.files()) == 1
    assert not locks.is_held(lock)
