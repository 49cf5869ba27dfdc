"""Run the paper's presets, copy the charts that the manual shows, and print each preset's claims.

    python benchmarks/publish_paper.py LAKE DATA_DIR [PRESET ...]

Stages that the lake already holds are not run again. Check the figures and verdicts of
docs/papers.md against the claims.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
LAW = DOCS.with_name("tsloom") / "suites/scaling/law.json"
# For each preset: a file of docs/charts, and the stage whose chart it is.
CHARTS = {
    "figures": {"figure_1_top": "compare/figure_1_top/context", "probe": "compare/probe/probe"},
    "generalization": {"against_n": "compare/sweep/generalization"},
    "dependence": {},
    "scaling": {"scaling": "evaluate-scaling"},
    "laptop": {"laptop_grid": "evaluate-grid"},
}


def publish(preset: str, lake: str, data_dir: str) -> None:
    command = ["run", preset, f"data_dir={data_dir}", "--lake", lake, "--json"]
    output = subprocess.check_output([sys.executable, "-m", "tsloom_pipeline", *command])
    folders = {stage["name"]: Path(stage["path"]) for stage in json.loads(output)["stages"]}
    for name, stage in CHARTS[preset].items():
        shutil.copyfile(folders[stage] / "chart.png", DOCS / "charts" / f"{name}.png")
    if preset == "scaling":  # which `tsloom plan --budget` reads
        shutil.copyfile(folders["evaluate-scaling"] / "law.json", LAW)
    else:
        print(f"## {preset}\n\n{(folders['report'] / 'claims.md').read_text()}")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    for preset in sys.argv[3:] or CHARTS:
        publish(preset, *sys.argv[1:3])
