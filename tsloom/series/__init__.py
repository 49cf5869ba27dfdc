"""Processes, priors over them, and their Dobrushin certificates."""
