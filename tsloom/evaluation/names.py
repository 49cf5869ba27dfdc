"""The names of models in the results table. Light, since planning checks claims against them."""

import re

NETWORK, MEAN, BAYES, ORACLE = "moirai", "mean", "bayes", "oracle"
PERSISTENCE, SEASONAL_NAIVE, VARIMA = "persistence", "seasonal_naive", "varima"

FITTED = (MEAN, PERSISTENCE, "least_squares", "gradient_descent_50", "gradient_descent_100")


def autoregression(lags: int) -> str:
    return f"ar_{lags}"


def is_baseline(model: str) -> bool:
    return model in (*FITTED, BAYES, ORACLE, VARIMA) or bool(re.fullmatch(r"ar_\d+", model))
