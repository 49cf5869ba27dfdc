"""The long_horizon experiment: every column of a table, many steps ahead."""
