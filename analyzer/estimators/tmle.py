"""Targeted maximum likelihood: predictions nudged until their weighted residuals vanish, then averaged."""

from typing import ClassVar, Literal

import numpy as np

from analyzer.estimators.base import Predicting
from analyzer.inference import ArmMeans
from analyzer.sample import Sample
from designer.plan import TreatmentKind
from prespec_core.arrays import Floats, expit
from prespec_core.errors import Refusal
from prespec_core.regression import Likelihood, maximize
from prespec_core.wording import count

BOUND = 0.0005  # keeps the logit of a scaled prediction finite


def _fluctuation(offset: Floats, clever: Floats, response: Floats, weight: Floats) -> float:
    """The coefficient of one arm's clever covariate, in a logistic model with an offset."""

    def likelihood(at: Floats) -> Likelihood:
        log_odds = offset + at[0] * clever
        chance = expit(log_odds)
        return Likelihood(
            weight @ (response * log_odds - np.logaddexp(0, log_odds)),
            np.array([weight @ (clever * (response - chance))]),
            np.array([[weight @ (clever * clever * chance * (1 - chance))]]),
        )

    start = np.zeros(1)
    # Residuals can be tiny on the scale of the outcome's range, so the tolerance is that of one unit.
    at, _, step = maximize(likelihood, start, likelihood(start), np.ones(1, bool), 1)
    if step is None:
        raise Refusal("The targeting step does not converge, since some weights are extreme. Trim, or use `aipw`.")
    return float(at[0])


class Tmle(Predicting):
    estimator: Literal["tmle"]
    needs_propensity: ClassVar[bool] = True
    takes_learners: ClassVar[bool] = True
    takes_levels: ClassVar[bool] = False
    references: ClassVar[tuple[str, ...]] = (
        "van der Laan MJ, Rubin D (2006). Targeted maximum likelihood learning. International Journal of "
        "Biostatistics 2(1):11.",
        "Gruber S, van der Laan MJ (2010). A targeted maximum likelihood estimator of a causal effect on a bounded "
        "continuous outcome. International Journal of Biostatistics 6(1):26.",
    )

    def arm_means(self, sample: Sample) -> ArmMeans:
        frozen, observation, population = sample.frozen, sample.observation_weights, sample.population
        predictions, seen = self.predict(sample, sample.model_weights), sample.values[sample.observed]
        low, width = (0.0, 1.0) if sample.outcome.type == "binary" else (seen.min(), np.ptp(seen))
        response, scaled = (sample.values - low) / width, (predictions.values - low) / width
        initial = np.clip(scaled, BOUND, 1 - BOUND)

        as_if = np.array([np.full(frozen.size, treated) for treated in (False, True)])
        clever = np.array([frozen.estimand.weights(arm, frozen.design.propensity) for arm in as_if]) * sample.members
        fitting, offset = sample.arms * observation.values, np.log(initial / (1 - initial))
        steps = [
            _fluctuation(offset[arm, rows], clever[arm, rows], response[rows], observation.values[rows])
            for arm, rows in enumerate(fitting > 0)
        ]
        step = np.array(steps)[:, None]
        targeted = expit(offset + step * clever)
        shares = population.values / population.values.sum()
        means = targeted @ shares

        # `pull` is how far a mean moves with a unit's residual, through the fluctuation.
        spread, residuals = targeted * (1 - targeted), response - targeted
        pull = fitting * clever
        pull *= ((spread * clever) @ shares / (pull * clever * spread).sum(axis=1))[:, None]
        by_offset = (shares - pull) * spread
        bend = np.array([frozen.estimand.log_weight_slope(arm, frozen.design.propensity) for arm in as_if])
        bounded = int(((scaled != initial).any(axis=0) & sample.members).sum())
        note = f"The predictions of {count(bounded, 'unit')} were bounded to just inside the outcome's range."
        return ArmMeans(
            low + width * means,
            [(observation, width * pull * residuals), (population, width * shares * (targeted - means[:, None]))],
            [(predictions, by_offset * (scaled == initial) / (initial * (1 - initial)))],
            width * bend * (by_offset * step * clever + pull * residuals),
            details=lambda: {"notes": [note] * bool(bounded)},
        )

    def describe(self, kind: TreatmentKind) -> str:
        return (
            f"The outcome was modelled by {self.describe_models()}. The predictions, scaled to the outcome's range, "
            "were updated by one logistic fluctuation along the inverse-probability weights and then averaged "
            "(targeted maximum likelihood estimation)."
        )
