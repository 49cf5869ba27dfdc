"""The levels of every forecast's quantiles."""

QUANTILE_LEVELS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
QUANTILE_NAMES = tuple(f"q{round(100 * level)}" for level in QUANTILE_LEVELS)
