"""What each variable is to the effect in question, in a sentence."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from designer.graph.criterion import Criterion
from designer.graph.dag import Dag
from designer.graph.instruments import Instrument
from designer.graph.separation import connected
from prespec_core.wording import join

_TREATMENTS, _OUTCOMES, _END = "\0treatments", "\0outcomes", "\0end"  # no node has such a name


class Role(NamedTuple):
    name: str
    reason: str

    def __str__(self) -> str:
        return f"{self.name}: {self.reason}"


def _bottlenecks(cut: Dag, treatments: Iterable[str], outcomes: Iterable[str]) -> dict[str, str]:
    """For each cause of either, the first node that all its directed paths to them share: _END if there is none."""
    after = {_TREATMENTS: _END, _OUTCOMES: _END}
    after |= dict.fromkeys(treatments, _TREATMENTS) | dict.fromkeys(outcomes, _OUTCOMES)
    depth = {_END: 0, _TREATMENTS: 1, _OUTCOMES: 1} | dict.fromkeys([*treatments, *outcomes], 2)
    for node in reversed(cut.causal_order()):
        onward = [child for child in cut.children[node] if child in after]
        if onward and node not in after:
            shared = onward[0]
            for other in onward:
                while shared != other:
                    shared, other = (after[shared], other) if depth[shared] > depth[other] else (shared, after[other])
            after[node], depth[node] = shared, depth[shared] + 1
    return after


class _Casting:
    def __init__(self, effect: Criterion, instruments: Iterable[Instrument], valid: Collection[str] | None) -> None:
        self.effect, dag = effect, effect.dag.explicit
        self.treatment, self.outcome = join(effect.treatments), join(effect.outcomes)
        self.adjustable = valid is not None
        self.instruments = {one.name: one.given for one in instruments}
        self.after_treatment, self.after_outcome = dag.descendants(effect.treatments), dag.descendants(effect.outcomes)
        cut = dag.without_edges_out_of(effect.treatments + effect.outcomes)
        self.cause_treatment, self.cause_outcome = cut.ancestors(effect.treatments), cut.ancestors(effect.outcomes)
        self.bottleneck = _bottlenecks(cut, effect.treatments, effect.outcomes)
        self.after_common_cause = cut.descendants(self.cause_treatment & self.cause_outcome)
        # Conditioning on a node joins the two ends exactly when it is d-connected to each.
        graph, given = effect.backdoor_graph.explicit, effect.given.union(valid or ())
        near = connected(graph, effect.treatments, given)
        far = connected(graph, effect.outcomes, given.union(effect.treatments))
        self.joining = near & far
        self.meetings = {
            node
            for node in self.joining
            if len(sides := [one for one in graph.parents[node] if one in near or one in far]) > 1
            and not near.isdisjoint(sides)
            and not far.isdisjoint(sides)
        }

    def role(self, node: str) -> Role:
        effect = self.effect
        if node in effect.treatments:
            return Role("treatment", f"its effect on {self.outcome} is the question")
        if node in effect.outcomes:
            return Role("outcome", f"the effect of {self.treatment} on it is the question")
        if node in effect.dag.marked("selected"):
            return Role("selection", "it decides who is in the data, which are therefore conditioned on it")
        role = self._downstream(node) or self._confounding(node) or self._remaining(node)
        if node not in self.instruments:
            return role
        given = self.instruments[node]
        condition = f"given {join(given)}, " if given else ""
        reason = f"{condition}it is tied to {self.treatment}, and to {self.outcome} only through {self.treatment}"
        # Given enough, most variables near the treatment are instruments. That is news only if adjustment fails.
        if given and (self.adjustable or node in self.cause_outcome or node not in self.cause_treatment):
            return Role(role.name, f"{role.reason}; it is also an instrument, since {reason}")
        return Role("instrument", reason)

    def _downstream(self, node: str) -> Role | None:
        if node in self.effect.causal_nodes:
            return Role(
                "mediator",
                f"it carries part of the effect of {self.treatment} on {self.outcome}, which adjusting would remove",
            )
        if node in self.after_outcome:
            name = "collider" if node in self.meetings else "descendant of outcome"
            return Role(name, f"it follows from {self.outcome}, so adjusting for it would select on the outcome")
        if node in self.effect.forbidden:
            return Role(
                "descendant of treatment", "it follows from a mediator, so adjusting would remove part of the effect"
            )
        return None

    def _confounding(self, node: str) -> Role | None:
        both = f"{self.treatment} and {self.outcome}"
        if node in self.cause_treatment and node in self.cause_outcome:
            if self.bottleneck[node] == _END:
                return Role("confounder", f"it is a common cause of {both}")
            return Role("cause of a confounder", f"it affects {both}, but only through {self.bottleneck[node]}")
        if node in self.after_common_cause and (node in self.cause_treatment or node in self.cause_outcome):
            end = self.treatment if node in self.cause_treatment else self.outcome
            return Role("confounder", f"it lies on a back-door path, between {end} and a common cause of {both}")
        return None

    def _remaining(self, node: str) -> Role:
        if node in self.cause_outcome:
            return Role(
                "precision variable",
                f"it affects {self.outcome} and not {self.treatment}, so adjusting for it can narrow the interval",
            )
        if node in self.cause_treatment:
            return Role("cause of treatment", f"it affects {self.outcome} through {self.treatment} at most")
        if node in self.meetings:
            sides = f"the side of {self.treatment} and the side of {self.outcome}"
            return Role("collider", f"arrows from {sides} meet in it, so adjusting for it can open a non-causal path")
        if node in self.joining and (self.adjustable or node not in self.after_common_cause):
            return Role("descendant of a collider", "adjusting for it can open a non-causal path through that collider")
        if node in self.after_treatment:
            return Role("descendant of treatment", f"it follows from {self.treatment} and carries none of its effect")
        if node in self.after_common_cause:
            return Role("proxy of a confounder", "it follows from a common cause, but closes no path itself")
        return Role("bystander", f"it causes neither {self.treatment} nor {self.outcome}")


def find_roles(effect: Criterion, instruments: Iterable[Instrument], valid: Collection[str] | None) -> dict[str, Role]:
    """Colliders are judged with a minimal valid set held fixed, where there is one."""
    casting = _Casting(effect, instruments, valid)
    return {node: casting.role(node) for node in effect.dag.nodes}
