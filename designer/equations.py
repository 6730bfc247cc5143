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
        influence = np.zeros_like(slopes)
        by_log_odds = slopes[:, self.rows] * factor
        gradients = self.matrix.project(by_log_odds)
        influence[:, self.rows] = self.matrix.combine(gradients @ self._bread) * (self.response - self.chance)
        return influence
