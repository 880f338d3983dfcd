"""Helpers for the tests and the benchmarks."""
