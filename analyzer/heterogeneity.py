"""Whether a learner's effects vary as the true ones do, judged on outcomes that it has not seen.

Ordinary cross-fitting will not do: two folds that deviate alike by chance confirm each other, and the test counts that
twice. So each fold is ranked by a learner of the earlier folds alone, which makes the statistic a martingale.
"""

from collections.abc import Callable

import numpy as np
from pydantic import BaseModel

from analyzer.inference import ArmMeans, Estimate, Fitted, estimate_of, influence_values
from analyzer.learned_models import FOLDS, Learning
from analyzer.refined_scores import refined_weights
from analyzer.sample import Sample
from prespec_core.arrays import Flags, Floats, Integers
from prespec_core.cross_fitting import shuffled
from prespec_core.errors import Refusal
from prespec_core.training import ForUnits

FIRST_JUDGED, GROUPS, FEWEST_IN_A_CELL = 2, 4, 10
CENTILES = (10, 25, 50, 75, 90)
ROUNDING = 1e-5  # of the outcome's standard deviation: effects that vary less do not vary
CHECK_IN_WORDS = (
    f"To check the heterogeneity, each of the last {FOLDS - FIRST_JUDGED} folds was given effects by a learner of the "
    "earlier folds alone. Doubly robust scores, from cross-fitted gradient boosting, were regressed on those effects "
    "and averaged within their quarters."
)
CHECK_REFERENCES = (
    "Chernozhukov V, Demirer M, Duflo E, Fernández-Val I (2018). Generic machine learning inference on heterogeneous "
    "treatment effects in randomized experiments. NBER Working Paper 24678.",
    "Wager S (2024). Sequential validation of treatment heterogeneity. arXiv:2405.05534.",
)


class Group(BaseModel):
    units: int
    predicted: float  # the mean of the learner's effects
    effect: Estimate


class Heterogeneity(BaseModel):
    centiles: dict[int, float]  # of the out-of-fold effects, in the estimand's population
    judged: int  # units
    slope: Estimate | None = None  # of the true effects on the learner's: 1 if they are calibrated, 0 if they are noise
    groups: list[Group] = []  # from the lowest predicted effects; none where an arm is too thin in one
    reason: str | None = None  # why there is no slope


class _Scores:
    """Each unit's doubly robust score, in the two parts that the two kinds of weight multiply."""

    def __init__(self, sample: Sample, predictions: Fitted) -> None:
        self.sample, self.population, self.weights = sample, sample.population, refined_weights(sample)[0]
        control, treated = predictions.values
        self.modelled = treated - control
        self.residuals = self.weights.values * np.where(
            sample.arms[1], sample.values - treated, control - sample.values
        )

    def mean(self, units: Flags) -> float:
        counted = self.population.values[units]
        return float((counted @ self.modelled[units] + self.residuals[units].sum()) / counted.sum())

    def slope(self, column: Floats, level: Floats | float = 0.0) -> Estimate:
        """Of the scores, less `level`, on one column. Only the clusters in which that is not 0 count."""
        counted = self.population.values * column
        size = counted @ column
        slope = float((counted @ (self.modelled - level) + column @ self.residuals) / size)
        parts = [
            (self.weights, column * self.residuals / size),
            (self.population, counted * (self.modelled - level - slope * column) / size),
        ]
        means = ArmMeans(np.array([slope]), [(weights, slopes[None]) for weights, slopes in parts])
        return estimate_of(slope, influence_values(means, self.sample.frozen)[0], self.sample.within(column != 0))


def _quarters(effects: Floats, counted: Floats, seed: int) -> Integers:
    """Of the population, with ties broken at random."""
    mixed = shuffled(effects.size, seed)
    order = mixed[np.argsort(effects[mixed], kind="stable")]
    group = np.empty(effects.size, int)
    group[order] = np.minimum((np.cumsum(counted[order]) - counted[order] / 2) / counted.sum() * GROUPS, GROUPS - 1)
    return group


def _is_enough(sample: Sample, units: Flags) -> bool:
    """For an interval: in each arm, of outcomes, or of clusters with one."""
    clusters, cells = sample.frozen.clusters, sample.arms & sample.observed & units
    return all(
        (cell.sum() if clusters is None else np.unique(clusters[cell]).size) >= FEWEST_IN_A_CELL for cell in cells
    )


def _judge(found: Heterogeneity, scores: _Scores, ranked: Floats, folds: list[Flags]) -> None:
    sample, counted = scores.sample, scores.population.values
    centred, level, group = np.zeros(ranked.size), np.zeros(ranked.size), np.full(ranked.size, -1)
    least = ROUNDING * sample.values[sample.observed].std()
    for units in folds:
        if np.ptp(ranked[units & (counted > 0)]) > least:
            centred[units] = ranked[units] - np.average(ranked[units], weights=counted[units])
        level[units] = scores.mean(units)
        group[units] = _quarters(centred[units], counted[units], sample.frozen.brief.seed)
    if not centred.any():
        raise Refusal("The learner of the earlier folds gave every unit the same effect.")
    found.slope, quarters = scores.slope(centred, level), [group == number for number in range(GROUPS)]
    if all(_is_enough(sample, units) for units in quarters):
        found.groups = [
            Group(
                units=int(units.sum()),
                predicted=np.average(ranked[units], weights=counted[units]),
                effect=scores.slope(units.astype(float)),
            )
            for units in quarters
        ]


def heterogeneity(
    learning: Learning, learn: Callable[[Integers, int], ForUnits], predictions: Fitted, effects: Floats
) -> Heterogeneity:
    sample, counted = learning.sample, learning.sample.population.values
    fold = np.full(effects.size, -1)
    fold[learning.rows] = learning.fold
    judged = [number for number in range(FIRST_JUDGED, FOLDS) if counted[fold == number].any()]
    centiles = np.percentile(effects[counted > 0], CENTILES, weights=counted[counted > 0], method="inverted_cdf")
    found = Heterogeneity(centiles=dict(zip(CENTILES, centiles, strict=True)), judged=int(np.isin(fold, judged).sum()))
    try:
        if not _is_enough(sample, np.isin(fold, judged)):
            what = "outcomes" if sample.frozen.clusters is None else "clusters"
            raise Refusal(f"An arm has fewer than {FEWEST_IN_A_CELL} {what} in the held-out folds.")
        ranked = learning.held_out(learn, [(learning.fold < number, learning.fold == number) for number in judged])
        _judge(found, _Scores(sample, predictions), ranked, [fold == number for number in judged])
    except Refusal as refusal:
        found.reason = str(refusal)
    return found
