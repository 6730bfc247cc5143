"""How far the arms' propensity scores overlap, and who lies outside."""

import numpy as np
from pydantic import BaseModel

from designer.cohort import Cohort
from designer.diagnostics.balance import Balance
from prespec_core.arrays import Floats, Integers
from prespec_core.columns import Categorical
from prespec_core.wording import count, join

BINS = 40
MOST_TRAITS = 3
FEWEST_DESCRIBED = 5  # a profile of fewer would be some unit's own data


class Overlap(BaseModel):
    """Each arm's shares in equal bins of the propensity score."""

    low: float
    high: float
    treated_before: list[float]
    control_before: list[float]
    treated_after: list[float]
    control_after: list[float]


def bin_overlap(cohort: Cohort, propensity: Floats, weight: Floats) -> Overlap:
    low = np.floor(propensity.min() * 20) / 20
    high = max(np.ceil(propensity.max() * 20) / 20, low + 0.05)
    cell = 2 * np.minimum(((propensity - low) * (BINS / (high - low))).astype(np.intp), BINS - 1) + cohort.arm
    before, after = (np.bincount(cell, w, 2 * BINS).reshape(-1, 2) for w in (None, weight))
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


def equipoise(cohort: Cohort, propensity: Floats) -> float:
    """The share of units whose preference score lies between 0.3 and 0.7 (Walker and others 2013)."""
    prevalence = cohort.treated.mean()
    low, high = (prevalence * at / (prevalence * at + (1 - prevalence) * (1 - at)) for at in (0.3, 0.7))
    return float(np.mean((propensity >= low) & (propensity <= high)))


def _plain(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def _traits(cohort: Cohort, units: Integers, balance: dict[str, Balance], other_arm: int) -> list[str]:
    means: dict[str, float] = {}
    for name, column in cohort.covariates.items():
        if isinstance(column, Categorical):
            shares = np.bincount(column.codes[units], minlength=len(column.levels)) / units.size
            means |= {f"{name}={level}": share for level, share in zip(column.levels, shares, strict=True)}
        else:
            means[name] = column.values[units].mean(dtype=float)
    gaps = {
        label: abs(mean - balance[label].means_before[other_arm]) / balance[label].spread
        for label, mean in means.items()
    }
    traits = []
    for label in sorted(gaps, key=lambda label: -round(gaps[label], 9))[:MOST_TRAITS]:
        own, usual = means[label], balance[label].means_before[other_arm]
        shown = (
            f"{own:.0%} against {usual:.0%}"
            if balance[label].is_share
            else f"a mean of {_plain(own)} against {_plain(usual)}"
        )
        traits.append(f"`{label}` ({shown})")
    return traits


def without_counterpart(cohort: Cohort, propensity: Floats, balance: dict[str, Balance]) -> list[str]:
    """A sentence for each arm that reaches past the other's scores."""
    treated, sentences = cohort.treated, []
    for other_arm, noun, others, side, outside in (
        (0, "treated unit", "controls", "above", propensity > np.compress(~treated, propensity).max()),
        (1, "control", "treated", "below", propensity < np.compress(treated, propensity).min()),
    ):
        if (units := np.flatnonzero(outside)).size:
            sentence = f"{count(units.size, noun)} scored {side} all of the {others}."
            if units.size >= FEWEST_DESCRIBED and balance:
                sentence += (
                    f" They differ from the {others} most in {join(_traits(cohort, units, balance, other_arm))}."
                )
            sentences.append(sentence)
    return sentences
