"""The long_horizon experiment: every column of a table, many steps ahead."""

POINTS = ("first", "last")  # of the horizon, where the effect of removing a link is measured
