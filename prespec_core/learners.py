"""Learners from scikit-learn. Each fits a short list of tunings, and the caller judges them."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from prespec_core.arrays import Floats, Numbers, expit
from prespec_core.features import FAR_OUT, Expansion

Predictor = Callable[[Numbers], Floats]
"""From a table with a row for each unit to their log odds, or to their means where the response is continuous."""


class Learner(ABC):
    module: ClassVar[str]  # loaded before fitting, so that its native thread pools can be found and held

    @abstractmethod
    def fit(self, table: Numbers, response: Numbers, seed: int, weights: Floats | None = None) -> dict[str, Predictor]:
        """A predictor for each tuning, under its description. Every call gives the same descriptions.

        A binary response comes as flags, and a continuous one with a spread of about 1.
        """


def _logit(chance: Numbers) -> Floats:
    inside = np.clip(chance, 1e-7, 1 - 1e-7, dtype=np.float64)
    log_odds: Floats = np.log(inside) - np.log1p(-inside)
    return log_odds


@dataclass(frozen=True)
class BoostedTrees(Learner):
    trees: int
    depths: tuple[int, ...]
    learning_rate: float
    module: ClassVar[str] = "sklearn.ensemble"

    def fit(self, table: Numbers, response: Numbers, seed: int, weights: Floats | None = None) -> dict[str, Predictor]:
        from sklearn.ensemble import HistGradientBoostingClassifier

        assert response.dtype == bool  # outcomes are boosted by prespec_core.boosting

        def after(trees: int, model: Any, units: Numbers) -> Floats:
            stages = model.staged_decision_function(units.astype(np.float64))
            return np.ravel(next(itertools.islice(stages, trees - 1, None)))

        predictors: dict[str, Predictor] = {}
        for depth in self.depths:
            model = HistGradientBoostingClassifier(
                learning_rate=self.learning_rate,
                max_iter=self.trees,
                max_depth=depth,
                min_samples_leaf=int(np.clip(response.size // 10, 1, 20)),
                l2_regularization=1.0,  # a leaf of a rare response would otherwise take a huge step
                max_bins=63,
                early_stopping=False,
                random_state=seed,
            ).fit(table, response, sample_weight=weights)
            for trees in sorted({-(-self.trees // part) for part in (8, 4, 2, 1)}):
                predictors[f"{trees} trees of depth {depth}"] = partial(after, trees, model)
        return predictors


@dataclass(frozen=True)
class Forest(Learner):
    trees: int
    leaf_sizes: tuple[int, ...]
    share_of_columns: float = 0.0  # that a split may use, where that is more than the root of their number
    module: ClassVar[str] = "sklearn.ensemble"
    most_rows_a_tree: ClassVar[int] = 3000

    def fit(self, table: Numbers, response: Numbers, seed: int, weights: Floats | None = None) -> dict[str, Predictor]:
        from sklearn.ensemble import RandomForestRegressor

        share, width = response.mean(), table.shape[1]

        def predict(model: Any, units: Numbers) -> Floats:
            if response.dtype != bool:
                return np.asarray(model.predict(units))
            # One more vote, for the overall share, keeps a unanimous forest off 0 and 1.
            return _logit((self.trees * model.predict(units) + share) / (self.trees + 1))

        predictors: dict[str, Predictor] = {}
        for size in self.leaf_sizes:
            model = RandomForestRegressor(  # on 0 and 1, squared error splits as Gini's impurity does
                self.trees,
                min_samples_leaf=size,
                max_features=min(width, int(max(np.sqrt(width), self.share_of_columns * width)) + 1),
                max_samples=min(response.size, self.most_rows_a_tree),
                random_state=seed,
            ).fit(table, response, sample_weight=weights)
            tuning = f"leaves of at least {size} units, of at most {self.most_rows_a_tree:,} drawn for each tree"
            predictors[tuning] = partial(predict, model)
        return predictors


@dataclass(frozen=True)
class LogisticLasso(Learner):
    """Reweighted least squares around scikit-learn's coordinate descent; for a continuous response, one plain step.

    Its own L1 logistic solvers are slow (saga), or share one random generator between threads (liblinear).
    """

    penalties: tuple[float, ...]  # in standard errors of a standardised column's score
    expand: bool
    module: ClassVar[str] = "sklearn.linear_model"
    most_steps: ClassVar[int] = 12
    most_columns_crossed: ClassVar[int] = 400  # past this, their products cost more than the descent saves

    def fit(self, table: Numbers, response: Numbers, seed: int, weights: Floats | None = None) -> dict[str, Predictor]:
        from sklearn.linear_model import lasso_path

        basis: Callable[[Numbers], Numbers] = Expansion(table) if self.expand else np.asarray
        columns = basis(table).astype(np.float64, order="F")  # as coordinate descent reads them
        centre, scale = columns.mean(axis=0), np.where(np.ptp(columns, axis=0) > 0, columns.std(axis=0), np.inf)
        columns -= centre
        columns /= scale

        def log_odds(intercept: float, slopes: Floats, units: Numbers) -> Floats:
            values: Floats = intercept + basis(units) @ slopes
            return values

        share, binary = response.mean(), response.dtype == bool
        variance = share * (1 - share) if binary else response.var()
        intercept, slopes = float(_logit(share) if binary else share), np.zeros(scale.size)
        predictors: dict[str, Predictor] = {}
        for penalty in sorted(self.penalties, reverse=True):  # each starts from the last
            alpha = penalty * np.sqrt(variance / response.size)
            for _ in range(self.most_steps if binary else 1):
                fitted = intercept + columns @ slopes
                working, weight = response, np.ones(response.size)
                if binary:
                    chance = expit(fitted)
                    weight = np.maximum(chance * (1 - chance), 0.01 * share * (1 - share))
                    working = fitted + (response - chance) / weight
                weight = weight if weights is None else weight * weights
                root = np.sqrt(weight)
                means, level = weight @ columns / weight.sum(), np.average(working, weights=weight)
                centred = columns - means
                centred *= root[:, None]
                path = lasso_path(
                    centred,
                    (working - level) * root,
                    alphas=[alpha],
                    coef_init=slopes.copy(),
                    precompute="auto" if scale.size <= self.most_columns_crossed else False,
                    copy_X=False,
                )
                moved, slopes = np.abs(columns @ (path[1][:, 0] - slopes)).mean(), path[1][:, 0]
                intercept = level - means @ slopes
                if moved < 0.02:
                    break
            predictors[f"a penalty of {penalty:g}"] = partial(
                log_odds, intercept - centre @ (slopes / scale), slopes / scale
            )
        return predictors


@dataclass(frozen=True)
class Perceptron(Learner):
    layers: tuple[int, ...]
    penalties: tuple[float, ...]
    iterations: int
    module: ClassVar[str] = "sklearn.neural_network"

    def fit(self, table: Numbers, response: Numbers, seed: int, weights: Floats | None = None) -> dict[str, Predictor]:
        from sklearn.neural_network import MLPClassifier, MLPRegressor

        binary = response.dtype == bool

        def bounded(units: Numbers) -> Numbers:
            return np.clip(units, -FAR_OUT, FAR_OUT).astype(np.float64)

        def predict(model: Any, units: Numbers) -> Floats:
            return _logit(model.predict_proba(bounded(units))[:, 1]) if binary else model.predict(bounded(units))

        # The stochastic solvers swallow Ctrl-C and return a half-trained network.
        kind = MLPClassifier if binary else MLPRegressor
        network = partial(
            kind, hidden_layer_sizes=self.layers, solver="lbfgs", max_iter=self.iterations, random_state=seed
        )
        return {
            f"a penalty of {penalty:g}": partial(predict, network(alpha=penalty).fit(bounded(table), response, weights))
            for penalty in self.penalties
        }
