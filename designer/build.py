"""The design stage, start to end: score, trim, adjust, measure, judge."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from designer.adjustment.base import Candidates
from designer.adjustment.weighting import Weighting
from designer.cohort import Cohort
from designer.design import NO_SET, Design, Fate
from designer.diagnostics.measuring import measure_design
from designer.diagnostics.positivity import Violations, find_dose_violations, find_level_violations, find_violations
from designer.missing import Completed
from designer.plan import Brief
from designer.population.bridge import Bridge
from designer.population.examining import examine_population
from designer.propensity.base import Scores, Task
from designer.propensity.generalized import weigh_generalized
from designer.summary import DesignSummary
from designer.trimming import NoTrimming
from prespec_core.arrays import Flags, Floats
from prespec_core.columns import Numeric, rows_where
from prespec_core.errors import Refusal
from prespec_core.native_threads import reproducible_arithmetic
from prespec_core.parallel import at_once
from prespec_core.progress import announce
from prespec_core.terms import Terms


@dataclass(frozen=True)
class _Scored:
    """The units inside the trimming bounds, with their final scores."""

    cohort: Cohort
    inside: Flags
    first_propensity: Floats | None = None
    scores: Scores | None = None
    bounds: tuple[float, float] | None = None


@dataclass(frozen=True)
class _Built:
    design: Design
    alone: Callable[[], Violations]
    first_propensity: Floats | None = None
    facts: dict[str, Any] = field(default_factory=dict)  # fields of the summary that only the method knows
    bridge: Bridge | None = None


def _require_every_arm(cohort: Cohort, units: Flags, step: str, fix: str) -> None:
    present = np.bincount(cohort.arm[units], minlength=len(cohort.arm_names))
    if not present.all():
        lacking = f"no unit in the arm `{cohort.arm_names[present.argmin()]}`" if present.any() else "no units"
        raise Refusal(f"{step} leaves {lacking}, so there is no design. {fix}")


def _score(cohort: Cohort, terms: Terms, brief: Brief) -> _Scored:
    model, trim, everyone = brief.plan.propensity_model, brief.plan.trim, np.ones(cohort.size, bool)
    if model is None:
        return _Scored(cohort, everyone)
    announce("Fitting the propensity model")
    scores = model.fit(Task(cohort, terms, brief.estimand, brief.seed))
    first = scores.propensity
    if isinstance(trim, NoTrimming):
        return _Scored(cohort, everyone, first, scores)
    lower, upper = trim.bounds(first, cohort.treated)
    inside = (first >= lower) & (first <= upper)
    _require_every_arm(cohort, inside, f"Trimming to scores from {lower:.3g} to {upper:.3g}", "Widen `design.trim`.")
    trimmed = cohort.take(rows_where(inside))
    if not trim.refit or inside.all():
        return _Scored(trimmed, inside, first, scores.take(inside), (lower, upper))
    announce("Fitting the propensity model again after trimming")
    try:
        return _Scored(
            trimmed, inside, first, model.fit(Task(trimmed, terms, brief.estimand, brief.seed)), (lower, upper)
        )
    except Refusal as refusal:
        raise Refusal(f"On the refit after trimming: {refusal} Or set `design.trim.refit: false`.") from None


def _build_two_arms(cohort: Cohort, terms: Terms, brief: Brief) -> _Built:
    plan, scored = brief.plan, _score(cohort, terms, brief)
    scores, size, facts = scored.scores, scored.cohort.size, dict[str, Any](trim_bounds=scored.bounds)
    log_odds = propensity = np.full(size, np.nan)
    if scores and (model := plan.propensity_model):
        final, clipped = model.clipped(scores)
        log_odds, propensity = final.log_odds, final.propensity
        facts |= {"redundant_columns": scores.redundant, "clipped": int(clipped.sum()) if model.clip else None}

    announce("Adjusting")
    method = plan.adjustment
    adjusted = method.adjust(Candidates(scored.cohort, brief.estimand, brief.seed, terms, log_odds, propensity))
    kept = np.ones(size, bool) if adjusted.kept is None else adjusted.kept
    fix = "No unit has a counterpart in the other arm: coarsen the covariates, loosen the constraints, or weight."
    _require_every_arm(scored.cohort, kept, f"`method: {method.method}`", fix)
    design = Design.dropping_all(cohort.size, Fate.TRIMMED)
    if scored.first_propensity is not None:
        design.propensity[:] = scored.first_propensity
    design.put(
        rows_where(scored.inside),
        Design(
            np.where(kept, Fate.KEPT.value, method.drops_as.value),
            propensity if adjusted.propensity is None else adjusted.propensity,
            adjusted.weight,
            np.full(size, NO_SET) if adjusted.set is None else adjusted.set,
        ),
    )
    facts |= {
        "notes": [*([scores.tuning] if scores and scores.tuning else []), *adjusted.notes],
        "sets": None if adjusted.set is None else int(adjusted.set.max()) + 1,
        "total_distance": adjusted.total_distance,
        "caliper_width": adjusted.caliper_width,
    }
    alone = partial(find_violations, scored.cohort, kept, scores, brief.estimand, plan.strategy == "randomized")
    return _Built(design, alone, scored.first_propensity, facts)


def _build_generalized(cohort: Cohort, terms: Terms, brief: Brief) -> _Built:
    """Several levels or a dose, which are weighted or left as they are."""
    method, design = brief.plan.adjustment, Design.dropping_all(cohort.size, Fate.KEPT)
    design.weight[:], scores, facts = 1, None, {}
    if isinstance(method, Weighting):
        announce("Fitting the propensity model")
        fitted = weigh_generalized(cohort, terms)
        adjusted = method.finish(fitted.weight, cohort)
        design.weight[:], design.propensity[:], scores = adjusted.weight, fitted.propensity, fitted.against_the_rest
        facts = {"redundant_columns": fitted.redundant, "notes": list(adjusted.notes)}
    if isinstance(cohort.treatment, Numeric):
        return _Built(design, partial(find_dose_violations, cohort), facts=facts)
    return _Built(
        design, partial(find_level_violations, cohort, scores, brief.plan.strategy == "randomized"), facts=facts
    )


def require_complete_arms(completed: Completed) -> None:
    cohort, fix = completed.cohort, "Use `indicator`, or drop the covariate."
    _require_every_arm(cohort, np.ones(cohort.size, bool), "`design.missing: exclude`", fix)


@reproducible_arithmetic()
def build_design(completed: Completed, brief: Brief) -> tuple[Design, DesignSummary]:
    """Raises Refusal where no design can be built."""
    return brief.plan.build(completed, brief)


def _adjust(completed: Completed, brief: Brief) -> tuple[Design, _Built]:
    require_complete_arms(completed)
    build = _build_two_arms if len(completed.cohort.arm_names) == 2 else _build_generalized
    terms = brief.plan.propensity_terms(completed)
    built = build(completed.cohort, terms, brief)
    if bridge := completed.bridge(terms):
        built.design.weight[:] *= bridge.odds
        built = replace(built, bridge=bridge)
    design = Design.dropping_all(completed.included.size, Fate.INCOMPLETE)
    design.put(rows_where(completed.included), built.design)
    return design, built


def arrange_adjusted(completed: Completed, brief: Brief) -> Design:
    return _adjust(completed, brief)[0]


def build_adjusted(completed: Completed, brief: Brief) -> tuple[Design, DesignSummary]:
    cohort, plan, (design, built) = completed.cohort, brief.plan, _adjust(completed, brief)
    announce("Measuring balance")
    summary, alone = at_once(partial(measure_design, design, completed, brief, built.first_propensity), built.alone)
    summary, spread = summary.model_copy(update=built.facts), brief.outcome_spread
    if spread and isinstance(cohort.treatment, Numeric):
        spread /= float(cohort.treatment.values.std())
    summary.gates = plan.gates.judge(plan.strategy, summary, alone, spread, {})
    if built.bridge:
        examine_population(built.bridge, built.design.weight, plan.gates, summary)
    return design, summary
