"""What an estimator is given: the frozen design's units, their weights, and one outcome."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from analyzer.outcome import Outcome
from designer.design import Design, Fate
from designer.equations import Equations, LogisticEquations
from designer.estimand import Estimand
from designer.missing import Completed
from designer.plan import Brief
from prespec_core.arrays import Flags, Floats, Integers, expit
from prespec_core.columns import Columns, Numeric, Rows, rows_where, take
from prespec_core.errors import Refusal
from prespec_core.formula import parse_formula
from prespec_core.model_matrix import ModelMatrix
from prespec_core.regression import fit_logistic
from prespec_core.terms import Terms, main_effects, merged


@dataclass(frozen=True)
class Weights:
    values: Floats
    equations: tuple[Equations, ...] = ()  # of every model that the values were fitted by

    def __mul__(self, other: "Weights") -> "Weights":
        return Weights(self.values * other.values, self.equations + other.equations)


class FrozenDesign:
    """The units that the design kept, and any others that its propensity model was fitted on."""

    def __init__(
        self, design: Design, completed: Completed, brief: Brief, treatment: str, clusters: Integers | None
    ) -> None:
        plan = brief.plan
        uses_score = plan.propensity_model is not None and not plan.adjustment.matches
        modelled = design.fate != Fate.INCOMPLETE.value
        if plan.trim.refit:
            modelled &= design.fate != Fate.TRIMMED.value
        analysed = modelled if uses_score else design.kept

        self.rows: Rows = rows_where(analysed)
        cohort = completed.cohort.take(rows_where(analysed[completed.included]))
        self.design, self.completed, self.estimand = design.take(self.rows), completed, brief.estimand
        self.treatment, self.treated, self.size = treatment, cohort.treated, cohort.size
        self.columns: Columns = {**cohort.covariates, treatment: Numeric(cohort.treated.view(np.int8))}
        self.propensity_terms = plan.propensity_terms(completed)

        self.score: LogisticEquations | None = None
        if uses_score:
            matrix = ModelMatrix.of(self.propensity_terms, self.columns, self.size)
            slope = self.estimand.log_weight_slope(self.treated, self.design.propensity)
            self.score = LogisticEquations(matrix, self.treated, self.design.propensity, slope, slice(None))
        dependence = plan.adjustment.dependence(self.design, self.treated, self.estimand, self.score)
        self.weights = Weights(self.design.weight, (dependence.equations,) if dependence.equations else ())
        self.sets = dependence.clusters
        self.clusters = None if clusters is None else clusters[self.rows]

    def terms(self, formula: str | None) -> Terms:
        """An analysis's terms: the main effects of the adjustment set unless it has a formula."""
        if formula is None:
            return main_effects(self.completed.cohort.covariates)
        return self.completed.with_indicators(parse_formula(formula))

    @cached_property
    def propensity_weights(self) -> Weights:
        assert self.score
        return Weights(self.estimand.weights(self.treated, self.design.propensity) * self.design.kept, (self.score,))

    @cached_property
    def population(self) -> Weights:
        values = self.estimand.population(self.treated, self.design.propensity) * self.design.kept
        if self.score and self.estimand is Estimand.ATO:
            return Weights(values, (replace(self.score, log_weight_slope=1 - 2 * self.design.propensity),))
        return Weights(values)


class Sample:
    def __init__(self, frozen: FrozenDesign, outcome: Outcome, values: Floats) -> None:
        """`values` covers every eligible unit, with NaN where the outcome is missing."""
        self.frozen, self.outcome = frozen, outcome
        values = values[frozen.rows]
        self.observed: Flags = frozen.design.kept & ~np.isnan(values)
        self.values: Floats = np.where(self.observed, values, 0.0)
        self.arms: Flags = np.stack([~frozen.treated, frozen.treated])

    @cached_property
    def observation_weights(self) -> Weights:
        """0 for a unit without an outcome, and for the others 1, or 1 over their chance of having one."""
        kept = self.frozen.design.kept
        if self.outcome.missing != "weight" or np.array_equal(self.observed, kept):
            return Weights(self.observed.astype(float))
        rows = rows_where(kept)
        observed = self.observed[rows]
        terms = merged(main_effects([self.frozen.treatment]), self.frozen.propensity_terms)
        matrix = ModelMatrix.of(terms, take(self.frozen.columns, rows), observed.size)
        fit = fit_logistic(matrix, observed)
        if not fit.converged or (fit.separated() & ~observed & (self.frozen.weights.values[rows] > 1e-6)).any():
            raise Refusal(
                f"Some kinds of unit never have `{self.outcome.column}`, so no weight can stand in for them "
                f"(see {', '.join(fit.runaway_columns())}). Merge those levels, or use `missing: exclude`."
            )
        chance = expit(matrix.combine(fit.coefficients))
        values = np.zeros(kept.size)
        values[rows] = observed / chance
        return Weights(values, (LogisticEquations(matrix, observed, chance, chance - 1, rows),))

    @property
    def design_weights(self) -> Weights:
        return self.frozen.weights * self.observation_weights

    @property
    def propensity_weights(self) -> Weights:
        return self.frozen.propensity_weights * self.observation_weights

    @property
    def population(self) -> Weights:
        """How much each unit counts in the population that the means describe."""
        if self.outcome.missing == "exclude":
            return self.frozen.population * Weights(self.observed.astype(float))
        return self.frozen.population
