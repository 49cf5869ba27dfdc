"""The line that `tsloom schedule` writes, run by Debian's cron."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import psutil
import pytest

from end_to_end.commands import PATIENCE

pytestmark = pytest.mark.operations

TSLOOM = Path(sys.executable).with_name("tsloom")
CRON = shutil.which("cron", path=f"{os.environ['PATH']}:/usr/sbin")
ZONE = "Asia/Kathmandu"  # 5:45 ahead of UTC, so neither the hour nor the minute is the machine's

# Empty folders hide the machine's own crontabs and its daemon's lock, and mail goes nowhere.
PRIVATE_CRON = """
set -e
for folder in /run /var/spool/cron /etc/cron.d; do mount -t tmpfs -o mode=755 none $folder; done
if [ -e /etc/crontab ]; then mount --bind "$3" /etc/crontab; fi
mkdir -m 1730 /var/spool/cron/crontabs
{ echo 'MAILTO=""'; cat "$2"; } | crontab -
exec "$1" -f
"""


@contextmanager
def private_cron(crontab, empty):
    empty.touch(mode=0o644)
    command = ["unshare", "--mount", "sh", "-c", PRIVATE_CRON, "sh", CRON, crontab, empty]
    daemon = psutil.Popen(command, env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"})
    try:
        yield daemon
    finally:
        started = [daemon, *daemon.children(recursive=True)] if daemon.poll() is None else []
        for process in started:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(started, timeout=10)


def wait_for(condition, seconds, daemon, log):
    deadline = time.monotonic() + seconds
    while not condition():
        assert daemon.poll() is None, "cron stopped"
        assert time.monotonic() < deadline, log.read_text() if log.exists() else "it never fired"
        time.sleep(0.5)


def test_real_cron_runs_a_night_at_the_time_of_another_zone(tmp_path):
    if not CRON or subprocess.run(["unshare", "--mount", "true"]).returncode:
        pytest.skip("needs Debian's cron, and root for a mount namespace")
    folder = tmp_path / "Bo's 100% nights"
    folder.mkdir()
    crontab, log = tmp_path / "line", tmp_path / "logs" / "night.log"
    due = (datetime.now(ZoneInfo(ZONE)) + timedelta(seconds=90)).replace(second=0, microsecond=0)
    command = [TSLOOM, "schedule", "smoke", "generalization.sizes=[]", "train.workers=1"]
    command += ["--cron", f"{due.minute} {due.hour} {due.day} {due.month} *", "--time-zone", ZONE]
    command += ["--lake", "lake", "--log", log, "--out", crontab, "--json"]
    written = json.loads(subprocess.check_output(command, cwd=folder))
    assert written["next"][0] == due.isoformat()

    with private_cron(crontab, tmp_path / "empty") as daemon:
        wait_for(log.exists, 120, daemon, log)
        assert 0 <= time.time() - due.timestamp() < 30
        wait_for(lambda: not daemon.children(), PATIENCE, daemon, log)

    text = log.read_text()
    assert "failed with exit code" not in text, text
    assert "champion" in text
    nights = json.loads((folder / "lake" / "nightly" / "tsloom" / "nights.json").read_text())
    assert nights["champions"]
    assert f"{due:%Y-%m-%d}" in text
