"""What every simulation of outcomes is given and returns, and the random functions of covariates that they use."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from analyzer.estimators.base import Estimator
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


def standardise(values: Floats) -> Floats:
    standardised: Floats = (values - values.mean()) / (values.std() or 1)
    return standardised


@dataclass(frozen=True)
class Expected:
    """An outcome's assumptions, with the defaults filled in."""

    level: float  # the mean, or the event rate, under control
    spread: float
    effect: float  # a difference; with a dose, for each unit of it
    follow_up: float | None = None  # for a time to an event, whose level and effect are risks by then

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
    values: Floats  # laid out as `Sample.layers`, or its first row alone
    truth: Callable[[Estimator], Floats]  # the two arm means that an analysis aims at


def offset_for(rate: float, base: Floats, slope: Floats) -> float:
    """The b at which the mean of expit(base + b slope) is the rate, by bisection on a sample."""
    rows, (low, high) = spread_sample(base.size, 2000), (-40.0, 40.0)
    for _ in range(30):
        middle = (low + high) / 2
        low, high = (middle, high) if expit(base[rows] + middle * slope[rows]).mean() < rate else (low, middle)
    return middle


class Simulator(ABC):
    def __init__(self, frozen: FrozenDesign, outcome: Outcome) -> None:
        self.frozen, self.outcome, cohort = frozen, outcome, frozen.cohort
        dose = cohort.treatment.values if isinstance(cohort.treatment, Numeric) else None
        self.exposure: Floats = cohort.treated.astype(float) if dose is None else dose - dose.mean()
        self.step = 1.0 if dose is None else float(dose.std())

    @abstractmethod
    def draw(self, expected: Expected, scenario: Scenario, random: np.random.Generator) -> Simulated:
        """Outcomes with a known effect, which meet the strategy's assumptions."""

    def expect(self, analyses: Sequence[Estimator]) -> Expected:
        return Expected.of(self.outcome, self.frozen, any(one.measure == "ratio" for one in analyses))

    def harmless(self, analyses: Sequence[Estimator], random: np.random.Generator) -> Floats:
        """Outcomes for the dry run, on which no analysis fails by the luck of the draw."""
        drawn = 10 + random.random(self.frozen.size)  # positive, so that ratios exist
        for arm in self.frozen.arms if self.outcome.type == "binary" else ():
            units = arm & self.frozen.design.kept
            drawn[units] = drawn[units] > np.median(drawn[units])
        return drawn

    @cached_property
    def _columns(self) -> tuple[ModelMatrix, Floats]:
        """The covariates, and a coefficient for each whose sign follows the treatment's, so confounding adds up."""
        cohort = self.frozen.cohort
        matrix = ModelMatrix.of(main_effects(cohort.covariates), cohort.covariates, cohort.size)
        sums, squares = matrix.moments()
        spreads = np.sqrt(np.maximum(squares / cohort.size - (sums / cohort.size) ** 2, 0))
        direction = np.where(matrix.project(self.exposure - self.exposure.mean()) < 0, -1, 1)
        return matrix, direction / np.where(spreads > 0, spreads, np.inf)

    def _index(self, random: np.random.Generator) -> Floats:
        matrix, unit = self._columns
        return standardise(matrix.combine(unit * random.exponential(size=unit.size)))

    def risk_and_modifier(self, scenario: Scenario, random: np.random.Generator) -> tuple[Floats, Floats]:
        """A standardised function of the covariates, and the effect's multiplier, whose population mean is 1."""
        risk, modifier = self._index(random), np.ones(self.frozen.size)
        if scenario == "non-linear":
            one, other = np.clip(risk, -3, 3), np.clip(self._index(random), -3, 3)
            risk = standardise(risk + standardise(one * one + one * other))
        if scenario == "heterogeneous":
            modifier += np.tanh(risk)
        return risk, modifier / np.average(modifier, weights=self.frozen.population.values)
