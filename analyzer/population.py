"""What an outside sample asks of an analysis."""

from collections.abc import Collection, Iterator

import numpy as np

from analyzer.inference import ArmMeans, Fitted
from analyzer.outcome import Outcome
from analyzer.outcome_model import Predictions, require_determined
from analyzer.sample import Sample, Weights
from prespec_core.errors import Problem
from prespec_core.settings import Settings
from prespec_core.terms import variables_in

_ALWAYS_HONOUR = ("name", "estimator", "outcome", "measure")


def population_problems(analysis: Settings, honouring: Collection[str], outcome: Outcome) -> Iterator[Problem]:
    """Every setting must keep its default, unless it is known to honour the outside sample."""
    for key in analysis.model_dump(exclude_defaults=True, exclude={*_ALWAYS_HONOUR, *honouring}):
        yield Problem((key,), f"With this `{key}`, the analysis would not allow for the outside sample. Remove it.")
    if outcome.missing == "exclude":
        yield Problem(
            ("estimator",),
            f"Without the units that lack `{outcome.column}`, the weights would no longer stand for the outside "
            "sample. Give that outcome `missing: weight`.",
        )


def averaged_outside(means: ArmMeans, predictions: Fitted, sample: Sample) -> ArmMeans:
    """Replaces the predictions' average over the weighted study by their average over the outside sample.

    Where the model needs a column that the outside sample lacks, the weighted study stands for it.
    """
    frozen, bridge = sample.frozen, sample.frozen.bridge
    if bridge is None:
        return means
    assert isinstance(predictions, Predictions)
    if not set(variables_in(predictions.models[0][1].terms)) <= {*bridge.columns, frozen.assigned}:
        return means
    outside, through_models = np.zeros((len(frozen.arms), bridge.size)), np.zeros_like(predictions.values)
    for arm, ((model, _), assigned) in enumerate(zip(predictions.models, frozen.assignments(bridge.size), strict=True)):
        matrix = model.fit.matrix.on({**bridge.columns, frozen.assigned: assigned}, bridge.size)
        where = f"the arm `{frozen.cohort.arm_names[arm]}`, in the outside sample,"
        require_determined(model.fit, matrix, np.ones(bridge.size, bool), where)
        outside[arm] = model.mean(matrix)
        through_models[arm, model.rows] = model.influence(matrix, outside[arm], np.full(bridge.size, 1 / bridge.size))
    shares = sample.population.values / sample.population.values.sum()
    old, new, unweighted = predictions.values @ shares, outside.mean(axis=1), Weights(np.ones(0))
    return ArmMeans(
        means.values - old + new,
        [
            *means.by_log_weight,
            (sample.population, shares * (old[:, None] - predictions.values)),
            (predictions.weights or unweighted, through_models),
            (unweighted, np.pad((outside - new[:, None]) / bridge.size, ((0, 0), (frozen.size, 0)))),
        ],
        [(predictions, slopes - shares) for _, slopes in means.by_prediction],
    )
