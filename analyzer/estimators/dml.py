"""Double machine learning: augmented inverse-probability weighting, with cross-fitted learners."""

from typing import ClassVar, Literal

from analyzer.doubly_robust import doubly_robust, shared_predictions
from analyzer.estimators.base import Predicting
from analyzer.inference import ArmMeans
from analyzer.learned_models import ModelName
from analyzer.refined_scores import REFINING_IN_WORDS
from analyzer.sample import Sample
from designer.plan import TreatmentKind

DOUBLE_MACHINE_LEARNING = (
    "Chernozhukov V, Chetverikov D, Demirer M, Duflo E, Hansen C, Newey W, Robins J (2018). Double/debiased machine "
    "learning for treatment and structural parameters. Econometrics Journal 21:C1-C68."
)


class Dml(Predicting):
    estimator: Literal["dml"]
    model: ModelName = "gradient_boosting"
    needs_propensity: ClassVar[bool] = True
    takes_learners: ClassVar[bool] = True
    takes_levels: ClassVar[bool] = False
    takes_bootstrap: ClassVar[bool] = False
    references: ClassVar[tuple[str, ...]] = (DOUBLE_MACHINE_LEARNING,)

    @property
    def is_cross_fitted(self) -> bool:
        return True

    def arm_means(self, sample: Sample) -> ArmMeans:
        if self.by_arm:
            return doubly_robust(sample, shared_predictions(sample, sample.frozen.terms(self.terms), self.model))
        return doubly_robust(sample, self.predict(sample, sample.model_weights))

    def describe(self, kind: TreatmentKind) -> str:
        return (
            f"The outcome was modelled by {self.describe_models()}. Each arm's average prediction was corrected by "
            f"its inverse-probability weighted mean residual (double machine learning). {REFINING_IN_WORDS}"
        )
