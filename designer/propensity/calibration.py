"""Turns a learner's out-of-fold log odds into scores that can be weighted by, and measures the balance they give."""

import numpy as np

from designer.cohort import Cohort
from designer.estimand import Estimand
from prespec_core.arrays import Flags, Floats, Numbers, expit
from prespec_core.columns import Numeric
from prespec_core.model_matrix import ModelMatrix
from prespec_core.regression import fit_chances
from prespec_core.terms import Terms, main_effects

LEARNED = "`learned log odds`"  # no column of a formula can have this name
LARGEST_LEARNED = 15.0


def calibrated(learned: Floats, cohort: Cohort, terms: Terms) -> tuple[Floats, bool]:
    """The log odds of a logistic regression of treatment on `terms` and the learned ones, and whether it kept those.

    A fold's chance deviation enters the other folds' fits and not its own, so a learner that adds nothing gets a
    negative coefficient. Keeping that would let each unit's own treatment back into its score.
    """
    columns = {**cohort.covariates, LEARNED: Numeric(np.clip(learned, -LARGEST_LEARNED, LARGEST_LEARNED))}
    fit = fit_chances(ModelMatrix.of((*terms, *main_effects([LEARNED])), columns, cohort.size), cohort.treated)
    if not (useful := bool(fit.coefficients[-1] > 0)):
        fit = fit_chances(ModelMatrix.of(terms, columns, cohort.size), cohort.treated)
    return fit.matrix.combine_keeping_ties(fit.coefficients), useful


def imbalance(table: Numbers, treated: Flags, log_odds: list[Floats], estimand: Estimand) -> Floats:
    """For each set of scores, the root mean square of the table's standardised differences after weighting."""
    weights = np.array([estimand.weights(treated, expit(each)) for each in log_odds])
    for arm, side in ((treated, 1), (~treated, -1)):
        weights[:, arm] /= side * weights[:, arm].sum(axis=1, keepdims=True)
    differences = [weights @ column / column.std(dtype=float) for column in table.T if np.ptp(column) > 0]
    return np.sqrt(np.mean(np.square(differences), axis=0)) if differences else np.zeros(len(log_odds))
