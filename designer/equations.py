"""Estimating equations of fitted weights, as the analyzer needs them for its variances."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from prespec_core.arrays import Flags, Floats
from prespec_core.columns import Rows
from prespec_core.model_matrix import ModelMatrix
from prespec_core.regression import logistic_bread


class Equations(Protocol):
    def correction(self, slopes: Floats) -> Floats:
        """Each unit's influence, through the fitting, on estimates with these slopes in the log weights."""


@dataclass(frozen=True)
class LogisticEquations:
    """Weights that are a function of a logistic model's probabilities."""

    matrix: ModelMatrix
    response: Flags
    chance: Floats
    log_weight_slope: Floats
    rows: Rows  # where the model's units are among the analysis's

    @cached_property
    def _bread(self) -> Floats:
        return logistic_bread(self.matrix, self.chance)

    def correction(self, slopes: Floats) -> Floats:
        return self.through_log_odds(slopes, self.log_weight_slope)

    def through_log_odds(self, slopes: Floats, factor: Floats | Flags) -> Floats:
        """The same for estimates whose slopes in the model's log odds are `slopes` times `factor`."""
        gradients = self.matrix.total_of_products(
            lambda block, rows: (block @ (slopes[:, self._places(rows)] * factor[rows]).T,)
        )[0]
        own = self.matrix.combine(gradients.T @ self._bread)
        own *= self.response - self.chance
        if isinstance(self.rows, slice):
            return own
        influence = np.zeros_like(slopes)
        influence[:, self.rows] = own
        return influence

    def _places(self, rows: slice) -> Rows:
        return rows if isinstance(self.rows, slice) else self.rows[rows]
