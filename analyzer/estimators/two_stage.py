"""Two-stage least squares, of which Wald's ratio is the simplest case."""

from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np

from analyzer.anderson_rubin import anderson_rubin
from analyzer.estimators.base import Estimator
from analyzer.inference import ArmMeans, Measure
from analyzer.instrumented import Instrumented
from analyzer.local_results import Overidentification, ratio_details
from analyzer.sample import Sample
from designer.estimand import Estimand
from designer.plan import TreatmentKind
from prespec_core.arrays import Floats
from prespec_core.sandwich import wald_p_value


def _overidentification(fit: Instrumented, effect: float, on_outcome: Floats) -> Overidentification | None:
    """How far the instruments' slopes on the outcome are from any one multiple of those on the treatment."""
    stage = fit.stage
    if stage.slopes.size == 1:
        return None
    spread = fit.spread(stage.smoother * (fit.residual - effect * stage.treatment))
    weighted = np.linalg.solve(spread, stage.slopes)
    gap = on_outcome - stage.slopes * (weighted @ on_outcome) / (weighted @ stage.slopes)
    statistic, freedom = float(gap @ np.linalg.solve(spread, gap)), stage.slopes.size - 1
    return Overidentification(statistic=statistic, freedom=freedom, p_value=wald_p_value(statistic, freedom, np.inf))


def _details(fit: Instrumented, effect: float, influence: Floats) -> dict[str, Any]:
    stage, (on_outcome, outcome_influence) = fit.stage, fit.stage.regress(fit.residual)
    spread = fit.spread(np.vstack([influence, outcome_influence, stage.slope_influence]))
    slopes = np.concatenate([on_outcome, stage.slopes])
    robust_set = anderson_rubin(slopes, spread[1:, 1:], effect, float(spread[0, 0] ** 0.5), stage.freedom)
    return {
        **ratio_details(fit.sample, stage.f_statistic, robust_set),
        "overidentification": _overidentification(fit, effect, on_outcome),
    }


class TwoStage(Estimator):
    estimator: Literal["two_stage"]

    strategies: ClassVar[tuple[str, ...]] = ("instrument",)
    measures: ClassVar[tuple[Measure, ...]] = ("difference",)
    takes_doses: ClassVar[bool] = True
    takes_levels: ClassVar[bool] = False
    # Both would give intervals that a weak first stage makes wrong, and no gate has judged a subgroup's.
    takes_subgroups: ClassVar[bool] = False
    takes_bootstrap: ClassVar[bool] = False
    references: ClassVar[tuple[str, ...]] = (
        "Imbens GW, Angrist JD (1994). Identification and estimation of local average treatment effects. "
        "Econometrica 62:467-475.",
        "Anderson TW, Rubin H (1949). Estimation of the parameters of a single equation in a complete system of "
        "stochastic equations. Annals of Mathematical Statistics 20:46-63.",
        "Hansen LP (1982). Large sample properties of generalized method of moments estimators. "
        "Econometrica 50:1029-1054.",
    )

    def arm_means(self, sample: Sample) -> ArmMeans:
        fit = Instrumented(sample)
        effect, influence = fit.stage.two_stage(fit.residual)
        means = fit.means(np.array([0, effect]), np.stack([np.zeros_like(influence), influence]))
        return replace(means, details=partial(_details, fit, effect, influence))

    def estimand(self, sample: Sample) -> Estimand:
        return Estimand.LATE

    def describe(self, kind: TreatmentKind) -> str:
        return (
            "The effect is the treatment's coefficient in two-stage least squares, with the covariates' main effects "
            "in both stages. The Anderson-Rubin set holds every effect that, once taken out of the outcome, leaves "
            "no tie to the instruments by a robust test at 5%. With several instruments, Hansen's test asks whether "
            "they agree."
        )
