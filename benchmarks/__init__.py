"""Comparisons and timings; docs/benchmarks.md gives the results."""
