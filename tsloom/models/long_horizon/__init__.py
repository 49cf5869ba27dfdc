"""Transformers that are trained on one table, and forecast all of its columns far ahead."""
