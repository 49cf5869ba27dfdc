"""tsloom installed outside the checkout. The git URL installs the last commit."""

from pathlib import Path

import pytest

from end_to_end.commands import add_files_named_like_source_roots, tsloom
from end_to_end.environments import built_wheel, environment_with, git_url

pytestmark = pytest.mark.install


@pytest.mark.parametrize("source", [built_wheel, git_url])
def test_smoke_runs_beside_a_users_own_tasks_and_pipeline_files(source, tmp_path):
    environment, project = environment_with(source(tmp_path), tmp_path), tmp_path / "project"
    packages = next(environment.glob("lib/*/site-packages"))
    installed = {path.name for path in packages.iterdir() if path.is_dir() and "." not in path.name}
    assert installed - {"__pycache__"} == {"tsloom", "tsloom_tasks", "tsloom_pipeline"}

    project.mkdir()
    add_files_named_like_source_roots(project)
    run = tsloom(project, "run", "smoke", "--json", program=environment / "bin/tsloom")
    assert {stage["status"] for stage in run.stages.values()} == {"ran"}
    assert Path(run.json["report"]).is_relative_to(project)

    (project / "y.csv").write_text("y\n5\n5\n5\n")
    forecast = tsloom(
        project, "forecast", "y.csv", "--horizon=1", program=environment / "bin/tsloom"
    )
    assert forecast.stdout.splitlines()[1:] == [",y,4" + ",5.0" * 10], forecast.stderr
