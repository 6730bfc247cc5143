"""An outcome's regressions on the instruments, among the units that have it."""

import numpy as np

from analyzer.inference import ArmMeans, covariance, influence_values
from analyzer.sample import Sample
from designer.first_stage import FirstStage
from prespec_core.arrays import Floats
from prespec_core.columns import rows_where
from prespec_core.errors import Refusal


class Instrumented:
    def __init__(self, sample: Sample) -> None:
        self.sample, self.rows = sample, rows_where(sample.observed)
        self.weights = sample.observation_weights
        fitted = self.weights.values[self.rows] if self.weights.equations else None
        try:
            self.stage = FirstStage(sample.frozen.cohort.take(self.rows), fitted)
        except Refusal as refusal:  # the design's own first stage passed, so the cause is who is left
            raise Refusal(f"Among the units analysed for `{sample.outcome.column}`: {refusal}") from None
        self.values = sample.values[self.rows]
        self.residual = self.stage.residual(self.values)
        if not self.stage.is_left(self.residual, self.values):
            raise Refusal(f"The covariates decide `{sample.outcome.column}`, so there is nothing to estimate.")

    def means(self, values: Floats, slopes: Floats) -> ArmMeans:
        """Figures with these slopes in the log weights of the units that have the outcome."""
        laid_out = np.zeros((len(slopes), self.sample.frozen.size))
        laid_out[:, self.rows] = slopes
        return ArmMeans(values, [(self.weights, laid_out)], are_levels=False, freedom=self.stage.freedom)

    def spread(self, slopes: Floats) -> Floats:
        """The covariance of such figures."""
        frozen = self.sample.frozen
        return covariance(influence_values(self.means(np.zeros(len(slopes)), slopes), frozen), frozen)
