"""What an estimator is given: the frozen design's units, their weights, and one outcome."""

import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from analyzer.outcome import Outcome
from designer.adjustment.base import Candidates, Settled
from designer.adjustment.tilting import BalanceEquations
from designer.design import Design, Fate
from designer.equations import Equations, LogisticEquations
from designer.estimand import Estimand
from designer.missing import Completed
from designer.plan import Brief
from designer.propensity.base import Task
from designer.propensity.generalized import weigh_generalized
from prespec_core.arrays import Flags, Floats, expit
from prespec_core.columns import Categorical, Column, Columns, Kind, Numeric, Rows, rows_where, take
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
    """The units that the design kept, and any others that its variance depends on."""

    def __init__(self, design: Design, completed: Completed, brief: Brief, treatment: str) -> None:
        plan, method = brief.plan, brief.plan.adjustment
        model = None if method.matches else plan.propensity_model
        modelled = design.fate != Fate.INCOMPLETE.value
        if plan.trim.refit or method.reuses_units:
            modelled &= design.fate != Fate.TRIMMED.value
        analysed = modelled if model or method.reuses_units else design.kept

        self.rows: Rows = rows_where(analysed)
        self.cohort = cohort = completed.cohort.take(rows_where(analysed[completed.included]))
        self.design, self.completed, self.estimand = design.take(self.rows), completed, brief.estimand
        self.brief = brief
        self.treatment, self.size, self.clusters = treatment, cohort.size, cohort.clusters
        self.propensity_terms = terms = plan.propensity_terms(completed)
        self.arms: Flags = cohort.arm == np.arange(len(cohort.arm_names))[:, None]
        # A dose's linear term gets a column of its own, so that it can be set apart from, say, its square.
        self.assigned = f"{treatment} (linear)" if self.is_dose else treatment
        column = Numeric(cohort.arm) if len(self.arms) == 2 else cohort.treatment
        self.columns: Columns = {**cohort.auxiliary, **cohort.covariates, treatment: column, self.assigned: column}

        self.score: Equations | None = None
        propensity = self.design.propensity
        if model and len(self.arms) == 2:
            self.score = model.equations(Task(cohort, terms, brief.estimand, brief.seed), propensity)
        elif model:
            self.score = weigh_generalized(cohort, terms).equations
        log_odds = np.log(propensity) - np.log1p(-propensity) if len(self.arms) == 2 else propensity
        units = Candidates(cohort, brief.estimand, brief.seed, terms, log_odds, propensity)
        self.dependence = dependence = method.dependence(Settled(units, self.design, self.score))
        self.score = dependence.score or self.score
        self.bridge = completed.bridge(terms)  # such a design drops no complete unit
        self.outside_size = self.bridge.size if self.bridge else 0
        self.weights = Weights(self.design.weight, tuple(filter(None, (dependence.equations, self.bridge))))

    def _carried_outside(self, weights: Weights) -> Weights:
        return weights * Weights(self.bridge.odds, (self.bridge,)) if self.bridge else weights

    @property
    def is_dose(self) -> bool:
        return len(self.arms) == 1

    def assignments(self, size: int) -> list[Column]:
        """The treatment's column if everyone had each arm; for a dose, two that lie one unit apart."""
        column = self.columns[self.assigned]
        if isinstance(column, Categorical):
            return [
                Categorical(np.full(size, code, column.codes.dtype), column.levels) for code in range(len(self.arms))
            ]
        return [Numeric(np.full(size, value, np.int8)) for value in (0, 1)]

    def terms(self, formula: str | None) -> Terms:
        """An analysis's terms: the main effects of the adjustment set unless it has a formula."""
        if formula is None:
            return main_effects(self.completed.cohort.covariates)
        return self.completed.with_indicators(parse_formula(formula))

    @cached_property
    def propensity_weights(self) -> Weights:
        propensity = self.design.propensity
        values = self.estimand.weights(self.cohort.treated, propensity) if len(self.arms) == 2 else 1 / propensity
        return self._carried_outside(Weights(values * self.design.kept, (self.score,) if self.score else ()))

    @cached_property
    def population(self) -> Weights:
        values = self.estimand.population(self.cohort.treated, self.design.propensity) * self.design.kept
        if self.estimand is Estimand.ATO and self.score:
            return Weights(values, (_ThroughScores(self, 1 - 2 * self.design.propensity),))
        return self._carried_outside(Weights(values))

    def through_scores(self, slopes: Floats) -> Floats:
        """Each unit's influence, through the propensity model, on estimates with these slopes in the log odds."""
        if isinstance(self.score, LogisticEquations):
            moves = np.isclose(self.score.chance, self.design.propensity, rtol=1e-7, atol=0)  # a clipped score does not
            return self.score.through_log_odds(slopes, moves)
        if isinstance(self.score, BalanceEquations):
            return self.score.through_log_odds(slopes)
        return np.zeros_like(slopes)

    def among_eligible(self, values: Floats) -> Floats:
        """Values of these units, laid out as sealed outcomes are."""
        spread = np.full((*values.shape[:-1], self.completed.included.size), np.nan)
        spread[..., self.rows] = values
        return spread


