"""Measures everything, and writes the performance page: python -m benchmarks.report [SECTION ...]."""
