"""One protocol, run on many simulated cohorts through the designer and the analyzer."""

import importlib
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from analyzer.estimators.base import Estimator
from analyzer.inference import is_ratio
from analyzer.results import by_outcome, run_analysis
from analyzer.sample import FrozenDesign, Sample
from designer.cohort import Cohort
from designer.missing import complete
from prespec_core.arrays import Floats
from prespec_core.errors import PrespecError
from prespec_core.native_threads import reproducible_arithmetic
from studies.protocol.model import Protocol


@dataclass(frozen=True)
class World:
    cohort: Cohort
    sealed: Mapping[str, Floats]  # by outcome, laid out as a Sample takes it
    truth: Callable[[Estimator, FrozenDesign], float]  # in the analysis's measure, for the population kept


@dataclass(frozen=True)
class Experiment:
    name: str
    protocol: Mapping[str, Any]  # without `study` and `data`
    world: Callable[[np.random.Generator, int], World]
    runs: int = 1000
    rows: int = 2000

    def run(self, number: int) -> dict[str, tuple[float, float, float]]:
        """For each analysis that gives an estimate: its error, its standard error, and whether it covers."""
        protocol = Protocol.model_validate({"study": "coverage", "data": {"source": "none"}, **self.protocol})
        world = self.world(np.random.default_rng([zlib.crc32(self.name.encode()), number]), self.rows)
        completed, brief, found = complete(world.cohort, None), protocol.brief, {}
        with reproducible_arithmetic():
            try:
                design = brief.plan.arrange(completed, brief)
            except PrespecError:
                return {}
            frozen = FrozenDesign(design, completed, brief, protocol.trial.treatment.column)
            for outcome, analyses in by_outcome(protocol.trial.outcomes, protocol.analyses):
                sample = Sample(frozen, outcome, world.sealed[outcome.column])
                for analysis in analyses:
                    if judged := self.judge(analysis, sample, world.truth(analysis, frozen)):
                        found[analysis.name] = judged
        return found

    def judge(self, analysis: Estimator, sample: Sample, truth: float) -> tuple[float, float, float] | None:
        result = run_analysis(analysis, sample, in_full=analysis.variance == "bootstrap")
        if result.estimate is None:
            return None
        error = np.log(result.estimate / truth) if is_ratio(result.measure) else result.estimate - truth
        return error, result.se or np.nan, np.nan if result.se is None else result.lower <= truth <= result.upper


def experiments(group: str) -> list[Experiment]:
    return getattr(importlib.import_module(f"benchmarks.intervals.{group}"), "EXPERIMENTS", [])


def run_numbered(group: str, index: int, number: int) -> dict[str, tuple[float, float, float]]:
    """By name, since a worker process cannot be sent a closure."""
    return experiments(group)[index].run(number)
