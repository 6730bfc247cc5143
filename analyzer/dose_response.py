"""The mean outcome had everyone had each dose, from a weighted natural spline."""

from typing import Any

import numpy as np
from pydantic import BaseModel

from analyzer.inference import ArmMeans, estimate_of, influence_values
from analyzer.outcome_model import fit_model
from analyzer.sample import Sample
from prespec_core.arrays import Floats, expit
from prespec_core.columns import Numeric
from prespec_core.formula import parse_formula

SHOWN_QUANTILES = 0.05, 0.95
POINTS = 13


class DosePoint(BaseModel):
    dose: float
    mean: float
    lower: float
    upper: float


def average_slope(sample: Sample, flexibility: int) -> ArmMeans:
    """The curve's slope at each unit's own dose, averaged. Its details are the curve."""
    frozen, weights, population = sample.frozen, sample.design_weights, sample.population
    column, logistic = frozen.cohort.treatment, sample.outcome.type == "binary"
    assert isinstance(column, Numeric)
    doses, shares = column.values, population.values / population.values.sum()
    terms = parse_formula(f"ns(dose, {flexibility})")
    model = fit_model(sample.values, {"dose": column}, terms, sample.observed, weights, logistic)
    fit = model.fit

    def mean_at(at: Floats, counts: Floats) -> tuple[Floats, Floats]:
        """The curve's values, and the gradient of their weighted sum in the coefficients."""
        matrix = fit.matrix.on({"dose": Numeric(at)}, at.size)
        means = model.mean(matrix)
        return means, matrix.project(counts * means * (1 - means) if logistic else counts)

    def slopes_of(gradient: Floats) -> Floats:
        slopes = np.zeros((2, frozen.size))
        slopes[1, model.rows] = model.residuals * fit.matrix.combine(fit.bread @ gradient)
        return slopes

    def point(dose: float) -> DosePoint:
        (mean,), gradient = mean_at(np.array([dose]), np.ones(1))
        influence = influence_values(ArmMeans(np.zeros(2), [(weights, slopes_of(gradient))]), frozen)[1]
        if logistic:  # on the scale of the log odds, so that the band stays between 0 and 1
            found = estimate_of(np.log(mean / (1 - mean)), influence / (mean * (1 - mean)), sample)
            lower, upper = expit(np.array([found.lower, found.upper]))
            return DosePoint(dose=dose, mean=mean, lower=lower, upper=upper)
        found = estimate_of(mean, influence, sample)
        return DosePoint(dose=dose, mean=mean, lower=found.lower, upper=found.upper)

    def details() -> dict[str, Any]:
        low, high = np.quantile(doses[sample.members], SHOWN_QUANTILES)
        digits = 2 - int(np.floor(np.log10(high - low or np.ptp(doses))))  # so that no unit's own dose is shown
        return {"dose_response": [point(dose) for dose in np.unique(np.linspace(low, high, POINTS).round(digits))]}

    width = doses.std() / 1000
    (below, from_below), (above, from_above) = (mean_at(doses + side * width / 2, shares) for side in (-1, 1))
    own = (above - below) / width
    effect = own @ shares
    return ArmMeans(
        np.array([0, effect]),
        [
            (weights, slopes_of((from_above - from_below) / width)),
            (population, np.outer([0, 1], shares * (own - effect))),
        ],
        are_levels=False,
        details=details,
    )
