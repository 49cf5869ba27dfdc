"""The bundled model, and any installed Chronos, on seven public data sets.

Each variable is forecast alone from 512 steps, at its last 10 windows. A set's figure is the
median's MASE over seasonal naive's. Usage: python benchmarks/panel.py DATA_DIR [MODEL_FOLDER]
"""

import sys
import time
from pathlib import Path

import numpy as np

import tsloom
from tsloom.applied.inputs import Target
from tsloom.applied.origins import Windows
from tsloom.forecasting.naive import SeasonalNaive
from tsloom.forecasting.peers import Chronos, installed_peers
from tsloom.forecasting.tables import read_table

CONTEXT, ORIGINS = 512, 10
PANEL = {  # horizon, season
    "ETTh1.csv": (24, 24),
    "ETTh2.csv": (24, 24),
    "ETTm1.csv": (48, 96),
    "weather.csv": (48, 144),
    "molene.csv": (24, 24),
    "national_illness.csv": (12, 52),
    "exchange_rate.txt": (30, 1),
}


def panel_windows(folder: Path, name: str) -> Windows:
    horizon, season = PANEL[name]
    targets = [Target(series, ()) for series in read_table(folder / name).series]
    ends = [len(targets[0].series.values) - horizon * (1 + back) for back in range(ORIGINS)]
    return Windows.of(targets, [ends] * len(targets), horizon, season, CONTEXT)


def scores(model: tsloom.Forecaster, panel: dict[str, Windows]) -> np.ndarray:
    """[set, relative MASE or the 80% band's coverage]."""
    rows = []
    for name, windows in panel.items():
        own, naive = windows.errors(model), windows.errors(SeasonalNaive(PANEL[name][1]))
        rows.append((own.mase.mean() / naive.mase.mean(), own.covered.mean()))
    return np.array(rows)


def main() -> None:
    folder, *own = sys.argv[1:]
    panel = {name: panel_windows(Path(folder), name) for name in PANEL}
    models: dict[str, tsloom.Forecaster] = {"moirai": tsloom.load(*own)}
    models |= {name: Chronos(name) for name in installed_peers()}
    print("| Model |", " | ".join(Path(name).stem for name in PANEL), "| All | In band | CPU s |")
    for name, model in models.items():
        began = time.process_time()
        relative, coverage = scores(model, panel).T
        cells = [f"{value:.3f}" for value in (*relative, np.exp(np.log(relative).mean()))]
        cells += [f"{coverage.mean():.1%} ({coverage.min():.0%}-{coverage.max():.0%})"]
        print(
            "|", " | ".join([name, *cells, f"{time.process_time() - began:.0f}"]), "|", flush=True
        )


if __name__ == "__main__":
    main()
