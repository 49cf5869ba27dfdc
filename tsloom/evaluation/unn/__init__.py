"""The experiments of UNN."""
