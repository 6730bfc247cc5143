"""Matching's loops. Import `alignment` and `points` where they are used, because they load numba."""
