"""How many lanes a data set is read in.

Each row of a batch always comes from the same lane, so a worker reads only the lanes of its rows.
"""

from tsloom.series.streams import VALUES_PER_BLOCK, block_size
from tsloom.training.config import Recipe

_LEAST_SERIES = 512  # in a lane, so that all lanes have about the same mix of d


def lane_unit(max_variates: int, length: int) -> int:
    """Series. Lanes of whole blocks share no row group."""
    return max(block_size(max_variates, length), _LEAST_SERIES)


def lane_count(recipe: Recipe, series: int, max_variates: int, length: int) -> int:
    unit = lane_unit(max_variates, length)
    if series <= unit:
        return 1
    room = max(recipe.lanes * VALUES_PER_BLOCK, recipe.shuffle_values)
    most = min(recipe.lanes, series // _LEAST_SERIES, room // (unit * max_variates * length))
    return next((count for count in range(most, 1, -1) if recipe.batch_size % count == 0), 1)
