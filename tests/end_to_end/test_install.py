"""tsloom installed outside the checkout. The git URL installs the last commit."""

import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from end_to_end.commands import add_files_named_like_source_roots, tsloom
from support import ROOT

pytestmark = pytest.mark.install


def built_wheel(scratch):
    subprocess.run([sys.executable, "-m", "build", "-n", "-o", scratch, ROOT], check=True)
    return next(scratch.glob("*.whl"))


def git_url(scratch):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [built_wheel, git_url])
def test_smoke_runs_beside_a_users_own_tasks_and_pipeline_files(source, tmp_path):
    environment, project = tmp_path / "environment", tmp_path / "project"
    venv.create(environment)
    # Borrows the dependencies alone: a folder named in a .pth file has its own .pth files ignored,
    # and one of those is what points at the checkout.
    packages = next(environment.glob("lib/*/site-packages"))
    (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    install = ["-m", "pip", "install", "-q", "--no-deps", "--ignore-installed", source(tmp_path)]
    subprocess.run([environment / "bin/python", *install], check=True, cwd=tmp_path)
    installed = {path.name for path in packages.iterdir() if path.is_dir() and "." not in path.name}
    assert installed - {"__pycache__"} == {"tsloom", "tsloom_tasks", "tsloom_pipeline"}

    project.mkdir()
    add_files_named_like_source_roots(project)
    run = tsloom(project, "run", "smoke", "--json", program=environment / "bin/tsloom")
    assert {stage["status"] for stage in run.stages.values()} == {"ran"}
    assert Path(run.json["report"]).is_relative_to(project)
