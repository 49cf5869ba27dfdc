"""Forecasting more series than one machine holds. The caller runs steps 2 and 4 in parallel.

1. source.py    The Parquet files are cut into pieces, and their id columns are found.
2. blocks.py    Each piece is sorted into blocks by a hash of its ids, and is stored.
3. settling.py  A sample of whole series settles the calendar and the columns' roles.
4. job.py       Each block is read from all pieces, forecast, and stored.
5. output.py    The stored forecasts take the output's place.

A step that is repeated writes the same files again, so no worker's death loses or doubles a row.
"""
