"""How many lanes a data set is read in. Free of torch and Arrow, for planning.

Each row of a batch always comes from the same lane, so a worker reads only the lanes of its rows.
"""

from dataclasses import replace

from tsloom.series.streams import VALUES_PER_BLOCK, block_size
from tsloom.training.config import Recipe

_LEAST_SERIES = 512  # in a lane, so that all lanes have about the same mix of d


def lane_unit(max_variates: int, length: int) -> int:
    """Series. Lanes of whole blocks share no row group."""
    return max(block_size(max_variates, length), _LEAST_SERIES)


def lane_count(recipe: Recipe, series: int, max_variates: int, length: int) -> int:
    unit = lane_unit(max_variates, length)
    if series <= unit or recipe.epochs:
        return 1
    room = max(recipe.lanes * VALUES_PER_BLOCK, recipe.shuffle_values)
    most = min(recipe.lanes, series // _LEAST_SERIES, room // (unit * max_variates * length))
    return next((count for count in range(most, 1, -1) if recipe.batch_size % count == 0), 1)


def with_lanes_settled(recipe: Recipe, series: int, max_variates: int, length: int) -> Recipe:
    """So that recipes which all come to one lane have one key."""
    has_several = lane_count(recipe, series, max_variates, length) > 1
    return recipe if has_several else replace(recipe, lanes=1)
