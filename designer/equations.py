"""Estimating equations of fitted weights, as the analyzer needs them for its variances."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from prespec_core.arrays import Flags, Floats
from prespec_core.columns import Rows
from prespec_core.model_matrix import ModelMatrix
from prespec_core.regression import logistic_correction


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

    def correction(self, slopes: Floats) -> Floats:
        influence = np.zeros_like(slopes)
        by_log_odds = slopes[:, self.rows] * self.log_weight_slope
        influence[:, self.rows] = logistic_correction(self.matrix, self.response, self.chance, by_log_odds)
        return influence
