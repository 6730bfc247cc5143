"""How often 95% intervals cover a known effect: `python -m benchmarks.intervals [GROUP ...]`."""
