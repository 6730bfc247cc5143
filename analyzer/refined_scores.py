"""Mends what a logistic propensity model missed, by cross-fitted boosting from its scores. No outcome is read.

A learner shrinks the outcome's curves. Where the scores miss the same curves, a doubly robust estimate is biased by
more than its standard error. Where they miss nothing, the boosting stops at once and the scores all but stay.
"""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from analyzer.learned_models import FOLDS, RECIPES, folds_of
from analyzer.sample import FrozenDesign, Sample, Weights
from designer.cohort import Cohort
from designer.estimand import Estimand
from prespec_core.arrays import Flags, Floats, Integers, expit
from prespec_core.columns import rows_where
from prespec_core.cross_fitting import log_odds_of
from prespec_core.errors import InputError, Refusal
from prespec_core.features import Features
from prespec_core.model_matrix import ModelMatrix
from prespec_core.terms import main_effects
from prespec_core.training import ForUnits, Trainer
from prespec_core.wording import count

FURTHEST = 4.0  # from the overall log odds, unless the frozen score is further still: no gate has judged these weights
BEYOND_CHANCE = 2.0  # standard errors
REFINING_IN_WORDS = (
    "Logistic propensity scores of an observational design were first refined by cross-fitted boosting, which reads "
    "no outcome; any others were used as frozen."
)


@dataclass(frozen=True)
class Refined:
    factor: Floats  # of each unit's weight
    note: str


_REFINED: WeakKeyDictionary[FrozenDesign, Refined] = WeakKeyDictionary()


def refined_weights(sample: Sample) -> tuple[Weights, list[str]]:
    """What makes each arm stand for the population, and notes on it."""
    frozen, plan = sample.frozen, sample.frozen.brief.plan
    model = plan.propensity_model
    if plan.strategy != "backdoor" or not model or model.model != "logistic":
        return sample.propensity_weights, []
    if sample.is_dry_run:
        _adjustment_set(frozen.cohort)  # all that can fail
        return sample.propensity_weights, []
    if frozen not in _REFINED:
        _REFINED[frozen] = _refine(frozen, model.clip)
    return sample.propensity_weights * Weights(_REFINED[frozen].factor), [_REFINED[frozen].note]


def _adjustment_set(cohort: Cohort) -> ModelMatrix:
    try:
        return ModelMatrix.of(main_effects(cohort.covariates), cohort.covariates, cohort.size)
    except InputError as error:
        raise Refusal(
            f"Scores are refined over the whole adjustment set, whatever the `terms`. {error} Or use `aipw`."
        ) from None


def _predicts_better(after: Floats, before: Floats, treated: Flags, clusters: Integers) -> bool:
    """Trees can learn clusters by heart, and a few clusters set aside are too few to stop them."""
    gains = treated * (after - before) - np.logaddexp(0, after) + np.logaddexp(0, before)
    totals = np.bincount(np.unique(clusters, return_inverse=True)[1], gains)
    return bool(totals.mean() > BEYOND_CHANCE * totals.std(ddof=1) / np.sqrt(totals.size))


def _refine(frozen: FrozenDesign, clip: float | None) -> Refined:
    rows = rows_where(frozen.design.kept)
    cohort, before, fold = frozen.cohort.take(rows), frozen.design.propensity[rows], folds_of(frozen)[rows]
    treated, log_odds = cohort.treated, np.log(before) - np.log1p(-before)
    features = Features.of(_adjustment_set(cohort))
    trainer = Trainer(RECIPES["gradient_boosting"], features, cohort.clusters)

    def learn(units: Integers, seed: int) -> ForUnits:
        shift = trainer.fit(units, treated[units], np.ones(units.size), log_odds[units], seed)
        return lambda others: shift(features.of_units(others))

    moved = log_odds + trainer.held_out(learn, [(fold != k, fold == k) for k in range(FOLDS)], frozen.brief.seed)
    limits = log_odds_of(treated) + np.array([-FURTHEST, FURTHEST])
    if clip:
        limits = np.clip(limits, *np.log([clip / (1 - clip), (1 - clip) / clip]))
    bounded = np.clip(moved, np.minimum(log_odds, limits[0]), np.maximum(log_odds, limits[1]))
    factor = np.ones(frozen.size)
    if cohort.clusters is not None and not _predicts_better(bounded, log_odds, treated, cohort.clusters):
        return Refined(factor, "The scores stayed as frozen: refined ones were not clearly better in other clusters.")
    # The overlap population stays the one that the frozen scores define.
    estimand = Estimand.ATE if frozen.estimand is Estimand.ATO else frozen.estimand
    factor[rows] = estimand.weights(treated, expit(bounded)) / estimand.weights(treated, expit(log_odds))
    note = f"Refining moved the frozen log odds of treatment by {np.mean(np.abs(bounded - log_odds)):.2f} on average."
    if stopped := np.count_nonzero(bounded != moved):
        note += f" It was kept from taking {count(int(stopped), 'score')} nearer to 0 or 1."
    return Refined(factor, note)