@dataclass(frozen=True)
class _ThroughScores:
    frozen: FrozenDesign
    log_weight_slope: Floats

    def correction(self, slopes: Floats) -> Floats:
        return self.frozen.through_scores(slopes * self.log_weight_slope)


class Sample:
    def __init__(self, frozen: FrozenDesign, outcome: Outcome, sealed: Floats, *, is_dry_run: bool = False) -> None:
        """`sealed` has a column for every eligible unit, and NaN where the outcome is missing.

        Its rows are the outcome's own (a time has its event: 0 for none, 1, or 2 for a competing one), then the
        strategy's sealed columns, then the outcome's `missing_predictors`. A category is a code from 0.
        """
        self.frozen, self.outcome, self.arms = frozen, outcome, frozen.arms
        self.is_dry_run = is_dry_run  # only whether an analysis runs matters, so slow work may be cut short
        self.sealed: Floats = np.atleast_2d(sealed)
        self.layers: Floats = self.sealed[:, frozen.rows]
        self.members: Flags = frozen.design.kept
        self.observed: Flags = self.members & ~np.isnan(self.layers[0])
        self.values: Floats = self.layers[0] if self.observed.all() else np.where(self.observed, self.layers[0], 0.0)

    def within(self, units: Flags) -> "Sample":
        """A subgroup, under the whole study's weights."""
        whole, part = self.observation_weights, copy.copy(self)
        part.members, part.observed, part.values = self.members & units, self.observed & units, self.values * units
        part.observation_weights = whole * Weights(units.astype(float))
        return part

    @cached_property
    def observation_weights(self) -> Weights:
        """0 for a unit without an outcome, and for the others 1, or 1 over their chance of having one."""
        if self.outcome.missing != "weight" or np.array_equal(self.observed, self.members):
            return Weights(self.observed.astype(float))
        frozen, outcome, rows = self.frozen, self.outcome, rows_where(self.members)
        later = {
            name: as_column(values[rows], kind)
            for (name, kind), values in zip(
                reversed(outcome.missing_predictors.items()), self.layers[::-1], strict=False
            )
        }
        terms = merged(main_effects([frozen.treatment, *outcome.missing_predictors]), frozen.propensity_terms)
        terms = frozen.terms(outcome.missing_terms) if outcome.missing_terms else terms
        observed = self.observed[rows]
        matrix = ModelMatrix.of(terms, {**take(frozen.columns, rows), **later}, observed.size)
        fit = fit_logistic(matrix, observed)
        if not fit.converged or (fit.separated() & ~observed & (frozen.weights.values[rows] > 1e-6)).any():
            raise Refusal(
                f"Some kinds of unit never have `{outcome.column}`, so no weight can stand in for them "
                f"(see {', '.join(fit.runaway_columns())}). Merge those levels, or use `missing: exclude`."
            )
        chance = expit(matrix.combine(fit.coefficients))
        values = np.zeros(frozen.size)
        values[rows] = observed / chance
        return Weights(values, (LogisticEquations(matrix, observed, chance, chance - 1, rows),))

    @property
    def model_weights(self) -> Weights | None:
        """For an otherwise unweighted outcome model, which cannot hold what comes after treatment."""
        return self.observation_weights if self.outcome.missing_predictors else None

    @property
    def design_weights(self) -> Weights:
        return self._among_observed(self.frozen.weights)

    @property
    def propensity_weights(self) -> Weights:
        return self._among_observed(self.frozen.propensity_weights)

    def _among_observed(self, weights: Weights) -> Weights:
        return weights if self.observed.all() else weights * self.observation_weights

    @property
    def population(self) -> Weights:
        """How much each unit counts in the population that the means describe."""
        units = self.observed if self.outcome.missing == "exclude" else self.members
        whole = self.frozen.population
        return whole if np.array_equal(units, self.frozen.design.kept) else whole * Weights(units.astype(float))


def as_column(sealed: Floats, kind: Kind) -> Column:
    """The vault keeps no level's name, since its length would tell of the values."""
    if kind == "numeric":
        return Numeric(sealed)
    codes = sealed.astype(np.int32)
    return Categorical(codes, tuple(f"level {code + 1}" for code in range(int(codes.max()) + 1)))
