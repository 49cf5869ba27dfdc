"""Time and memory as the data grows. docs/scale.md has the figures. Needs Linux, and 6 GB of disk.

python benchmarks/scale.py [--small]
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import scale_training

from tsloom.lake.dataset import Dataset
from tsloom.lake.layout import Lake
from tsloom.lake.manifest import MANIFEST, FileRecord, Manifest
from tsloom.lake.shards import shard_name, write_shard
from tsloom.lake.storage import Location
from tsloom_pipeline.presets import load_config
from tsloom_pipeline.stages import build_stages

TSLOOM = (sys.executable, "-m", "tsloom_pipeline")
STAGE = "generate-train"
USUAL, SHORT = 65, scale_training.CONTEXT + 1  # series' lengths


@dataclass(frozen=True)
class Sizes:
    generated: tuple[tuple[int, int], ...]  # (length, series); the last is trained on
    shards: int
    late_step: int
    whole_pipeline: bool  # whether the cached run is `smoke`, or only the last generation


FULL = Sizes(
    ((USUAL, 250_000), (USUAL, 10**6), (SHORT, 10**6), (SHORT, 4 * 10**6), (SHORT, 10**7)),
    shards=100_000,
    late_step=2000,
    whole_pipeline=True,
)
SMALL = Sizes(((SHORT, 200_000),), shards=5000, late_step=100, whole_pipeline=False)


def generate_command(lake: Path, length: int, series: int) -> list[str]:
    settings = (f"data.series={series}", f"train.context={length - 1}")
    return ["run", "quickstart", *settings, "--only", STAGE, "--lake", str(lake), "--json"]


def generation(lake: Path, length: int, series: int) -> tuple[dict[str, float], Path]:
    """One run's figures, and the folder of its shards."""
    peaks = dict.fromkeys(("driver_mb", "worker_mb", "ray_mb"), 0.0)
    command = [*TSLOOM, *generate_command(lake, length, series)]
    with psutil.Popen(command, stdout=subprocess.PIPE) as driver:
        while driver.poll() is None:
            with suppress(psutil.Error):  # one has just ended
                for process in (driver, *driver.children(recursive=True)):
                    role = "worker_mb" if process.name().startswith("ray::") else "ray_mb"
                    role = "driver_mb" if process is driver else role
                    peaks[role] = max(peaks[role], scale_training.peak_mb(process.pid))
            time.sleep(0.2)
        if driver.returncode:
            raise SystemExit(driver.returncode)
        (stage,) = json.load(driver.stdout)["stages"]
    shards = [file for file in Manifest.read(Location.of(stage["path"])).files if file.rows]
    sizes = {"shards": len(shards), "disk_mb": sum(shard.size for shard in shards) / 1e6}
    figures = {"length": length, "series": series, "seconds": stage["seconds"]}
    return figures | sizes | peaks, Path(stage["path"])


def seconds(*arguments: str, repeats: int = 3) -> float:
    """Of a whole command, from the start of Python: the median."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        subprocess.run([*TSLOOM, *arguments], stdout=subprocess.DEVNULL, check=True)
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def planning(lake: Path, shards: int) -> dict[str, float]:
    """Only the first shard holds series. Planning lists the others and never opens them."""
    rows = 32_768
    setting = f"data.series={shards * rows}"
    stages: list[Any] = list(build_stages(load_config("quickstart", [setting])))
    stage = next(stage for stage in stages if stage.name == STAGE)
    folder = Lake(Location.of(lake)).folder(stage.kind, stage.key, 1)
    files = [write_shard(folder, stage.stream, 0, rows)]
    for start in range(rows, shards * rows, rows):
        files.append(FileRecord.of(shard_name(start, start + rows), b"", rows))
        Path(folder.path, files[-1].name).touch()
    Manifest(stage.kind, STAGE, stage.key, 1, stage.settings, {}, stage.key, files).write(folder)

    plan = ("plan", "quickstart", setting, "--lake", str(lake))
    shown = json.loads(subprocess.check_output([*TSLOOM, *plan, "--json"]))["stages"]
    assert {one["name"]: one["action"] for one in shown}[STAGE] == "cached"
    began = time.perf_counter()
    assert len(Dataset.open(folder, verify=True)) == shards * rows
    return {
        "open_seconds": time.perf_counter() - began,
        "manifest_shards": shards,
        "manifest_mb": Path(folder.path, MANIFEST).stat().st_size / 1e6,
        "plan_seconds": seconds(*plan),
        "plan_changed_seconds": seconds(*plan, "seed=1"),
    }


def measure(scratch: Path, sizes: Sizes) -> dict[str, Any]:
    lake, runs = scratch / "lake", []
    cached = generate_command(lake, *sizes.generated[-1])
    if sizes.whole_pipeline:
        cached = ["run", "smoke", "train.workers=1", "--lake", str(scratch / "smoke")]
        seconds(*cached, repeats=1)
    for length, series in sizes.generated:
        shutil.rmtree(lake / "generate", ignore_errors=True)
        figures, data = generation(lake, length, series)
        print(json.dumps(figures), file=sys.stderr)
        runs.append(figures)
    return {
        "generation": runs,
        **scale_training.measure(data, scratch, sizes.late_step),
        **planning(scratch / "listed", sizes.shards),
        "help_seconds": seconds("--help"),
        "cached_run_seconds": seconds(*cached),
    }


def show(figures: dict[str, Any]) -> None:
    def text(value: float | None) -> str:
        if value is None:
            return "unknown"
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

    runs = figures["generation"]
    for row in (runs[0], *(map(text, run.values()) for run in runs)):
        print("".join(f"{cell:>12}" for cell in row))
    print()
    for name, value in figures.items():
        if name != "generation":
            print(f"{name:<26}{text(value):>10}")
    print(json.dumps(figures))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="only check that this script works")
    sizes = SMALL if parser.parse_args().small else FULL
    os.environ.pop("MLFLOW_TRACKING_URI", None)  # these runs belong in no shared store
    with tempfile.TemporaryDirectory(prefix="tsloom-scale-") as scratch:
        show(measure(Path(scratch), sizes))


if __name__ == "__main__":
    main()
