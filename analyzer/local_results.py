"""What the analyses of instruments and of cutoffs store beside their estimates."""

from typing import Any

from pydantic import BaseModel

from analyzer.anderson_rubin import AndersonRubin
from analyzer.sample import Sample
from designer.first_stage import WEAK_BELOW
from prespec_core.bins import Bin


class Overidentification(BaseModel):
    """Hansen's J."""

    statistic: float
    freedom: int
    p_value: float


class FitAtCutoff(BaseModel):
    """Pairs hold the side below the cutoff, then the one above. Positions are offsets from the cutoff."""

    bias_bandwidth: float
    corrected: float  # the estimate less its bias: the centre of the interval
    units: tuple[int, int]  # within the bandwidth
    intercepts: tuple[float, float]  # of the outcome's lines, before any covariate
    slopes: tuple[float, float]
    bins: tuple[list[Bin], list[Bin]]


def ratio_details(sample: Sample, strength: float, robust_set: AndersonRubin) -> dict[str, Any]:
    """Fields of the Result, for an effect that is a ratio to a first stage. A gate can only raise the bar."""
    details: dict[str, Any] = {"first_stage_f": strength, "anderson_rubin": robust_set}
    limit = max(WEAK_BELOW, sample.frozen.brief.plan.gates.min_f or 0)
    if strength < limit or robust_set.shape not in (None, "empty"):
        details["weak"] = True
        details["reading"] = (
            f"The first stage is weak (F = {strength:.3g}), so the estimate may be biased, and its ordinary interval "
            "and p-value cannot be trusted. The Anderson-Rubin set needs no strong first stage."
        )
    return details
