"""All that is reported of a design. It holds no unit's data."""

import numpy as np
from pydantic import BaseModel

from designer.balance import Balance
from designer.design import Design, Fate
from designer.gates import GateResult
from prespec_core.arrays import Flags, Floats

OVERLAP_BINS = 40


class Dropped(BaseModel):
    reason: str
    treated: int
    control: int


class Overlap(BaseModel):
    """Each arm's shares in equal bins of the propensity score."""

    low: float
    high: float
    treated_before: list[float]
    control_before: list[float]
    treated_after: list[float]
    control_after: list[float]


class DesignSummary(BaseModel):
    eligible: int
    treated: int
    control: int
    ess_treated: float
    ess_control: float
    max_smd: float
    max_weight: float
    population: str  # whom the estimates will describe
    dropped: list[Dropped]
    gates: dict[str, GateResult]
    balance: dict[str, Balance]
    missing: dict[str, int] = {}
    redundant_columns: list[str] = []
    trim_bounds: tuple[float, float] | None = None
    sets: int | None = None
    total_distance: float | None = None
    caliper_width: float | None = None
    overlap: Overlap | None = None

    @property
    def blocking_gates(self) -> dict[str, GateResult]:
        return {name: gate for name, gate in self.gates.items() if gate.blocks}


def count_dropped(design: Design, treated: Flags) -> list[Dropped]:
    counts = np.bincount(2 * design.fate + treated, minlength=2 * len(Fate)).reshape(-1, 2)
    return [
        Dropped(reason=fate.description, control=counts[fate, 0], treated=counts[fate, 1])
        for fate in Fate
        if fate is not Fate.KEPT and counts[fate].any()
    ]


def bin_overlap(propensity: Floats, treated: Flags, weight: Floats) -> Overlap:
    low = np.floor(propensity.min() * 20) / 20
    high = max(np.ceil(propensity.max() * 20) / 20, low + 0.05)
    cell = 2 * np.minimum(((propensity - low) * (OVERLAP_BINS / (high - low))).astype(np.intp), OVERLAP_BINS - 1)
    cell += treated
    before, after = (np.bincount(cell, w, 2 * OVERLAP_BINS).reshape(-1, 2) for w in (None, weight))
    control_before, treated_before = np.round(before / before.sum(axis=0), 6).T.tolist()
    control_after, treated_after = np.round(after / after.sum(axis=0), 6).T.tolist()
    return Overlap(
        low=low,
        high=high,
        treated_before=treated_before,
        control_before=control_before,
        treated_after=treated_after,
        control_after=control_after,
    )
