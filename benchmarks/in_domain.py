"""Fine-tunes the bundled model on the early parts of some tasks, and scores both on their ends.

    python benchmarks/in_domain.py FOLDER OUT

FOLDER has tasks.yaml, and about.json with each task's `name` and who its data was `made_by`. One
source can be there at several frequencies, so all of it is cut before its earliest test window.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import tsloom_pipeline
from tsloom.suites.tasks.pieces import pieces_of
from tsloom.suites.tasks.stored import StoredTask, stored_tasks
from tsloom.suites.tasks.windows import Item


def items_of(task: StoredTask) -> list[Item]:
    return [item for piece in pieces_of(task) for item in piece.items if item.cutoffs.any()]


def early_parts(tasks: list[StoredTask]) -> Iterator[np.ndarray]:
    """A row's time can be its period's start or end, so one more row goes on either count."""
    items = [(task.files, item) for task in tasks for item in items_of(task)]
    end = min(item.times[item.cutoffs[item.cutoffs > 0].min() - 1] for _, item in items)
    once = {
        (files, item.id, name): values[item.times < end][:-1]
        for files, item in items
        for name, values in zip(item.names, item.targets, strict=True)
    }
    yield from filter(len, once.values())


def write_corpus(folder: Path, corpus: Path) -> None:
    about = json.loads((folder / "about.json").read_text())
    source = {one["name"]: one["made_by"] for one in about}
    tasks = stored_tasks(folder / "tasks.yaml")
    corpus.mkdir(parents=True)
    for number, name in enumerate(dict.fromkeys(source.values())):
        if series := list(early_parts([one for one in tasks if source[one.name] == name])):
            pl.DataFrame({"target": series}).write_parquet(corpus / f"{number}.parquet")
        print(f"{name}: {len(series)} series, {sum(map(len, series))} values")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("out", type=Path)
    options = parser.parse_args()
    tasks, corpus, lake = options.folder / "tasks.yaml", options.out / "early", options.out / "lake"
    if not corpus.exists():
        write_corpus(options.folder, corpus)
    tuning = {
        "stages": None,
        "data.series": 8192,
        "data.families.corpus": {"path": corpus.absolute(), "weight": 100},
        "train.start": "bundled",
        "train.steps": 1500,
        "train.workers": 1,
        "train.learning_rate": 7e-4,
        "evaluate.tasks": tasks,
        "evaluate.experiments": ["tasks"],
    }
    training = ["pack-corpus", "generate", "model", "pretrain"]
    tuned = tsloom_pipeline.run("foundation", tuning, lake=lake, only=training)
    both = tsloom_pipeline.evaluate("bundled", tuned.summary["model"], tasks=tasks, lake=lake)
    paired = both.results.filter(pl.col("dataset").is_null(), versus="bundled")
    for metric, *figure in paired.select("metric", "value", "low", "high").rows():
        print(
            "In-domain {} over the bundled model: {:.4f} ({:.4f} to {:.4f})".format(metric, *figure)
        )
    print(both.report)


if __name__ == "__main__":
    main()
