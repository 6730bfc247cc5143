"""Builds a frozen design again on other data, by the same plan: for the bootstrap and for placebo treatments."""

from dataclasses import replace

import numpy as np

from analyzer.sample import FrozenDesign, Sample
from designer.cohort import Cohort
from prespec_core.arrays import Floats


def refitted(sample: Sample, cohort: Cohort, sealed: Floats) -> Sample:
    """`sealed` has a column for each of the cohort's units. Raises Refusal where no design can be built."""
    frozen = sample.frozen
    completed = replace(frozen.completed, cohort=cohort, included=np.ones(cohort.size, bool), eligible_arms=cohort.arm)
    design = frozen.brief.plan.arrange(completed, frozen.brief)
    again = FrozenDesign(design, completed, frozen.brief, frozen.treatment)
    return Sample(again, sample.outcome, sealed, is_dry_run=sample.is_dry_run)
