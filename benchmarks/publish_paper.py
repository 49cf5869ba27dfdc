"""Run the paper's presets, and put their claims and charts into docs/paper.md.

    python benchmarks/publish_paper.py LAKE DATA_DIR [PRESET ...]

Stages that the lake already holds are not run again. The prose around the tables is not rewritten.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
# For each preset: a file of docs/charts, and the stage whose chart it is.
CHARTS = {
    "figures": {
        "figure_1_top": "compare/figure_1_top/context",
        "figure_1_bottom": "compare/figure_1_bottom/unseen",
        "figure_2": "compare/figure_2/context",
        "figure_3": "compare/figure_3/benchmarks",
        "figure_4": "compare/figure_4/unseen",
        "objective": "compare/objective/context",
    },
    "generalization": {"against_n": "compare/sweep/generalization"},
    "dependence": {
        "against_length": "compare/length/generalization",
        "against_dependence": "compare/dependence/generalization",
    },
    "laptop": {"laptop_grid": "evaluate-grid", "laptop_context": "evaluate-context"},
}


def publish(preset: str, lake: str, data_dir: str) -> None:
    command = ["run", preset, f"data_dir={data_dir}", "--lake", lake, "--json"]
    output = subprocess.check_output([sys.executable, "-m", "tsloom_pipeline", *command])
    folders = {stage["name"]: Path(stage["path"]) for stage in json.loads(output)["stages"]}
    for name, stage in CHARTS[preset].items():
        shutil.copyfile(folders[stage] / "chart.png", DOCS / "charts" / f"{name}.png")
    page, table = DOCS / "paper.md", (folders["report"] / "claims.md").read_text()
    marker = f"<!-- claims of {preset} -->\n"

    text, count = re.subn(
        re.escape(marker) + r"(\|.*\n)*", lambda _: marker + table, page.read_text()
    )
    if count != 1:
        sys.exit(f"{page} must have the line {marker.strip()} once.")
    page.write_text(text)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    for preset in sys.argv[3:] or CHARTS:
        publish(preset, *sys.argv[1:3])
