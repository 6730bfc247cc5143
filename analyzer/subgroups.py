"""The same estimator inside each level of a column, under the whole study's frozen weights."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from pydantic import BaseModel

from analyzer.estimators.base import Estimator
from analyzer.inference import (
    ArmMeans,
    Measure,
    effects_of,
    estimate_of,
    influence_values,
    is_ratio,
    joint_p_value,
)
from analyzer.information import require_information
from analyzer.sample import Sample
from designer.diagnostics.groups import stratum_groups, subgroup_levels
from prespec_core.arrays import Floats, guarded_arithmetic
from prespec_core.columns import Categorical
from prespec_core.errors import PrespecError, Refusal
from prespec_core.wording import count

STRATUM = "stratum"
MANY_UNITS = 50


class Subgroup(BaseModel):
    units: list[int]  # with an outcome, by arm
    estimate: float | None = None
    se: float | None = None
    lower: float | None = None
    upper: float | None = None
    p_value: float | None = None
    error: str | None = None


class Interaction(BaseModel):
    """P-values for an effect that is the same at every level, on each scale where that can be asked."""

    additive: float | None = None
    multiplicative: float | None = None


def _scales(analysis: Estimator, sample: Sample) -> Iterator[tuple[str, Measure]]:
    if analysis.measure != "hazard_ratio":
        yield "additive", "difference"
    if is_ratio(analysis.measure):
        yield "multiplicative", analysis.measure
    elif "ratio" in analysis.measures and not sample.frozen.is_dose and sample.values.min() >= 0:
        yield "multiplicative", "ratio"


def _on_scale(means: ArmMeans, influence: Floats, measure: Measure) -> tuple[float, Floats]:
    (effect,), (slopes,) = effects_of(means, measure)
    return float(effect), slopes @ influence


def _allowance(units: int) -> float:
    """A variance from so few units in an arm is noisy, and over many levels that adds up to false interactions.

    Standard errors times this give each level's squared t statistic a mean of 1, as Wald's test takes it to have.
    """
    return 1.0 if units >= MANY_UNITS else math.sqrt(units / max(units - 3, 1))


def _interaction(found: list[tuple[ArmMeans, Floats]], analysis: Estimator, sample: Sample) -> Interaction:
    p_values, freedom = {}, min(filter(None, (means.freedom for means, _ in found)), default=None)
    for scale, measure in _scales(analysis, sample) if len(found) > 1 else ():
        with suppress(Refusal):  # a level without events has no ratio
            effects, influence = map(np.array, zip(*(_on_scale(*one, measure) for one in found), strict=True))
            p_values[scale] = joint_p_value(effects[1:] - effects[0], influence[1:] - influence[0], sample, freedom)
    return Interaction(**p_values)


def _by_level(
    analysis: Estimator, sample: Sample, name: str, levels: Categorical
) -> tuple[dict[str, Subgroup], Interaction]:
    groups, found = {}, []
    for code in np.unique(levels.codes[sample.members]):
        label, part = levels.levels[code], sample.within(levels.codes == code)
        units = (part.arms & part.observed).sum(axis=1).tolist()
        try:
            with guarded_arithmetic():
                require_information(part, analysis)
                means = analysis.arm_means(part)
                influence = influence_values(means, sample.frozen)
                effect, own = _on_scale(means, influence, analysis.measure)
                estimate = estimate_of(effect, own, part, analysis.measure, means.freedom)
        except PrespecError as error:
            # A simulated event may be absent from a small level by luck, which says nothing of the real ones.
            if sample.is_dry_run and (min(units) < 2 or sample.outcome.type == "continuous"):
                fix = "merge that level with another" if name in analysis.subgroups else "set fewer `strata`"
                raise Refusal(f"Where `{name}` is `{label}`: {error} Or {fix}.") from None
            groups[label] = Subgroup(units=units, error=str(error))
        else:
            groups[label] = Subgroup(units=units, **estimate.model_dump(exclude_none=True))
            found.append((ArmMeans(means.values, [], freedom=means.freedom), influence * _allowance(min(units))))
    return groups, _interaction(found, analysis, sample)


def subgroup_fields(analysis: Estimator, sample: Sample) -> dict[str, Any]:
    """The result's `subgroups` and `interaction`, with notes on them."""
    frozen = sample.frozen
    columns = {name: subgroup_levels(frozen.cohort, name, frozen.completed.indicators) for name in analysis.subgroups}
    if analysis.by_stratum:
        columns[STRATUM + "'" * (STRATUM in columns)] = stratum_groups(frozen.design)
    found = {name: _by_level(analysis, sample, name, levels) for name, levels in columns.items()}
    lacking = {name: sum(bool(one.error) for one in groups.values()) for name, (groups, _) in found.items()}
    return {
        "notes": [
            f"The test of interaction with `{name}` leaves out {count(levels, 'level')} without an estimate."
            for name, levels in lacking.items()
            if levels
        ],
        "subgroups": {name: groups for name, (groups, _) in found.items()} or None,
        "interaction": {name: test for name, (_, test) in found.items()} or None,
    }
