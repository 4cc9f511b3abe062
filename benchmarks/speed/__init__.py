"""Timed cases, one module for each area. `python -m benchmarks.speed` runs them."""
