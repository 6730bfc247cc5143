"""An outcome's jump at a cutoff, over the treatment's, within one window."""

from dataclasses import replace
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from analyzer.anderson_rubin import anderson_rubin
from analyzer.inference import covariance
from analyzer.local_results import FitAtCutoff, ratio_details
from analyzer.sample import FrozenDesign, Sample
from designer.cutoff.findings import binned_by_side, strength
from designer.cutoff.sides import Sides, Window
from designer.strategies.discontinuity import Discontinuity
from prespec_core.arrays import Floats
from prespec_core.columns import Numeric, take
from prespec_core.errors import Refusal
from prespec_core.model_matrix import ModelMatrix
from prespec_core.regression import fit_linear
from prespec_core.terms import main_effects
from prespec_core.wording import names

LINE_COLUMNS = 4  # an intercept and a slope on each side
# The dry run, the rehearsals and the analyses of one design sort its units once.
_SIDES: WeakKeyDictionary[FrozenDesign, Sides] = WeakKeyDictionary()


def plan_of(frozen: FrozenDesign) -> Discontinuity:
    plan = frozen.brief.plan
    assert isinstance(plan, Discontinuity)
    return plan


def all_sides(frozen: FrozenDesign) -> Sides:
    if frozen not in _SIDES:
        _SIDES[frozen] = plan_of(frozen).sides(frozen.cohort, np.ones(frozen.size, bool))
    return _SIDES[frozen]


class AtCutoff:
    def __init__(self, sample: Sample, window: Window, adjusted: bool) -> None:
        self.sample, self.window, cohort = sample, window, sample.frozen.cohort
        self.sharp = plan_of(sample.frozen).is_sharp(cohort)
        self.notes: list[str] = []
        self._stretch = 1.0
        self.outcome, self.treatment = sample.values, cohort.treated.astype(np.float64)
        if adjusted and cohort.covariates:
            self.outcome = self._less_covariates(self.outcome)
            self.treatment = self.treatment if self.sharp else self._less_covariates(self.treatment)
        self.uptake = window.gap(self.treatment)
        if abs(self.uptake) < 1e-9:
            raise Refusal("The share treated does not jump at the cutoff, so it identifies no effect.")
        self.effect = window.gap(self.outcome) / self.uptake

    @staticmethod
    def sides_of(sample: Sample) -> Sides:
        frozen = sample.frozen
        return all_sides(frozen) if sample.observed.all() else plan_of(frozen).sides(frozen.cohort, sample.observed)

    def _less_covariates(self, values: Floats) -> Floats:
        """Their coefficients are common to the sides, from one weighted fit that also holds both lines."""
        cohort, window = self.sample.frozen.cohort, self.window
        rows = np.concatenate(window.inner)
        above = np.arange(rows.size) >= window.inner[0].size
        distance = np.concatenate(
            [side.distance[: one.size] for side, one in zip(window.sides, window.inner, strict=True)]
        )
        distance /= window.bandwidth
        # No column's name is blank, so these cannot clash with one.
        lines = {" ": Numeric(above.view(np.int8)), "  ": Numeric(distance), "   ": Numeric(distance * above)}
        columns = {**lines, **take(cohort.covariates, rows)}
        fit = fit_linear(ModelMatrix.of(main_effects(columns), columns, rows.size), values[rows], 1 - distance)
        used = int(fit.used[LINE_COLUMNS:].sum())
        if 4 * used > rows.size:
            raise Refusal(
                f"The covariates make {used:,} columns, too many for the {rows.size:,} units near the cutoff. "
                "Use fewer, or set `adjusted: false`."
            )
        self._stretch = (rows.size / (rows.size - used)) ** 0.5
        if fit.redundant:
            self.notes = [f"Constant or redundant near the cutoff, and left out: {names(fit.redundant)}."]
        matrix = replace(fit.matrix, terms=fit.matrix.terms[len(lines) :], codings=fit.matrix.codings[len(lines) :])
        coefficients = np.concatenate([[0], fit.coefficients[LINE_COLUMNS:]])
        return values - matrix.on(cohort.covariates, cohort.size).combine(coefficients)

    @cached_property
    def linearised(self) -> Floats:
        """Values whose jump moves as the effect does, to first order."""
        return (self.outcome - self.effect * self.treatment) / self.uptake

    def laid_out(self, *influences: Floats) -> Floats:
        """From the window's rows to all units, a row each."""
        laid_out = np.zeros((len(influences), self.sample.frozen.size))
        laid_out[:, self.window.rows] = np.array(influences) * self._stretch
        return laid_out

    def fuzzy_details(self) -> dict[str, Any]:
        """The Anderson-Rubin set of the corrected jumps."""
        frozen, outcome, uptake = self.sample.frozen, *map(self.window.jump, (self.outcome, self.treatment))
        own = (outcome.influence - self.effect * uptake.influence) / self.uptake
        spread = covariance(self.laid_out(outcome.influence, uptake.influence, own, uptake.plain_influence), frozen)
        robust_set = anderson_rubin(
            np.array([outcome.corrected, uptake.corrected]),
            spread[:2, :2],
            self.effect,
            float(spread[2, 2] ** 0.5),
            self.window.freedom(frozen.clusters),
        )
        return ratio_details(self.sample, strength(self.uptake, float(spread[3, 3])), robust_set)

    def picture(self, bias: float) -> FitAtCutoff:
        window, values = self.window, self.sample.values
        below, above = (
            [float(line.weights(power) @ values[rows]) * side.sign**power for power in (0, 1)]
            for side, line, rows in zip(window.sides, window.lines, window.inner, strict=True)
        )
        return FitAtCutoff(
            bias_bandwidth=window.bias_bandwidth,
            corrected=self.effect - bias,
            units=(window.inner[0].size, window.inner[1].size),
            intercepts=(below[0], above[0]),
            slopes=(below[1], above[1]),
            bins=binned_by_side(window.sides, values, 2 * window.bandwidth),
        )
