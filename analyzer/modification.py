"""How a model's effect changes with its modifiers, for the structural models."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from pydantic import BaseModel

from analyzer.inference import ArmMeans, Estimate, estimate_of, influence_values, joint_p_value
from analyzer.sample import Sample
from prespec_core.arrays import Flags
from prespec_core.columns import Kind
from prespec_core.errors import Problem
from prespec_core.model_matrix import ModelMatrix
from prespec_core.terms import main_effects
from prespec_core.wording import did_you_mean


class Modification(BaseModel):
    """On the additive scale."""

    base: Estimate  # the effect where each modifier is 0, or at its first level
    changes: dict[str, Estimate]  # for each further unit of a modifier, or at each other level
    p_value: float | None = None  # that no modifier matters


def not_adjusted_for(key: str, columns: Sequence[str], covariates: Mapping[str, Kind]) -> Iterator[Problem]:
    for name in columns:
        if name not in covariates:
            offer = did_you_mean(name, covariates) or " List it under `covariates`."
            yield Problem((key,), f"`{name}` is not in the adjustment set.{offer}")


def modifier_matrix(modifiers: Sequence[str], sample: Sample) -> ModelMatrix:
    frozen = sample.frozen
    return ModelMatrix.of(frozen.completed.with_indicators(main_effects(modifiers)), frozen.columns, frozen.size)


def modification(matrix: ModelMatrix, coefficients: ArmMeans, used: Flags, sample: Sample) -> Modification:
    """`coefficients` has a row for each of the matrix's columns, in place of each arm."""
    influence, values = influence_values(coefficients, sample.frozen), coefficients.values
    widths = [len(codings[0].labels) for codings in matrix.codings]
    at_zero = np.array([1, *-np.repeat(matrix.origins, widths)])
    others = np.flatnonzero(used)[1:]
    return Modification(
        base=estimate_of(at_zero @ values, at_zero @ influence, sample),
        changes={matrix.labels[row]: estimate_of(values[row], influence[row], sample) for row in others},
        p_value=joint_p_value(values[others], influence[others], sample) if others.size else None,
    )
