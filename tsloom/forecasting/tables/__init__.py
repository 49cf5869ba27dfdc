"""The one reader of users' files: a source -> a grid of cells -> rows -> series on a calendar."""

from tsloom.forecasting.read_options import ReadOptions
from tsloom.forecasting.tables.reader import read_regular, read_table
from tsloom.forecasting.tables.table import Series, Table

__all__ = ["ReadOptions", "Series", "Table", "read_regular", "read_table"]
