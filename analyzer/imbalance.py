"""How much of a plain comparison is due to the imbalance that matching or stratification left."""

import copy
import math

import numpy as np

from analyzer.estimators.base import Estimator
from analyzer.inference import ArmMeans, contrasts, covariance, effects_of, is_ratio
from analyzer.outcome_model import fit_outcome
from analyzer.sample import Sample
from prespec_core.arrays import Floats, guarded_arithmetic, spread_sample
from prespec_core.columns import Categorical, Numeric
from prespec_core.errors import PrespecError
from prespec_core.terms import main_effects, merged

MATERIAL = 0.5  # of the estimate's standard error
BEYOND_CHANCE = 2.58  # of the shift's own, which chance passes 1% of the time
MOST_FITTED, MOST_COLUMNS = 100_000, 500  # so that a remark never costs much


def _prognosis(sample: Sample, contrast: Floats) -> tuple[Floats, float]:
    """Each unit's outcome as the covariates predict it, and the variance that the fit gives to a contrast of those.

    The slopes are those of the arm that must stand for the other, or of both.
    """
    frozen, focal = sample.frozen, sample.frozen.estimand.focal_arm
    rows = np.flatnonzero(sample.observed if focal is None else sample.observed & sample.arms[int(not focal)])
    fitted = np.zeros(frozen.size, bool)
    fitted[rows[spread_sample(rows.size, MOST_FITTED)]] = True
    terms = merged(main_effects([frozen.treatment] * (focal is None)), frozen.terms(None))
    model = fit_outcome(sample, terms, fitted, sample.design_weights, logistic=False)
    untreated = {**frozen.columns, frozen.treatment: Numeric(np.zeros(frozen.size, np.int8))}
    matrix = model.fit.matrix.on(untreated, frozen.size)
    prognosis, influence = model.mean(matrix), np.zeros((1, frozen.size))
    influence[0, model.rows] = model.influence(matrix, prognosis, contrast)
    return prognosis, float(covariance(influence, frozen)[0, 0])


def _shift(analysis: Estimator, sample: Sample, means: ArmMeans) -> tuple[float, float] | None:
    """On the measure's scale and in standard errors, if it is material and beyond chance."""
    shares = sample.arms * sample.design_weights.values
    shares /= shares.sum(axis=1, keepdims=True)
    prognosis, of_the_fit = _prognosis(sample, shares[1] - shares[0])
    predicted, focal = shares @ prognosis, sample.frozen.estimand.focal_arm
    balanced = means.values - predicted + (predicted.mean() if focal is None else predicted[int(focal)])
    plain, adjusted = (effects_of(one, analysis.measure)[0][0] for one in (means, ArmMeans(balanced, [])))
    errors = abs(plain - adjusted) / contrasts(means, analysis.measure, sample)[0].se
    if errors <= MATERIAL:
        return None
    # The interval already allows for imbalance by chance, which the same analysis of the prognosis measures.
    expected = copy.copy(sample)
    expected.values = prognosis * sample.observed
    expected.layers = np.where(np.isnan(sample.layers[:1]), np.nan, prognosis)
    gap = contrasts(analysis.arm_means(expected), "difference", expected)[0]
    return (plain - adjusted, errors) if abs(gap.estimate) > BEYOND_CHANCE * math.sqrt(gap.se**2 + of_the_fit) else None


def _size(shift: float, sample: Sample) -> str:
    binary = sample.outcome.type == "binary"
    digits = np.format_float_positional(abs(shift) * (100 if binary else 1), 2, unique=False, fractional=False).rstrip(
        "."
    )
    return " ".join(filter(None, [digits, "percentage points" if binary else sample.outcome.unit]))


def imbalance_reading(analysis: Estimator, sample: Sample, means: ArmMeans) -> str | None:
    frozen, method = sample.frozen, sample.frozen.brief.plan.adjustment
    if sample.is_dry_run or method.method == "exact" or not (method.matches or method.method == "stratification"):
        return None
    widths = (len(one.levels) if isinstance(one, Categorical) else 1 for one in frozen.cohort.covariates.values())
    if not 0 < sum(widths) <= MOST_COLUMNS:
        return None
    try:
        with guarded_arithmetic():
            found = _shift(analysis, sample, means)
    except PrespecError:  # too few units for a model, which must not cost the estimate
        return None
    if found is None:
        return None
    shift, errors = found
    if is_ratio(analysis.measure):
        moves = f"multiplies this ratio by about {math.exp(shift):.3f}"
    else:
        size = _size(shift, sample)
        moves = f"puts the difference (treated less control) about {size} too {'high' if shift > 0 else 'low'}"
    removing = "`regression` or `standardization`" if analysis.measure == "difference" else "`standardization`"
    return (
        f"The imbalance that {'matching' if method.matches else 'stratification'} left in the covariates {moves}. "
        f"That is {errors:,.1f} standard errors, which the interval does not allow for. An analysis by {removing} "
        "removes it."
    )
