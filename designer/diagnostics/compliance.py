"""What the baseline data say of instruments: their balance, their pull on the treatment, and whom they move."""

from dataclasses import replace

import numpy as np
from pydantic import BaseModel

from designer.cohort import Cohort
from designer.diagnostics.balance import measure_balance
from designer.estimand import Estimand
from prespec_core.arrays import Flags, Floats, expit
from prespec_core.bins import Bin, binned
from prespec_core.columns import Categorical, Column, Columns, Numeric
from prespec_core.model_matrix import ModelMatrix
from prespec_core.regression import fit_logistic
from prespec_core.terms import main_effects

MOST_BINS = 20


class Kind(BaseModel):
    """Compliers, always-takers or never-takers."""

    share: float
    means: dict[str, float]  # of the covariates; empty where nobody is of this kind


class Compliance(BaseModel):
    encouraging: str  # the instrument's level at which more are treated
    compliers: Kind
    always_takers: Kind
    never_takers: Kind
    everyone: dict[str, float]


class InstrumentFindings(BaseModel):
    levels: list[str] = []  # none for a continuous instrument
    uptake: list[Bin]  # the mean treatment along the instrument, or by its levels' numbers
    balance: dict[str, float]  # standardised differences, or correlations with a continuous instrument
    compliance: Compliance | None = None


def _sums(covariates: Columns, weights: Floats) -> dict[str, float]:
    sums = {}
    for name, column in covariates.items():
        if isinstance(column, Numeric):
            sums[name] = float(weights @ column.values)
        else:
            totals = np.bincount(column.codes, weights, len(column.levels)).tolist()
            sums |= {f"{name}={level}": total for level, total in zip(column.levels, totals, strict=True)}
    return sums


def _standing_for_everyone(cohort: Cohort, second: Flags) -> Floats | None:
    """Weights that sum to 1 at each level. None where the covariates decide some units' instrument."""
    matrix = ModelMatrix.of(main_effects(cohort.covariates), cohort.covariates, cohort.size)
    fit = fit_logistic(matrix, second)
    if not fit.converged or fit.separated().any():
        return None
    chance = expit(matrix.combine(fit.coefficients))
    weights = 1 / np.where(second, chance, 1 - chance)
    return weights / np.where(second, weights @ second, weights @ ~second)


def measure_compliance(cohort: Cohort, instrument: Categorical) -> Compliance | None:
    """Without defiers, those treated unencouraged stand for the always-takers, and compliers are what is left."""
    second, treated = instrument.codes == 1, cohort.treated
    weights = _standing_for_everyone(cohort, second)
    if weights is None:
        return None
    rises = bool(weights @ (second & treated) >= weights @ (~second & treated))
    encouraged, everyone = second == rises, np.full(cohort.size, 1 / cohort.size)
    always, never = weights * (treated & ~encouraged), weights * (~treated & encouraged)

    def kind(parts: Floats) -> Kind:
        share = float(parts.sum())
        return (
            Kind(share=share, means=_sums(cohort.covariates, parts / share))
            if share > 1e-9
            else Kind(share=0, means={})
        )

    return Compliance(
        encouraging=instrument.levels[rises],
        compliers=kind(everyone - always - never),
        always_takers=kind(always),
        never_takers=kind(never),
        everyone=_sums(cohort.covariates, everyone),
    )


def examine_instrument(cohort: Cohort, instrument: Column, along: Floats, treatment: Floats) -> InstrumentFindings:
    ones = np.ones(cohort.size)
    across = replace(cohort, treatment=instrument if isinstance(instrument, Categorical) else Numeric(along))
    levels = list(instrument.levels) if isinstance(instrument, Categorical) else []
    findings = InstrumentFindings(
        levels=levels,
        uptake=binned(along, treatment, len(levels) or MOST_BINS),
        balance={label: row.smd_before for label, row in measure_balance(across, ones, ones, Estimand.ATE).items()},
    )
    if isinstance(instrument, Categorical) and len(levels) == len(cohort.arm_names) == 2 and len(cohort.auxiliary) == 1:
        findings.compliance = measure_compliance(cohort, instrument)
    return findings
