"""What the machine-learned propensity models share: cross-fitting, tuning by balance, and the check of overlap."""

from abc import abstractmethod
from dataclasses import replace
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import BeforeValidator, Field

from designer.cohort import Cohort
from designer.propensity.base import PropensityModel, Scores, Task
from designer.propensity.calibration import calibrated, imbalance
from designer.propensity.logistic import Logistic
from prespec_core.arrays import Flags, Floats, Integers
from prespec_core.cross_fitting import CrossFit, assign_folds, shuffled
from prespec_core.errors import Refusal
from prespec_core.features import Expansion, Features
from prespec_core.learners import Learner
from prespec_core.model_matrix import ModelMatrix
from prespec_core.progress import announce
from prespec_core.terms import Terms
from prespec_core.wording import count, names

FEWEST_IN_AN_ARM = 10
FEWEST_A_COLUMN = 5  # units of the smaller arm, for the terms to be fitted without a penalty
TUNING_ROWS, NAMING_ROWS = 50_000, 2000
CLIFF = 30
NEARLY_ALL = 0.9

Value = TypeVar("Value")


def _listed(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [given]


OneOrMore = Annotated[tuple[Value, ...], Field(min_length=1), BeforeValidator(_listed)]


def _beyond_a_cliff(log_odds: Floats, treated: Flags, seed: int) -> Flags:
    """The units at either end of the scores whose arm is all but certain.

    Strong confounding thins the other arm out gradually. At a cliff it is `CLIFF` times rarer than among as many
    units next in line, and than in the cohort.
    """
    size, order = treated.size, shuffled(treated.size, seed)
    order = order[np.argsort(log_odds[order], kind="stable")]
    certain, lengths = np.zeros(size, bool), np.arange(1, size + 1)
    for units, other_arm in ((order, treated), (order[::-1], ~treated)):
        others = np.cumsum(other_arm[units])
        following = others[np.minimum(2 * lengths, size) - 1] - others
        steepness = following / (others + 1) * (CLIFF * others <= lengths * other_arm.mean())
        if steepness.max() >= CLIFF:
            certain[units[: steepness.argmax() + 1]] = True
    return certain


class Learned(PropensityModel):
    folds: int = Field(5, ge=2, le=100)
    training_rows: int = Field(ge=100)

    @property
    @abstractmethod
    def learner(self) -> Learner: ...

    @property
    @abstractmethod
    def learner_in_words(self) -> str: ...

    def describe(self) -> str:
        return (
            f"Propensity scores came from {self.learner_in_words} on {self.terms_in_words}, cross-fitted in "
            f"{self.folds} folds and calibrated by logistic regression. The tuning that gave the best covariate "
            "balance was used. Variances take the scores as known."
        )

    def fit(self, task: Task) -> Scores:
        cohort = task.cohort
        matrix = ModelMatrix.of(task.terms, cohort.covariates, cohort.size)
        if len(matrix.labels) == 1:
            return replace(Logistic().fit(task), tuning="There was no covariate to learn from, so scores are equal.")
        fold = self._folds(cohort, task.seed)
        has_room = np.bincount(cohort.arm).min() >= FEWEST_A_COLUMN * (len(matrix.labels) - 1)
        terms = task.terms if has_room else ()
        # Without room, a logistic model would separate the arms by overfitting alone.
        linear = Logistic().fit(replace(task, terms=terms))

        announce(f"Cross-fitting {self.learner_in_words}")
        fitted = CrossFit.of(self.learner, Features.of(matrix), cohort.treated, fold, self.training_rows, task.seed)
        announce("Choosing the tuning by balance")
        judges = _sample(cohort.treated, TUNING_ROWS, task.seed)
        tuning, learned = _best_tuning(fitted, judges, task, terms)
        if judges.size < cohort.size:
            announce("Scoring every unit")
            learned = fitted.predict([tuning], np.arange(cohort.size))[0]
        log_odds, useful = calibrated(learned, cohort, terms)

        certain, separating = _beyond_a_cliff(log_odds, cohort.treated, task.seed), linear.separating
        if np.array_equal(log_odds > 0, cohort.treated):
            certain[:] = True
        if (certain & ~linear.separated).any():
            leading = fitted.leading_columns(tuning, _sample(cohort.treated, NAMING_ROWS, task.seed))
            separating = list(dict.fromkeys([*separating, *leading]))
        if certain.mean() > NEARLY_ALL and certain[cohort.treated].any() and certain[~cohort.treated].any():
            raise Refusal(
                f"Positivity fails for nearly everyone: treatment all but follows from {names(separating)}. Remove "
                "a column that records the treatment from `covariates`. If it confounds, these data cannot separate "
                "its effect from the treatment's."
            )
        note = self._note(fitted, tuning, judges.size, has_room, useful)
        return Scores(log_odds, certain | linear.separated, separating, tuning=note)

    def _folds(self, cohort: Cohort, seed: int) -> Integers:
        fold = assign_folds(cohort.treated, cohort.clusters, self.folds, seed)
        for code, arm in enumerate(cohort.arm_names):
            if (own := fold[cohort.arm == code]).size < FEWEST_IN_AN_ARM:
                raise Refusal(
                    f"`model: {self.model}` needs {FEWEST_IN_AN_ARM} units in each arm, and `{arm}` has "
                    f"{count(own.size, 'unit')}. Use `model: logistic`, with few terms."
                )
            if own.min() == own.max():
                raise Refusal(
                    f"`model: {self.model}` scores each cluster from the others, and the arm `{arm}` lies in too few "
                    "clusters for that. Use `model: logistic`, or a finer `data.cluster`."
                )
        return fold

    def _note(self, fitted: CrossFit, tuning: str, judges: int, has_room: bool, useful: bool) -> str:
        tried = len(fitted.tunings)
        where = f" in a sample of {judges:,} units" if judges < fitted.fold.size else ""
        sentences = [
            f"Of {tried} tunings of the propensity model, the best balance{where} came from {tuning}."
            if tried > 1
            else f"The propensity model had one tuning, {tuning}."
        ]
        if fitted.was_capped:
            sentences.append(f"Each fold's model was trained on at most {self.training_rows:,} units.")
        if not has_room:
            sentences.append("The smaller arm has too few units for the terms to enter the calibration.")
        if not useful:
            left = "those of a logistic model of the terms" if has_room else "equal"
            sentences.append(f"Out of fold the learner added nothing, so the scores are {left}.")
        return " ".join(sentences)


def _sample(treated: Flags, most: int, seed: int) -> Integers:
    """About `most` units at random. Each arm keeps its share, or enough units to be measured."""
    order = shuffled(treated.size, seed)
    arms = (order[treated[order] == arm] for arm in (False, True))
    return np.sort(np.concatenate([arm[: max(round(most * arm.size / treated.size), most // 50)] for arm in arms]))


def _best_tuning(fitted: CrossFit, units: Integers, task: Task, terms: Terms) -> tuple[str, Floats]:
    """Judges balance on bends, steps and products too, since the calibration alone nearly balances the terms."""
    sample, learned = task.cohort.take(units), fitted.predict(fitted.tunings, units)
    table = fitted.features.of_units(units)
    log_odds = [calibrated(each, sample, terms)[0] for each in learned]
    best = int(imbalance(Expansion(table)(table), sample.treated, log_odds, task.estimand).argmin())
    return fitted.tunings[best], learned[best]
