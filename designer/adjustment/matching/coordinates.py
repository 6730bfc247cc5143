"""Coordinates in which a distance over the covariates is Euclidean."""

import numpy as np

from designer.adjustment.matching.autoencoder import train_autoencoder, uniform
from designer.cohort import Cohort
from prespec_core.arrays import Flags, Floats
from prespec_core.errors import Refusal
from prespec_core.linear_algebra import independent_columns
from prespec_core.model_matrix import ModelMatrix
from prespec_core.terms import main_effects
from prespec_core.wording import count

MOST_NUMBERS = 300_000_000
MOST_DIMENSIONS_BY_DEFAULT = 4  # neighbours in more are far enough apart to bias a large study


def standardized(cohort: Cohort, seed: int) -> tuple[Floats, Floats]:
    """The adjustment set's columns that vary, a row a unit; and a number that only equal rows share."""
    matrix = ModelMatrix.of(main_effects(cohort.covariates), cohort.covariates, cohort.size)
    if cohort.size * len(matrix.labels) > MOST_NUMBERS:
        raise Refusal(
            f"A distance over {len(matrix.labels) - 1:,} columns of {cohort.size:,} units needs too much memory. "
            "Use `distance: logit`, or merge the levels of categorical columns."
        )
    values = matrix.per_unit(lambda block: block).T
    varies = np.ptp(values, axis=0) > 0
    values -= values.mean(axis=0)
    spread = np.where(varies, np.sqrt(np.einsum("ij,ij->j", values, values) / cohort.size), np.inf)
    values /= spread
    return values[:, varies], matrix.combine_keeping_ties(uniform(seed, spread.size) / spread)


def whitened(values: Floats, treated: Flags) -> Floats:
    """By the pooled within-arm covariance, without the columns that others determine."""
    products = np.zeros((values.shape[1],) * 2)
    for arm in (treated, ~treated):
        centred = values[arm]
        centred -= centred.mean(axis=0)
        products += centred.T @ centred
    covariance = products / max(len(values) - 2, 1)
    # The columns are of order one, so a variance this small is the rounding of a constant.
    covariance *= np.outer(*[np.diag(covariance) > 1e-20] * 2)
    used = independent_columns(covariance)
    transform = np.zeros((used.size, used.sum()))
    transform[used] = np.linalg.inv(np.linalg.cholesky(covariance[np.ix_(used, used)])).T
    return values @ transform


def represented(values: Floats, treated: Flags, score: Floats, dimensions: int | None, seed: int) -> tuple[Floats, str]:
    """An autoencoder's code beside the score, and a note on what the code keeps."""
    columns = values.shape[1]
    if not columns:
        return values, "No column of the adjustment set varies, so no representation was learned."
    size = min(dimensions or min(MOST_DIMENSIONS_BY_DEFAULT, (columns + 1) // 2), columns)
    code, kept_share = train_autoencoder(values, size, seed)
    # Reconstruction ignores the treatment, so the code alone may lose the very direction that confounds.
    # The score's weight grows with the sample, so that the bias left in it shrinks as a standard error does.
    anchor = whitened(score[:, None], treated) * np.sqrt(size) * score.size**0.25 / 2
    note = (
        f"The autoencoder reduced {count(columns, 'column')} to {count(size, 'dimension')}, "
        f"which reconstruct {kept_share:.0%} of their variance."
    )
    return np.hstack([anchor - anchor.mean(axis=0), whitened(code, treated)]), note
