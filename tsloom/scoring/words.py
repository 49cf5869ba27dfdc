"""The results table in words: names and figures for people."""

import re
from collections.abc import Mapping
from typing import Any

from tsloom.scoring.names import BAYES, BLIND_BAYES, NETWORK, VARIMA, variant_of

_LABELS = {
    NETWORK: "MOIRAI",
    BLIND_BAYES: "Bayes, not told q or the units",
    "gradient_descent_50": "Gradient descent, 50 steps",
    "gradient_descent_100": "Gradient descent, 100 steps",
    "unseen_both": "Unseen d and q",
    "oracle": "Oracle (noise alone)",
    "mse": "MSE",
    "excess_mse": "Excess MSE",
    "train_mse": "Train MSE",
    "early_excess_mse": "Early excess MSE",
    "late_excess_mse": "Late excess MSE",
    "relative_mse": "MSE over persistence's",
    "mse_ratio": "MSE ratio",
    "largest_miss": "Largest miss, as a factor",
    "steepest_slope": "Steepest stretch",
    "flattest_slope": "Flattest stretch",
    "plain_slope": "Slope with no floor",
    "kept_step": "Step that validation chose",
    "predicted_excess_mse": "Predicted excess MSE",
    "prediction_miss": "Miss, as a share of the truth",
    "flops": "FLOPs",
    "from_ridge_untrained": "From ridge, if untrained",
    "excess_ratio": "Last over first",
    "alpha_log_steps": "Median alpha_log_steps",
    "theorem_share": "Share certified for Theorem 4.4",
    VARIMA: "VARIMA(1, 1, 1)",
    "mae": "MAE",
    "mase": "MASE",
    "wql": "WQL",
    "mean_coverage": "Share in the 80% band",
    "smape": "sMAPE",
    "nll": "Negative log-likelihood",
    "mse_change": "Change in MSE",
    "unn_sequence_aware": "Sequence-aware UNN",
}
_SPELLED = {
    word.lower(): word
    for word in (
        *("MOIRAI", "ReLU", "iTransformer", "PatchTST", "STVNN", "STVF", "VNN", "LSTM", "PCA"),
        *("TPCA", "UNN", "GP"),
    )
} | {"l reg": "+ L-Reg", "vnn lstm": "VNN-LSTM"}
_SPELLING = re.compile(rf"\b({'|'.join(sorted(_SPELLED, key=len, reverse=True))})\b", re.I)


def label(name: str, start: bool = True) -> str:
    """For the start of a sentence, or for its middle."""
    if lags := re.fullmatch(r"ar_(\d+)", name):
        return f"AR({lags[1]})"
    if (variant := variant_of(name)) and name != variant:
        return f"{label(name.removesuffix(variant), start)},{variant.replace('_', ' ')}"
    if re.search(r"[/:.\\]", name):  # a model's folder or URI
        return name
    words = _LABELS.get(name) or name.replace("_", " ").capitalize()
    words = _SPELLING.sub(lambda match: _SPELLED[match[1].lower()], words)
    is_name = name in (BAYES, BLIND_BAYES) or not words.split()[0][1:].islower()
    return words if start or is_name else words[0].lower() + words[1:]


def figure_text(value: float) -> str:
    return f"{value:.3f}" if value == 0 or 0.01 <= abs(value) < 1000 else f"{value:.3g}"


def interval_text(low: float | None, high: float | None) -> str:
    if low is None or high is None or low == high:
        return ""
    return f"{figure_text(low)} to {figure_text(high)}"


def estimate_text(value: float | None, low: float | None, high: float | None) -> str:
    if value is None:
        return "none"
    interval = interval_text(low, high)
    return figure_text(value) + (f" ({interval})" if interval else "")


def row_text(row: Mapping[str, Any]) -> str:
    return estimate_text(row["value"], row["low"], row["high"])


def data_words(dataset: str, setting: str | None) -> list[str]:
    """The setting often names the data set already."""
    if not setting:
        return [dataset]
    return [setting] if f"={dataset}" in setting else [dataset, setting]


def arm_title(row: Mapping[str, Any]) -> str:
    return ", ".join(filter(None, (label(row["model"]), row["setting"])))


def arm_name(row: Mapping[str, Any]) -> str:
    """With the model as it was typed."""
    return ", ".join(filter(None, (row["model"], row["setting"])))


def setting_words(setting: str | None) -> list[str]:
    """Without what has a column of its own, and with a family's keys cut short."""
    parts = (setting or "").split(", ")
    return [
        part.split(".", 3)[-1] if part.startswith("data.families.") else part
        for part in parts
        if part and not part.startswith(("model.horizon=", "table.file="))
    ]
