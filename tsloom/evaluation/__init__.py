"""Test suites, scores with intervals, charts and the report."""
