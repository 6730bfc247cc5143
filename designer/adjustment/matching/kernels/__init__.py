"""Matching's loops, compiled. Import them where they are used, because numba is slow to load."""

from prespec_core.compiling import compiled

__all__ = ["compiled"]
