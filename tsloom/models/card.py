"""The card in a model's folder, in the form that the Hugging Face Hub shows."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from tsloom.lake.storage import Location
from tsloom.models.config import CONFIG, PLUG_IN

CARD = "README.md"
Rows = Sequence[Sequence[object]]  # with the header first

_HEAD = """\
---
library_name: tsloom
pipeline_tag: time-series-forecasting
tags:
- time-series
- forecasting
---

# A tsloom forecaster

"""
_USE = """\
```python
import tsloom

table = tsloom.forecast("sales.csv", horizon=14, model="hf://OWNER/NAME")  # or this folder
```"""


def model_card(
    folder: Location, recipe: Rows, data: Rows, scores: Rows, limits: Iterable[str]
) -> str:
    """Of the model in that folder. `limits` are those that its training and its tests set."""
    about = (folder / CONFIG).read_json()
    settings = [("Setting", "Value"), *about["model"].items()]
    sections = {
        "Use": _USE,
        "Model": _table(settings),
        "Recipe": _table(recipe),
        "Data": _table(data),
        "Scores": _table(scores) if scores[1:] else "It has not been evaluated.",
        "Limits": "\n".join(f"- {_plain(one)}" for one in (*_limits(about), *limits)),
    }
    opening = f"It has the architecture {_plain(about['model']['architecture'])}, and was trained "
    parts = [f"{_HEAD}{opening}with tsloom."]
    return (
        "\n\n".join([*parts, *(f"## {name}\n\n{text}" for name, text in sections.items())]) + "\n"
    )


def _limits(about: Mapping[str, Any]) -> Iterator[str]:
    ahead = about["model"].get("horizon", 1)
    yield (
        f"It was trained to read up to {about['context']:,} steps, and to forecast {ahead:,} at "
        "once. Further steps build on its own forecasts."
    )
    if PLUG_IN in about:
        yield f"It needs the plug-in {about[PLUG_IN]['from']}, whose code is not in this folder."
    if "trained_rows" in about:
        yield (
            f"It has seen real series, and {CONFIG} holds fingerprints of their rows. Share it "
            "only if that data may be shared."
        )


def _table(rows: Rows) -> str:
    header, *body = ([_plain(cell) for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body))


def _plain(value: object) -> str:
    """A user's name for something stays text."""
    text = value if isinstance(value, str) else json.dumps(value)
    return re.sub(r"([\\`*<>\[\]|&])", r"\\\1", " ".join(text.split()))
