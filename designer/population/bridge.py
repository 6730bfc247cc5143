"""The model that tells the outside sample's units from the study's, whose odds carry the study to the population."""

from functools import cached_property

import numpy as np

from designer.cohort import Cohort, Outside
from designer.equations import LogisticEquations
from prespec_core.arrays import Flags, Floats, Integers, expit
from prespec_core.columns import Categorical, Column, Numeric, rows_where, take
from prespec_core.errors import Refusal
from prespec_core.formula import parse_formula
from prespec_core.model_matrix import ModelMatrix
from prespec_core.progress import announce
from prespec_core.regression import fit_logistic
from prespec_core.terms import Terms, main_effects, merged
from prespec_core.wording import names


def _codes_by_name(theirs: Categorical, ours: Categorical) -> Integers:
    """For each of their levels, our code for it: -1 where no unit of ours has it."""
    sizes = np.bincount(ours.codes, minlength=len(ours.levels))
    held = {level: code for code, level in enumerate(ours.levels) if sizes[code]}
    return np.array([held.get(level, -1) for level in theirs.levels], np.int32)


def _stacked(ours: Column, theirs: Column) -> Column:
    if isinstance(ours, Categorical) and isinstance(theirs, Categorical):
        return Categorical(np.concatenate([ours.codes, theirs.codes]), ours.levels)
    assert isinstance(ours, Numeric) and isinstance(theirs, Numeric)
    return Numeric(np.concatenate([ours.values, theirs.values]))


class Bridge:
    """Both samples stacked, the study's units first. Outside units with a level that the study lacks are left out."""

    def __init__(self, cohort: Cohort, outside: Outside, propensity_terms: Terms) -> None:
        announce("Weighting the study to the outside sample")
        self.cohort, self.outside = cohort, outside
        self.foreign_levels: dict[tuple[str, str], int] = {}  # (column, level) -> outside units
        aligned = self._aligned()
        reached = ~np.logical_or.reduce([column.missing() for column in aligned.values()])
        self.columns, self.size = take(aligned, rows_where(reached)), int(reached.sum())
        if self.size < 2:
            lacking = names(f"{name}={level}" for name, level in self.foreign_levels)
            raise Refusal(
                f"The study has no counterpart for the outside sample: it lacks {lacking}. Spell each level the same "
                "way in both files. If only one has value labels, give that one `labels: false`."
            )
        self.stacked = {name: _stacked(cohort.covariates[name], column) for name, column in self.columns.items()}
        self.is_outside: Flags = np.arange(cohort.size + self.size) >= cohort.size
        shared = tuple(term for term in propensity_terms if term.variables <= aligned.keys())
        terms = parse_formula(outside.terms) if outside.terms else merged(main_effects(aligned), shared)
        self.fit = fit = fit_logistic(ModelMatrix.of(terms, self.stacked, self.is_outside.size), self.is_outside)
        log_odds = fit.matrix.combine_keeping_ties(fit.coefficients)
        self.chance, self.separated = expit(log_odds), fit.separated()
        if not fit.converged or self.separated[: cohort.size].all():
            raise Refusal(
                f"The study and the outside sample do not overlap in {names(fit.runaway_columns())}, so no weights can "
                "make one stand for the other. Check that both files use the same units and codes."
            )
        odds = np.exp(np.maximum(log_odds[: cohort.size] - log_odds[: cohort.size].max(), -700))
        self.odds: Floats = odds / odds.mean()

    def _aligned(self) -> dict[str, Column]:
        aligned = dict(self.outside.columns)
        for name, theirs in self.outside.columns.items():
            ours = self.cohort.covariates[name]
            if isinstance(theirs, Categorical) and isinstance(ours, Categorical):
                codes, sizes = _codes_by_name(theirs, ours), np.bincount(theirs.codes, minlength=len(theirs.levels))
                aligned[name] = Categorical(codes.astype(ours.codes.dtype)[theirs.codes], ours.levels)
                for level in np.flatnonzero((codes < 0) & (sizes > 0)):
                    self.foreign_levels[name, theirs.levels[level]] = int(sizes[level])
        return aligned

    @cached_property
    def _equations(self) -> LogisticEquations:
        slopes = np.broadcast_to(1.0, self.chance.shape)
        return LogisticEquations(self.fit.matrix, self.is_outside, self.chance, slopes, slice(None))

    def correction(self, slopes: Floats) -> Floats:
        """The influence of both samples' units, on estimates with these slopes in the study's log weights."""
        return self._equations.correction(np.pad(slopes, ((0, 0), (0, self.size))))
