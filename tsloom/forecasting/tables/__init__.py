"""The one reader of users' files: bytes -> cells -> a grid under its header -> series."""

from tsloom.forecasting.tables.reader import Series, Table, read_table

__all__ = ["Series", "Table", "read_table"]
