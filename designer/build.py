"""The design stage, start to end: score, trim, adjust, measure, judge."""

from dataclasses import dataclass

import numpy as np

from designer.adjustment.base import Adjusted, Candidates
from designer.balance import effective_size, measure_balance
from designer.cohort import Cohort
from designer.design import NO_SET, Design, Fate
from designer.estimand import Estimand
from designer.gates import largest_smd
from designer.missing import Completed
from designer.plan import Brief
from designer.positivity import find_violations
from designer.propensity import Scores
from designer.summary import DesignSummary, bin_overlap, count_dropped
from designer.trimming import NoTrimming
from prespec_core.arrays import Flags, Floats
from prespec_core.columns import rows_where
from prespec_core.errors import Refusal
from prespec_core.parallel import reproducible_arithmetic
from prespec_core.progress import announce


@dataclass(frozen=True)
class _Scored:
    """The units inside the trimming bounds, with their final scores."""

    cohort: Cohort
    inside: Flags
    first_propensity: Floats
    scores: Scores | None = None
    bounds: tuple[float, float] | None = None


def _require_both_arms(treated: Flags, step: str, fix: str) -> None:
    if treated.all() or not treated.any():
        lacking = "units" if not treated.size else "controls" if treated.any() else "treated units"
        raise Refusal(f"{step} leaves no {lacking}, so there is no design. {fix}")


def _score(completed: Completed, brief: Brief) -> _Scored:
    cohort, model, trim = completed.cohort, brief.plan.propensity_model, brief.plan.trim
    everyone = np.ones(cohort.size, bool)
    if model is None:
        return _Scored(cohort, everyone, np.full(cohort.size, np.nan))
    announce("Fitting the propensity model")
    terms = brief.plan.propensity_terms(completed)
    scores = model.fit(cohort, terms)
    first = scores.propensity
    if isinstance(trim, NoTrimming):
        return _Scored(cohort, everyone, first, scores)
    lower, upper = trim.bounds(first, cohort.treated)
    inside = (first >= lower) & (first <= upper)
    trimmed = cohort.take(rows_where(inside))
    _require_both_arms(trimmed.treated, f"Trimming to scores from {lower:.3g} to {upper:.3g}", "Widen `design.trim`.")
    if trim.refit and not inside.all():
        announce("Fitting the propensity model again after trimming")
        return _Scored(trimmed, inside, first, model.fit(trimmed, terms), (lower, upper))
    return _Scored(trimmed, inside, first, scores.take(inside), (lower, upper))


def _adjust(scored: _Scored, brief: Brief) -> tuple[Design, Adjusted]:
    announce("Adjusting")
    method, size = brief.plan.adjustment, scored.cohort.size
    log_odds = scored.scores.log_odds if scored.scores else np.full(size, np.nan)
    propensity = scored.scores.propensity if scored.scores else log_odds
    adjusted = method.adjust(Candidates(scored.cohort, brief.estimand, brief.seed, log_odds, propensity))
    kept = np.ones(size, bool) if adjusted.kept is None else adjusted.kept
    _require_both_arms(
        scored.cohort.treated[kept],
        f"`method: {method.method}`",
        "No unit has a counterpart in the other arm: coarsen the covariates, loosen the constraints, or weight.",
    )
    sets = np.full(size, NO_SET) if adjusted.set is None else adjusted.set
    return Design(np.where(kept, Fate.KEPT.value, method.drops_as.value), propensity, adjusted.weight, sets), adjusted


def _population(design: Design, treated: Flags, estimand: Estimand) -> str:
    members = estimand.members(treated)
    whole, left = int(members.sum()), int((members & design.kept).sum())
    noun = {True: "eligible treated units", False: "eligible controls", None: "eligible units"}[estimand.focal_arm]
    who = f"all {whole:,} {noun}" if left == whole else f"the {left:,} of {whole:,} {noun} that the design kept"
    return f"{who}, weighted towards those for whom either arm was likely" if estimand is Estimand.ATO else who


@reproducible_arithmetic()
def build_design(treated: Flags, completed: Completed, brief: Brief) -> tuple[Design, DesignSummary]:
    """`treated` covers every eligible unit. Raises Refusal where no design can be built."""
    cohort, plan = completed.cohort, brief.plan
    _require_both_arms(cohort.treated, "`design.missing: exclude`", "Use `indicator`, or drop the covariate.")
    scored = _score(completed, brief)
    inner, adjusted = _adjust(scored, brief)
    measured = Design.dropping_all(cohort.size, Fate.TRIMMED)
    measured.propensity[:] = scored.first_propensity
    measured.put(rows_where(scored.inside), inner)
    design = Design.dropping_all(treated.size, Fate.INCOMPLETE)
    design.put(rows_where(completed.included), measured)

    announce("Measuring balance")
    balance = measure_balance(cohort, measured.weight, brief.estimand)
    alone = find_violations(scored.cohort, inner.kept, scored.scores, brief.estimand, plan.strategy == "randomized")
    return design, DesignSummary(
        eligible=treated.size,
        treated=np.count_nonzero(design.kept & treated),
        control=np.count_nonzero(design.kept & ~treated),
        ess_treated=effective_size(design.weight[treated]),
        ess_control=effective_size(design.weight[~treated]),
        max_smd=largest_smd(balance),
        max_weight=design.weight.max(),
        population=_population(design, treated, brief.estimand),
        dropped=count_dropped(design, treated),
        gates=plan.gates.judge(plan.strategy, balance, alone),
        balance=balance,
        missing=completed.gaps,
        redundant_columns=scored.scores.redundant if scored.scores else [],
        trim_bounds=scored.bounds,
        sets=None if adjusted.set is None else int(adjusted.set.max()) + 1,
        total_distance=adjusted.total_distance,
        caliper_width=adjusted.caliper_width,
        overlap=bin_overlap(scored.first_propensity, cohort.treated, measured.weight) if scored.scores else None,
    )
