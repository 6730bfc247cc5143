"""Outcomes simulated on a design's real covariates and treatment, with an effect that is known."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from analyzer.outcome import Outcome
from analyzer.sample import FrozenDesign
from prespec_core.arrays import Floats, expit, spread_sample
from prespec_core.columns import Numeric
from prespec_core.errors import InputError
from prespec_core.model_matrix import ModelMatrix
from prespec_core.terms import main_effects

Scenario = Literal["linear", "non-linear", "heterogeneous"]
SCENARIOS: tuple[Scenario, ...] = ("linear", "non-linear", "heterogeneous")
EXPLAINED = 0.3  # the share of a continuous outcome's variance that the covariates explain
DEFAULT_EVENT_RATE, DEFAULT_EFFECT_IN_SPREADS = 0.2, 0.2


def _standardised(values: Floats) -> Floats:
    standardised: Floats = (values - values.mean()) / (values.std() or 1)
    return standardised


@dataclass(frozen=True)
class Expected:
    """An outcome's assumptions, with the defaults filled in."""

    level: float  # the mean, or the event rate, under control
    spread: float
    effect: float  # a difference; with a dose, for each unit of it

    @classmethod
    def of(cls, outcome: Outcome, frozen: FrozenDesign, needs_positive_mean: bool) -> "Expected":
        assume, treatment = outcome.assume, frozen.cohort.treatment
        rate = assume.event_rate or DEFAULT_EVENT_RATE
        spread = (rate * (1 - rate)) ** 0.5 if outcome.type == "binary" else assume.spread or 1.0
        step = float(treatment.values.std()) if isinstance(treatment, Numeric) else 1.0
        effect = (
            DEFAULT_EFFECT_IN_SPREADS * spread * (-1 if rate > 0.5 else 1) / step
            if assume.effect is None
            else assume.effect
        )
        if outcome.type != "binary":
            return cls(5 * spread * needs_positive_mean if assume.mean is None else assume.mean, spread, effect)
        if not 0 < rate + effect * step < 1:
            raise InputError(
                f"`{outcome.column}` would have a risk of {rate + effect * step:g} if treated. Correct `assume`."
            )
        return cls(rate, spread, effect)


@dataclass(frozen=True)
class Simulated:
    values: Floats  # for the frozen design's units
    means: Floats  # the truth: the kept population's mean under control, and under treatment


def _offset_for(rate: float, base: Floats, slope: Floats) -> float:
    """The b at which the mean of expit(base + b slope) is the rate, by bisection on a sample."""
    rows, (low, high) = spread_sample(base.size, 2000), (-40.0, 40.0)
    for _ in range(30):
        middle = (low + high) / 2
        low, high = (middle, high) if expit(base[rows] + middle * slope[rows]).mean() < rate else (low, middle)
    return middle


class Simulator:
    """Each draw has coefficients of its own. Their signs follow the treatment's, so that confounding adds up."""

    def __init__(self, frozen: FrozenDesign) -> None:
        self.frozen, cohort = frozen, frozen.cohort
        self.matrix = ModelMatrix.of(main_effects(cohort.covariates), cohort.covariates, cohort.size)
        dose = cohort.treatment.values if isinstance(cohort.treatment, Numeric) else None
        self.exposure: Floats = cohort.treated.astype(float) if dose is None else dose - dose.mean()
        self.step = 1.0 if dose is None else float(dose.std())
        sums, squares = self.matrix.total(lambda block, _: (block.sum(axis=1), (block * block).sum(axis=1)))
        spreads = np.sqrt(np.maximum(squares / cohort.size - (sums / cohort.size) ** 2, 0))
        direction = np.where(self.matrix.project(self.exposure - self.exposure.mean()) < 0, -1, 1)
        self.unit = direction / np.where(spreads > 0, spreads, np.inf)

    def _index(self, random: np.random.Generator) -> Floats:
        return _standardised(self.matrix.combine(self.unit * random.exponential(size=self.unit.size)))

    def draw(self, outcome: Outcome, expected: Expected, scenario: Scenario, random: np.random.Generator) -> Simulated:
        risk, modifier = self._index(random), np.ones(self.frozen.size)
        if scenario == "non-linear":
            one, other = np.clip(risk, -3, 3), np.clip(self._index(random), -3, 3)
            risk = _standardised(risk + _standardised(one * one + one * other))
        if scenario == "heterogeneous":
            modifier += np.tanh(risk)
        population = self.frozen.population.values
        modifier /= np.average(modifier, weights=population)
        # A dose's truth is the mean slope, taken close around each unit's own dose.
        width = self.step / 100 if self.frozen.is_dose else 1
        arms = [self.exposure - width / 2, self.exposure + width / 2] if self.frozen.is_dose else [0.0, 1.0]
        if outcome.type == "binary":
            base = risk + _offset_for(expected.level, risk, np.ones(risk.size))
            slope = modifier * _offset_for(expected.level + expected.effect * self.step, base, modifier) / self.step
            means = [expit(base + slope * arm) for arm in arms]
            values = (random.random(risk.size) < expit(base + slope * self.exposure)).astype(float)
        else:
            base, slope = expected.level + expected.spread * EXPLAINED**0.5 * risk, expected.effect * modifier
            means = [base + slope * arm for arm in arms]
            values = (
                base
                + slope * self.exposure
                + expected.spread * (1 - EXPLAINED) ** 0.5 * random.standard_normal(risk.size)
            )
        return Simulated(values, np.array([np.average(mean, weights=population) for mean in means]) / width)
