"""Outcomes simulated on a design's real baseline data, for the dry run and the rehearsal."""

from analyzer.outcome import Outcome
from analyzer.sample import FrozenDesign
from analyzer.simulation.base import Simulator
from analyzer.simulation.confounded import Confounded
from analyzer.simulation.event_times import EventTimes
from analyzer.simulation.local import Discontinuous, Instrumental
from analyzer.simulation.mediated import Mediated
from analyzer.simulation.trending import Trending

_BY_STRATEGY: dict[str, type[Simulator]] = {
    "backdoor": Confounded,
    "randomized": Confounded,
    "instrument": Instrumental,
    "discontinuity": Discontinuous,
    "front_door": Mediated,
    "difference_in_differences": Trending,
}


def simulator_for(frozen: FrozenDesign, outcome: Outcome) -> Simulator:
    if outcome.type == "time_to_event":
        return EventTimes(frozen, outcome)
    return _BY_STRATEGY[frozen.brief.plan.strategy](frozen, outcome)
