"""The sizes of a patch model's parts. Free of torch, so that a run's cost is quick to plan."""

from typing import TYPE_CHECKING

from tsloom.quantiles import QUANTILE_LEVELS

if TYPE_CHECKING:
    from tsloom.models.config import ModelConfig

BANDS = 3
EVIDENCE = 3 * BANDS + 1
LAG_HEADS = 4  # half copy levels, and half copy changes
BLOCKS = 32  # averages that cover a token's whole window
SHORT_LAGS = 6
SLOPE_SPANS = (4, 24, 128)
GUIDES = 5 * LAG_HEADS + 5 + len(SLOPE_SPANS)
KNOTS = 6  # the weights of the guides, and a head's shape, are linear between this many steps
# What each head takes beside a centre and a spread: the degrees of freedom, or the gaps between
# the quantiles and the mean's shift.
SHAPE_SIZES = {"mse": 0, "student_t": 1, "quantile": len(QUANTILE_LEVELS)}


def recent_steps(config: "ModelConfig") -> int:
    """Those that a token sees in the most detail."""
    return max(32, config.patch)


def feature_count(config: "ModelConfig") -> int:
    recent = recent_steps(config)
    each_head = recent + config.horizon + EVIDENCE + 2
    return 4 * recent + 2 * BLOCKS + BANDS * SHORT_LAGS + 7 + LAG_HEADS * each_head


def output_count(config: "ModelConfig") -> int:
    return 2 * config.horizon + KNOTS * (2 + GUIDES + SHAPE_SIZES[config.head])
