"""Mergeable summaries and the tests on them: pure NumPy and SciPy."""
