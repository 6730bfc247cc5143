"""Predictions for each unit from a learner that saw neither it nor its cluster."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from prespec_core.arrays import Flags, Floats, Integers, Numbers, random_keys
from prespec_core.features import Features
from prespec_core.learners import Learner, Predictor
from prespec_core.model_matrix import BLOCK_ROWS
from prespec_core.native_threads import reproducible_learning
from prespec_core.parallel import in_parallel, share_out

Item = TypeVar("Item")
Result = TypeVar("Result")


def shuffled(size: int, seed: int) -> Integers:
    return np.argsort(random_keys(seed, size))


def seed_for(seed: int, number: int) -> int:
    """A seed of its own for each of a task's parts."""
    return int(random_keys(seed, number + 1)[-1] >> np.uint64(33))


def assign_folds(response: Numbers, clusters: Integers | None, folds: int, seed: int) -> Integers:
    """Deals out the units, or whole clusters, in the order of their share of the response, so that folds are alike."""
    group = np.arange(response.size) if clusters is None else np.unique(clusters, return_inverse=True)[1]
    share = np.bincount(group, response) / np.bincount(group)
    order = shuffled(share.size, seed)
    fold = np.empty(share.size, np.int16)
    fold[order[np.argsort(share[order], kind="stable")]] = np.arange(share.size) % folds
    return fold[group]


def capped(units: Integers, response: Flags, most: int) -> Integers:
    """The first `most` units, of which the rarer response has half or all that it can."""
    classes = sorted((units[response[units] == value] for value in (False, True)), key=len)
    rare = classes[0][: most // 2]
    return np.sort(np.concatenate([rare, classes[1][: most - rare.size]]))


def _held(task: tuple[str | None, Callable[[Item], Result]], item: Item) -> Result:
    with reproducible_learning(task[0]):
        return task[1](item)


def on_single_threads(module: str | None, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    with reproducible_learning(module):
        return list(in_parallel(partial(_held, (module, function)), items))


def over_folds(module: str | None, function: Callable[[int], Result], folds: Iterable[int]) -> list[Result]:
    """The same for whole fits, which are worth sending to a cluster."""
    with reproducible_learning(module):
        return share_out(_held, (module, function), folds, "Cross-fitting")


@dataclass(frozen=True)
class CrossFit:
    learner: Learner
    features: Features
    fold: Integers
    predictors: dict[int, dict[str, Predictor]]  # by the fold that was left out, then by tuning
    was_capped: bool

    @classmethod
    def of(
        cls, learner: Learner, features: Features, response: Flags, fold: Integers, most_rows: int, seed: int
    ) -> "CrossFit":
        """What is left without any one fold must have both values of the response."""
        sizes = np.bincount(fold)
        folds = np.flatnonzero(sizes).tolist()

        def without(held_out: int) -> dict[str, Predictor]:
            # Each fold draws its own sample, so that between them they use more of a large cohort.
            own_seed = seed_for(seed, held_out)
            others = np.flatnonzero(fold != held_out)
            units = capped(others[shuffled(others.size, own_seed)], response, most_rows)
            # Sampling by the response moves the log odds by a known amount.
            shift = log_odds_of(response[others]) - log_odds_of(response[units])
            fitted = learner.fit(features.of_units(units), response[units], own_seed)
            return {tuning: shifted(predictor, shift) for tuning, predictor in fitted.items()}

        predictors = dict(zip(folds, over_folds(learner.module, without, folds), strict=True))
        return cls(learner, features, fold, predictors, bool(fold.size - sizes[folds].min() > most_rows))

    @property
    def tunings(self) -> list[str]:
        return list(next(iter(self.predictors.values())))

    def predict(self, tunings: list[str], units: Integers) -> Floats:
        """The units' log odds, a row for each tuning."""
        places = [np.flatnonzero(self.fold[units] == fold) for fold in self.predictors]
        step = 4 * BLOCK_ROWS
        parts = [part[start : start + step] for part in places for start in range(0, part.size, step)]

        def of_part(part: Integers) -> Floats:
            table, predictors = self.features.of_units(units[part]), self.predictors[int(self.fold[units[part[0]]])]
            return np.array([predictors[tuning](table) for tuning in tunings])

        log_odds = np.empty((len(tunings), units.size))
        for part, values in zip(parts, on_single_threads(self.learner.module, of_part, parts), strict=True):
            log_odds[:, part] = values
        return log_odds

    def leading_columns(self, tuning: str, units: Integers) -> list[str]:
        """The columns whose shuffling moves these units' predictions most, the strongest first."""
        predict, table = next(iter(self.predictors.values()))[tuning], self.features.of_units(units)

        def change(column: int) -> float:
            altered = table.copy()
            altered[:, column] = table[shuffled(units.size, 0), column]
            return float(np.std(predict(altered) - predict(table)))

        changes = np.array(on_single_threads(self.learner.module, change, range(table.shape[1])))
        order = np.argsort(-changes, kind="stable")
        return [self.features.labels[column] for column in order if changes[column] >= changes.max() / 3]


def log_odds_of(response: Flags) -> float:
    return float(np.log(response.sum() / np.sum(~response)))


def shifted(predictor: Predictor, shift: float) -> Predictor:
    return lambda table: predictor(table) + shift
