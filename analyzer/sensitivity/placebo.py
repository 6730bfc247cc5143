"""The whole design and analysis, done again for made-up treatments that can have had no effect."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from analyzer.estimators.base import Estimator, ModelBased
from analyzer.inference import Estimate, contrasts, is_ratio
from analyzer.refitting import refitted
from analyzer.sample import FrozenDesign, Sample
from analyzer.sensitivity.base import AVERAGING, Finding, Method, away_from_null, centred, rough
from designer.cohort import Cohort
from prespec_core.arrays import Floats, Integers, expit, guarded_arithmetic, random_keys
from prespec_core.columns import Categorical
from prespec_core.errors import PrespecError, Refusal
from prespec_core.model_matrix import ModelMatrix
from prespec_core.progress import announce, listening
from prespec_core.regression import fit_chances

if TYPE_CHECKING:
    from analyzer.results import Result

MOST_RUNS, FEWEST_RUNS, UNITS_IN_ALL = 200, 20, 2_000_000
BY_CHANCE = 0.01  # false alarms are too many if honest intervals would give so many this rarely


class Placebos(Finding):
    """For a ratio, the mean is geometric and the spread is on the log scale."""

    estimate: float | None = None  # the placebos' mean
    spread: float | None = None
    runs: int | None = None  # that gave an estimate
    failed: int | None = None
    false_alarms: int | None = None  # intervals that exclude no effect
    as_large: int | None = None  # estimates as far from no effect as the real one
    passed: bool | None = None


def _chances(frozen: FrozenDesign) -> Floats:
    """A placebo goes to the same kinds of unit as the treatment did, so the design has confounding to remove."""
    cohort = frozen.completed.cohort
    if cohort.known_propensity is not None:
        return cohort.known_propensity
    if frozen.brief.plan.strategy == "randomized":
        return np.full(cohort.size, cohort.treated.mean())
    matrix = ModelMatrix.of(frozen.propensity_terms, cohort.covariates, cohort.size)
    return expit(matrix.combine(fit_chances(matrix, cohort.treated).coefficients))


def _lots(cohort: Cohort) -> Integers:
    """Units share a draw where whole clusters were treated."""
    clusters = cohort.clusters
    if clusters is None or np.intersect1d(clusters[cohort.treated], clusters[~cohort.treated]).size:
        return np.arange(cohort.size)
    return clusters


def _runs(analysis: Estimator, frozen: FrozenDesign) -> int:
    model = frozen.brief.plan.propensity_model
    if (model and model.model not in ("logistic", "known")) or (
        isinstance(analysis, ModelBased) and str(analysis.model) != "linear"
    ):
        return FEWEST_RUNS
    return int(np.clip(UNITS_IN_ALL // frozen.completed.cohort.size, FEWEST_RUNS, MOST_RUNS))


def _attempts(analysis: Estimator, sample: Sample, runs: int) -> Iterator[Estimate | PrespecError]:
    frozen, cohort = sample.frozen, sample.frozen.completed.cohort
    chances, lots, sealed = _chances(frozen), _lots(cohort), sample.sealed[:, frozen.completed.included]
    for run, seed in enumerate(random_keys(frozen.brief.seed, runs).tolist()):
        if run % 20 == 0:
            announce(f"Placebo treatments for {analysis.name}: {run + 1} of {runs}")
        given = random_keys(seed, int(lots.max()) + 1)[lots] / 2.0**64 < chances
        made_up = replace(cohort, treatment=Categorical(given.view(np.int8), cohort.arm_names))
        try:
            if given.all() or not given.any():
                raise Refusal("The draw left an arm empty.")
            with listening(lambda _: None), np.errstate(all="ignore"):
                again = refitted(sample, made_up, sealed)
            with guarded_arithmetic():
                found = contrasts(analysis.arm_means(again), analysis.measure, again)[0]
        except PrespecError as error:
            yield error
        else:
            yield found


class Placebo(Method):
    title: ClassVar[str] = "Placebo treatments"
    finds: ClassVar[type[Finding]] = Placebos
    estimators: ClassVar[tuple[str, ...]] = (*AVERAGING, "g_estimation")
    strategies: ClassVar[tuple[str, ...]] = ("backdoor", "randomized")

    def assess(self, analysis: Estimator, sample: Sample, result: "Result") -> Placebos:
        from scipy.special import bdtrc

        runs = _runs(analysis, sample.frozen)
        attempts = _attempts(analysis, sample, runs)
        if sample.is_dry_run and any(isinstance(one, Estimate) for one in islice(attempts, runs // 2)):
            return Placebos()
        tried = list(attempts)
        done = [away_from_null(one, result.measure) for one in tried if isinstance(one, Estimate)]
        if 2 * len(done) <= runs:
            errors = (str(one) for one in tried if isinstance(one, PrespecError))
            raise Refusal(f"Half or more of the placebo treatments gave no estimate. {next(errors, '')}".strip())
        effects, limits = np.array(done).T
        alarms, failed = int(np.count_nonzero(limits)), runs - len(done)
        mean = math.exp(effects.mean()) if is_ratio(result.measure) else float(effects.mean())
        passed = bool(bdtrc(alarms - 1, len(done), 0.05) >= BY_CHANCE)
        verdict = (
            "That is no more than chance gives, though it says nothing of unmeasured confounding."
            if passed
            else "That is too many: the method finds effects where there are none, so doubt the real interval too."
        )
        return Placebos(
            estimate=mean,
            spread=effects.std(ddof=1),
            runs=len(done),
            failed=failed,
            false_alarms=alarms,
            as_large=int(np.count_nonzero(np.abs(effects) >= abs(centred(result)[0]))),
            passed=passed,
            finding=(
                f"Of {len(done)} made-up treatments with no effect, {alarms} seemed to have one, where 1 in 20 is "
                f"expected; their mean {result.measure.replace('_', ' ')} was {rough(mean)}. {verdict}"
                + f" Another {failed} gave no estimate."
                * bool(failed)
            ),
        )

    def describe(self) -> str:
        return (
            "Made-up treatments were drawn by the protocol's seed, with each unit's chance from a logistic regression "
            "of the real treatment on the propensity terms, or as it was known or randomized. For each, the design was "
            "built again without its gates, and the analysis was run on the real outcomes with its sandwich interval."
        )
