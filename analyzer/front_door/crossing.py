"""An arm's mean outcome with its own mediators, and with those that the other arm has at the same covariates.

The formula's sum over the mediators is an expectation given the other arm and the covariates. It is taken by
regressing the outcome model's predictions there, so the mediators' distribution needs no model of its own.
"""

from dataclasses import dataclass

import numpy as np

from analyzer.inference import ArmMeans
from analyzer.outcome_model import Model, fit_model, require_determined
from analyzer.sample import Sample, Weights
from designer.propensity.base import Task
from designer.propensity.logistic import Logistic
from designer.strategies.front_door import TOWARDS
from prespec_core.arrays import Flags, Floats
from prespec_core.columns import Columns, rows_where, take
from prespec_core.terms import Terms


@dataclass(frozen=True)
class Models:
    columns: Columns
    outcome_terms: Terms
    covariate_terms: Terms
    logistic: bool


def carriers(sample: Sample) -> Flags:
    """The units whose mediators count: a weighted outcome's gaps do not hide them."""
    return sample.observed if sample.outcome.missing == "exclude" else sample.members


def arms_in_population(sample: Sample) -> list[int]:
    return [arm for arm, units in enumerate(sample.arms) if sample.population.values[units].any()]


def _crossing_weights(sample: Sample, terms: Terms) -> list[Weights | None]:
    """For each arm, the other's odds of being in it. Under them, either this model or the regression may be wrong."""
    if not terms:
        return [None, None]
    cohort, model = sample.frozen.cohort, Logistic()
    tasks = [Task(cohort, terms, towards, sample.frozen.brief.seed) for towards in TOWARDS]
    chance = model.fit(tasks[0]).propensity
    return [Weights(task.estimand.weights(cohort.treated, chance), (model.equations(task, chance),)) for task in tasks]


class _Predicted:
    """A model's predictions for some units."""

    def __init__(self, model: Model, columns: Columns, units: Flags, arm: str, weights: Weights | None = None) -> None:
        self.model, self.rows, size = model, rows_where(units), int(units.sum())
        self.matrix = model.fit.matrix.on(take(columns, self.rows), size)
        needed = np.ones(size, bool) if weights is None else weights.values[self.rows] > 1e-6
        require_determined(model.fit, self.matrix, needed, f"the arm `{arm}`", "choose another estimand")
        self.values: Floats = np.zeros(units.size)
        self.values[self.rows] = model.mean(self.matrix)

    def influence(self, slopes: Floats) -> Floats:
        influence = np.zeros_like(slopes)
        influence[self.model.rows] = self.model.influence(self.matrix, self.values[self.rows], slopes[self.rows])
        return influence


def _pull_of_responses(predicted: _Predicted, slopes: Floats, weights: Weights | None) -> Floats:
    """How a sum with these slopes in a model's predictions moves with each response that it was fitted to."""
    model, pull = predicted.model, np.zeros_like(slopes)
    weight = np.ones(model.residuals.size) if weights is None else weights.values[model.rows]
    # A unit's influence is its weighted residual times its leverage, so a residual of 1 leaves the slope.
    unit_residuals = Model(model.fit, model.rows, model.logistic, weight)
    pull[model.rows] = unit_residuals.influence(
        predicted.matrix, predicted.values[predicted.rows], slopes[predicted.rows]
    )
    return pull


def cross(sample: Sample, models: Models) -> tuple[ArmMeans, Floats]:
    """The arm means, and each unit's expected outcome under each treatment."""
    population, names = sample.population, sample.frozen.cohort.arm_names
    shares, counted = population.values / population.values.sum(), carriers(sample)
    observing = sample.observation_weights
    expected, through_outcomes = np.zeros((2, 2, shares.size))
    by_log_weight, crossing = [], _crossing_weights(sample, models.covariate_terms)
    for arm in arms_in_population(sample):
        own, other, weights = counted & sample.arms[arm], counted & ~sample.arms[arm], crossing[arm]
        outcome = fit_model(
            sample.values,
            models.columns,
            models.outcome_terms,
            own & sample.observed,
            observing if observing.equations else None,
            models.logistic,
        )
        at_home = _Predicted(outcome, models.columns, own, names[arm])
        lent = _Predicted(outcome, models.columns, other, names[arm], weights)
        mixture = fit_model(lent.values, models.columns, models.covariate_terms, other, weights, models.logistic)
        crossed = _Predicted(mixture, models.columns, own, names[1 - arm])

        expected[arm] += at_home.values
        expected[1 - arm] += crossed.values
        through_outcomes[arm] += at_home.influence(shares)
        through_outcomes[1 - arm] += lent.influence(_pull_of_responses(crossed, shares, weights))
        through_mixture = np.zeros_like(expected)
        through_mixture[1 - arm] = crossed.influence(shares)
        by_log_weight.append((weights or Weights(np.ones(0)), through_mixture))
    means = expected @ shares
    by_log_weight += [(population, shares * (expected - means[:, None])), (observing, through_outcomes)]
    return ArmMeans(means, by_log_weight), expected
