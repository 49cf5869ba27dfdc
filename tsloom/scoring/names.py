"""The names of models in the results table. Light, since planning checks claims against them."""

import re
from collections.abc import Container

NETWORK, MEAN, BAYES, ORACLE = "moirai", "mean", "bayes", "oracle"
PERSISTENCE, SEASONAL_NAIVE, VARIMA = "persistence", "seasonal_naive", "varima"
LEAST_SQUARES, CONSTRUCTED = "least_squares", "constructed"
RUNNING_MEAN, GP_POSTERIOR = "running_mean", "gp_posterior"
BLIND_BAYES, MEMORISER = "blind_bayes", "memoriser"
# These follow a network's name, for its scores in another form.
LAST_WEIGHTS, WRONG_COVARIATES = VARIANTS = "_last_weights", "_wrong_covariates"

FITTED = (MEAN, PERSISTENCE, LEAST_SQUARES, "gradient_descent_50", "gradient_descent_100")


def autoregression(lags: int) -> str:
    return f"ar_{lags}"


def is_baseline(model: str) -> bool:
    """Any other model is a trained network."""
    others: tuple[str, ...] = (
        BAYES,
        ORACLE,
        VARIMA,
        SEASONAL_NAIVE,
        CONSTRUCTED,
        RUNNING_MEAN,
        GP_POSTERIOR,
    )
    others += BLIND_BAYES, MEMORISER
    return model in (*FITTED, *others) or bool(re.fullmatch(r"ar_\d+", model))


def variant_of(model: str) -> str:
    return next((one for one in VARIANTS if model.endswith(one)), "")


def best_among(models: Container[str]) -> str:
    """The Bayes that networks are set against: where there is one, it knows what they know."""
    return BLIND_BAYES if BLIND_BAYES in models else BAYES
