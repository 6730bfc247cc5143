"""Runs the plan many times on simulated outcomes, to show how it would do."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

import numpy as np
from pydantic import BaseModel

from analyzer.estimators.base import Estimator, ModelBased
from analyzer.inference import Estimate, Measure, is_ratio, on_scale
from analyzer.outcome import Outcome
from analyzer.results import Result, by_outcome, run_analysis
from analyzer.sample import FrozenDesign, Sample
from analyzer.simulation import simulator_for
from analyzer.simulation.base import SCENARIOS, Expected, Scenario, Simulator
from designer.gates import DETECTABLE_ERRORS
from prespec_core.errors import Refusal
from prespec_core.native_threads import reproducible_arithmetic
from prespec_core.parallel import share_out

MOST_RUNS_BY_DEFAULT, FEWEST_RUNS_BY_DEFAULT = 200, 20
UNITS_SIMULATED_BY_DEFAULT = 10_000_000
MOST_LEARNED_RUNS, FEWEST_LEARNED_RUNS, UNITS_LEARNED_BY_DEFAULT = 20, 2, 40_000
SLOWER = {"random_forest": 4, "neural_network": 4}  # than the other learners
MOST_UNITS_SIDE_BY_SIDE = 500_000  # beyond this, one run keeps the cores busy

_Trial = tuple[float, Estimate | Result]  # the truth, and what was found


class Performance(BaseModel):
    """For a ratio, the truth, the bias and the detectable effect are ratios too."""

    analysis: str
    level: str | None = None
    scenario: Scenario
    failed: int  # runs that gave no estimate
    truth: float | None = None
    bias: float | None = None
    coverage: float | None = None
    power: float | None = None
    detectable: float | None = None  # with 80% power


class Rehearsal(BaseModel):
    runs: int
    assumed: dict[str, Expected]  # by outcome
    rows: list[Performance]
    fewer_runs: dict[str, int] = {}  # by analysis, for those that learn


def _summarise(row: Performance, measure: Measure, runs: list[_Trial]) -> Performance:
    truth = np.array([true for true, _ in runs])
    estimate, lower, upper, se, p_value = np.array(
        [[one.estimate, one.lower, one.upper, one.se, one.p_value] for _, one in runs], float
    ).T
    to_scale, back = (np.log, np.exp) if is_ratio(measure) else (np.positive, np.positive)
    row.truth, row.bias = float(back(truth.mean())), float(back(np.mean(to_scale(estimate) - truth)))
    if np.isnan(se).any():
        return row
    row.coverage = float(np.mean((lower <= back(truth)) & (back(truth) <= upper)))
    row.power, row.detectable = (
        float(np.mean(p_value < 0.05)),
        float(back(min(DETECTABLE_ERRORS * np.median(se), 700 if is_ratio(measure) else 1e300))),
    )
    return row


def _default_runs(analysis: Estimator, size: int) -> int:
    """A learner costs as much as hundreds of regressions, and should not take runs from the other analyses."""
    if isinstance(analysis, ModelBased) and analysis.is_cross_fitted:
        affordable = min(UNITS_LEARNED_BY_DEFAULT // size, MOST_LEARNED_RUNS)
        return max(affordable // SLOWER.get(analysis.model, 1), FEWEST_LEARNED_RUNS)
    return int(np.clip(UNITS_SIMULATED_BY_DEFAULT // size, FEWEST_RUNS_BY_DEFAULT, MOST_RUNS_BY_DEFAULT))


def _estimates(result: Result) -> Mapping[str | None, Estimate | Result]:
    """One without an interval still has a bias."""
    return result.estimates or ({} if result.estimate is None else {None: result})


@dataclass(frozen=True)
class _Script:
    simulator: Simulator
    expected: Expected
    analyses: Sequence[Estimator]
    runs: Mapping[str, int]
    seeds: tuple[int, int]

    def play(self, draw: tuple[Scenario, int]) -> dict[str, dict[str | None, _Trial]]:
        """One run, by analysis and level. It depends on its number alone, and not on who computes it."""
        (scenario, run), frozen = draw, self.simulator.frozen
        random = np.random.default_rng([*self.seeds, SCENARIOS.index(scenario), run])
        simulated = self.simulator.draw(self.expected, scenario, random)
        sample, trials = Sample(frozen, self.simulator.outcome, frozen.among_eligible(simulated.values)), {}
        for analysis in (one for one in self.analyses if run < self.runs[one.name]):
            if estimates := _estimates(run_analysis(analysis, sample, in_full=False)):
                with suppress(Refusal):
                    control, treated = on_scale(simulated.truth(analysis), analysis.measure)[0]
                    trials[analysis.name] = {level: (treated - control, one) for level, one in estimates.items()}
        return trials


@reproducible_arithmetic()
def rehearse(
    frozen: FrozenDesign, outcomes: Sequence[Outcome], analyses: Sequence[Estimator], seed: int, runs: int | None
) -> Rehearsal:
    planned = {one.name: runs or _default_runs(one, frozen.size) for one in analyses}
    runs = max(planned.values())
    fewer = {name: own for name, own in planned.items() if own < runs}
    rehearsal = Rehearsal(runs=runs, assumed={}, rows=[], fewer_runs=fewer)
    for outcome, own in by_outcome(outcomes, analyses):
        simulator = simulator_for(frozen, outcome)
        expected = rehearsal.assumed[outcome.column] = simulator.expect(own)
        script = _Script(simulator, expected, own, planned, (seed, outcomes.index(outcome)))
        draws = list(product(SCENARIOS, range(max(planned[one.name] for one in own))))
        large = frozen.size > MOST_UNITS_SIDE_BY_SIDE
        found = share_out(_Script.play, script, draws, f"Rehearsing {outcome.column}", one_at_a_time=large)
        for scenario, analysis in product(SCENARIOS, own):
            by_level: dict[str | None, list[_Trial]] = {}
            for (drawn, _), trials in zip(draws, found, strict=True):
                for level, trial in trials.get(analysis.name, {}).items() if drawn == scenario else ():
                    by_level.setdefault(level, []).append(trial)
            for level, done in by_level.items() or [(None, [])]:
                failed = planned[analysis.name] - len(done)
                row = Performance(analysis=analysis.name, level=level, scenario=scenario, failed=failed)
                rehearsal.rows.append(_summarise(row, analysis.measure, done) if done else row)
    order = [analysis.name for analysis in analyses]
    rehearsal.rows.sort(key=lambda row: order.index(row.analysis))
    return rehearsal
