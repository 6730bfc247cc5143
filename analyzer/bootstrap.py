"""Standard errors from resamples, each with the design built again."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from analyzer.estimators.base import Estimator
from analyzer.inference import ArmMeans, Estimate, degrees_of_freedom, effects_of, interval
from analyzer.information import require_information
from analyzer.refitting import refitted
from analyzer.sample import Sample
from prespec_core.arrays import Floats, Integers, guarded_arithmetic, random_keys
from prespec_core.errors import PrespecError, Refusal
from prespec_core.parallel import share_out
from prespec_core.wording import count

MOST_FAILED = 0.1
DRY_RESAMPLES = 20


@dataclass(frozen=True)
class _Resampling:
    analysis: Estimator
    sample: Sample

    @cached_property
    def groups(self) -> Integers:
        """Each unit's cluster, or itself, numbered without gaps."""
        cohort = self.sample.frozen.completed.cohort
        return np.arange(cohort.size) if cohort.clusters is None else np.unique(cohort.clusters, return_inverse=True)[1]

    def effects(self, number: int) -> Floats | str:
        """One resample's contrasts, or why it has none. It depends on its number alone, not on who computes it."""
        frozen, size = self.sample.frozen, int(self.groups.max()) + 1
        drawn = random_keys((frozen.brief.seed << 32) + number + 1, size) % np.uint64(size)
        rows = np.repeat(np.arange(self.groups.size), np.bincount(drawn.astype(np.intp), minlength=size)[self.groups])
        # Copies of a unit share a cluster, so that cross-fitting never trains on the unit that it predicts.
        cohort = replace(frozen.completed.cohort.take(rows), clusters=self.groups[rows])
        try:
            again = refitted(
                self.sample, cohort, self.sample.sealed[:, np.flatnonzero(frozen.completed.included)[rows]]
            )
            with guarded_arithmetic():
                require_information(again, self.analysis)
                return effects_of(self.analysis.arm_means(again), self.analysis.measure)[0]
        except PrespecError as error:
            return str(error)


def bootstrapped(analysis: Estimator, sample: Sample, means: ArmMeans) -> tuple[list[Estimate], list[str]]:
    """Each later arm against the first, and a note on any resamples that failed."""
    resampling = _Resampling(analysis, sample)
    found: list[Floats | str] = []
    # A dry run draws the very resamples that the analysis will, and goes past the first few only if they leave a doubt.
    for asked in [DRY_RESAMPLES] * sample.is_dry_run + [analysis.resamples]:
        found += share_out(_Resampling.effects, resampling, range(len(found), asked), f"Resampling for {analysis.name}")
        failures = [one for one in found if isinstance(one, str)]
        if not 0 < len(failures) <= asked / 2:
            break
    if len(failures) > MOST_FAILED * asked:
        raise Refusal(
            f"{len(failures):,} of {asked:,} resamples gave no estimate, too many to leave out. The first: "
            f"{failures[0]} Or use `variance: sandwich`."
        )
    groups = int(resampling.groups.max()) + 1
    spreads = np.std([one for one in found if not isinstance(one, str)], axis=0, ddof=1)
    errors, freedom = spreads * np.sqrt(groups / (groups - 1)), means.freedom or degrees_of_freedom(sample)
    effects = effects_of(means, analysis.measure)[0]
    estimates = [interval(effect, se, analysis.measure, freedom) for effect, se in zip(effects, errors, strict=True)]
    notes = [f"{count(len(failures), 'resample')} of {asked:,} gave no estimate, and were left out."] * bool(failures)
    return estimates, notes
