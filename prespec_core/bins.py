"""Means within bins, which show a curve and no unit's data."""

import numpy as np
from pydantic import BaseModel

from prespec_core.arrays import Floats, spread_sample

FEWEST_UNITS = 10


class Bin(BaseModel):
    at: float
    mean: float
    units: int


def binned(along: Floats, values: Floats, most: int) -> list[Bin]:
    """Bins of about equal counts. Ties stay together, and a bin that is too small joins its neighbour."""
    number = max(1, min(most, along.size // FEWEST_UNITS))
    sample = np.sort(along[spread_sample(along.size, 5000)])
    distinct = np.unique(sample)
    edges = distinct[1:] if distinct.size <= number else sample[np.arange(1, number) * sample.size // number]
    place = np.searchsorted(edges, along, side="right")
    merged: list[Floats] = []
    for sums in np.column_stack([np.bincount(place, each) for each in (None, along, values)]):
        if merged and min(merged[-1][0], sums[0]) < FEWEST_UNITS:
            merged[-1] += sums
        else:
            merged.append(sums)
    return [
        Bin(at=at / units, mean=total / units, units=round(units))
        for units, at, total in merged
        if units >= FEWEST_UNITS
    ]
