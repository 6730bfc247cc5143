"""What is stored of the arms' follow-up: curves and counts at round times, never at a unit's own."""

import math
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
from pydantic import BaseModel

from analyzer.inference import ArmMeans, estimate_of, influence_values
from analyzer.sample import Sample
from analyzer.survival.incidence import Incidence
from analyzer.survival.risk_sets import CENSORED, COMPETING, EVENT, Followed, follow
from prespec_core.arrays import Floats
from prespec_core.errors import Refusal

FEW_AT_RISK = 10
MOST_TICKS = 8
STEPS_A_TICK = 10
# Each point of a band costs a pass over the units, and so many units give a smooth curve.
MANY_UNITS, STEPS_A_TICK_FOR_MANY = 100_000, 2


class ArmCurve(BaseModel):
    """Risks and their pointwise 95% limits are under the design's weights. Counts are of units."""

    risk: list[float]
    lower: list[float]
    upper: list[float]
    at_risk: list[int]  # at each tick
    events: int
    competing: int
    censored: int
    total_time: float
    median_follow_up: float | None  # by the reverse Kaplan-Meier method; None where it is not reached


class Curves(BaseModel):
    times: list[float]
    ticks: list[float]
    arms: list[ArmCurve]


class Proportionality(BaseModel):
    p_value: float | None  # None where the events or the clusters are too few to test it


_drawn: WeakKeyDictionary[Sample, Curves] = WeakKeyDictionary()  # an outcome's analyses share their curves


def _grid(arms: list[Followed], steps_a_tick: int) -> tuple[list[float], list[float]]:
    """As far as every arm has more than a few at risk; in a small arm, a quarter of it."""
    ends = [arm.time[-min(FEW_AT_RISK, math.ceil(arm.time.size / 4))] for arm in arms]
    end = float(min(ends) or min(arm.time[-1] for arm in arms))
    if not end:
        return [0.0], [0.0]
    unit = 10.0 ** math.floor(math.log10(end / MOST_TICKS))
    gap = next(step * unit for step in (1, 2, 5, 10) if step * unit * MOST_TICKS >= end) / steps_a_tick
    times = [float(f"{gap * index:.10g}") for index in range(int(end / gap + 1e-9) + 1)]
    return times, times[::steps_a_tick]


def _limits(risk: float, influence: Floats, sample: Sample) -> tuple[float, float]:
    """Formed on the complementary log-log scale, so that they stay between 0 and 1."""
    if not 0 < risk < 1 - 1e-9 or not influence.any():
        return risk, risk
    hazard = -math.log1p(-risk)
    try:
        band = estimate_of(math.log(hazard), influence / ((1 - risk) * hazard), sample, "ratio")
    except Refusal:  # a few clusters may agree exactly at one time, which must not cost the estimate
        return 0, 1
    return -math.expm1(-band.lower), -math.expm1(-band.upper)


def _median_follow_up(arm: Followed) -> float | None:
    ending = np.where(arm.ending == CENSORED, EVENT, CENSORED)
    reverse = Incidence(replace(arm, ending=ending, weight=np.ones(arm.time.size)))
    reached = reverse.times[np.cumsum(reverse.jumps) >= 0.5 - 1e-9]
    return float(f"{reached[0]:.3g}") if reached.size else None


def _curve(arm: Followed, times: list[float], ticks: list[float], sample: Sample) -> ArmCurve:
    incidence, weights, points = Incidence(arm), sample.design_weights, []
    for first in range(0, len(times), STEPS_A_TICK):
        batch = times[first : first + STEPS_A_TICK]
        risks, slopes = np.zeros(len(batch)), np.zeros((len(batch), sample.frozen.size))
        for row, time in enumerate(batch):
            risks[row], slopes[row, arm.units] = incidence.risk(time)
        influence = influence_values(ArmMeans(risks, [(weights, slopes)]), sample.frozen)
        points += [(risk, *_limits(risk, row, sample)) for risk, row in zip(risks, influence, strict=True)]
    risk, lower, upper = np.minimum(points, 1).T.tolist()
    endings = np.bincount(arm.ending, minlength=3).tolist()
    return ArmCurve(
        risk=risk,
        lower=lower,
        upper=upper,
        at_risk=(arm.time.size - np.searchsorted(arm.time, ticks)).tolist(),
        events=endings[EVENT],
        competing=endings[COMPETING],
        censored=endings[CENSORED],
        total_time=arm.time.sum(),
        median_follow_up=_median_follow_up(arm),
    )


def curves_of(sample: Sample) -> Curves:
    if sample not in _drawn:
        arms, coarse = follow(sample), sample.is_dry_run or sample.frozen.size > MANY_UNITS
        times, ticks = _grid(arms, STEPS_A_TICK_FOR_MANY if coarse else STEPS_A_TICK)
        times = times[-1:] if sample.is_dry_run else times
        _drawn[sample] = Curves(times=times, ticks=ticks, arms=[_curve(arm, times, ticks, sample) for arm in arms])
    return _drawn[sample]
