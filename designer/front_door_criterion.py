"""Whether the declared mediators are a front door (Pearl 1995), given covariates from before treatment."""

from collections.abc import Collection, Sequence

from designer.graph.dag import Dag
from designer.graph.separation import Path, connected, open_path
from designer.identification import STUDY_THE_SELECTED, CovariateSearch, Identification, Question, other_ways
from prespec_core.errors import Refusal
from prespec_core.wording import did_you_mean, join, names


class _DoorSearch(CovariateSearch):
    def __init__(self, question: Question, dag: Dag, mediators: Sequence[str]) -> None:
        super().__init__(question, dag)
        self.mediators, self.later = mediators, self.dag.descendants([self.treatment])
        for name in mediators:
            self._require_mediator(name)
        self.before_door = self.dag.without_edges_out_of([self.treatment])
        self.behind_door = self.dag.without_edges_out_of(mediators)

    def _require_mediator(self, name: str) -> None:
        if name not in self.dag.parents:
            fix = did_you_mean(name, self.dag.nodes) or " Add it, with its causes and effects."
            raise Refusal(f"The mediator `{name}` is not in the graph.{fix}")
        if name not in self.dag.observed:
            raise Refusal(f"The mediator `{name}` is marked as latent or selected. Remove the mark.")
        if name not in self.later:
            raise Refusal(
                f"`{name}` is no mediator: in the graph, `{self.treatment}` does not cause it. Add that arrow, or "
                "list it under `covariates` instead."
            )

    def refusal(self, fault: str, fix: str | None = None) -> Refusal:
        through = f"The graph does not identify the effect by the front door through {names(self.mediators)}"
        return Refusal(f"{through}: {fault}{fix or other_ways(self.criteria[0])}")

    def refuse_way_round(self) -> None:
        forward = self.behind_door.without_edges_into([self.treatment])
        if path := open_path(forward, [self.treatment], self.question.outcomes, ()):
            raise self.refusal(f"the path {path} goes round it. The mediators must carry the whole effect.")

    def refuse_restriction(self, adjusted: Collection[str]) -> None:
        for node in sorted(self.eligible & self.later):
            raise self.refusal(f"the sample is restricted by `{node}`, which comes after the treatment.")
        used = [self.treatment, *self.mediators, *self.question.outcomes, *adjusted]
        if path := open_path(self.dag, self.selected, used, self.eligible):
            raise self.refusal(
                f"the sample is selected by `{path.nodes[0]}`, and {path} makes it unlike the population.",
                f" {STUDY_THE_SELECTED}",
            )

    def drop_distorted(self, chosen: set[str]) -> dict[str, str]:
        """Takes from `chosen` what selection distorts, if the rest is enough, and returns why."""
        distorted = chosen & connected(self.dag, self.selected, self.eligible)
        if not distorted or self.open_path(chosen - distorted):
            return {}
        chosen -= distorted
        return dict.fromkeys(sorted(distorted), f"tied to the selection by {join(self.selected)}, and not needed")

    def open_path(self, adjusted: Collection[str]) -> Path | None:
        """A back door from the treatment to a mediator, or else from a mediator to an outcome."""
        given = self.given.union(adjusted)
        return open_path(self.before_door, [self.treatment], self.mediators, given) or open_path(
            self.behind_door, self.mediators, self.question.outcomes, given | {self.treatment}
        )

    def valid_start(self, candidates: list[str]) -> set[str]:
        ends = [self.treatment, *self.mediators, *self.given]
        causes = (
            self.dag.ancestors(nodes).intersection(candidates) for nodes in ([*ends, *self.question.outcomes], ends)
        )
        starts = [set(candidates), *causes, set()]
        for adjusted in starts:
            if not self.open_path(adjusted):
                return adjusted
        path = self.open_path(starts[1])
        assert path
        on_it = self.dag.observed.intersection(path.nodes) - self.later - self.given - {*candidates, *path.colliders}
        fix = f"If you have measured {names(sorted(on_it), 'or')}, list it under `covariates`." if on_it else ""
        raise self.refusal(
            f"the path {path} confounds `{path.nodes[0]}` with `{path.nodes[-1]}`. {fix or 'Check the graph.'}"
        )

    def why_forbidden(self, name: str) -> str | None:
        late = f"a consequence of {self.treatment}: the formula takes only covariates from before it"
        return super().why_forbidden(name) or (late if name in self.later else None)

    def add_harmless(self, chosen: set[str], rest: list[str]) -> dict[str, str]:
        """Adds to `chosen` whatever keeps it valid, and returns why the others do not."""
        opened = {}
        for name in rest:
            if path := self.open_path({*chosen, name}):
                opened[name] = f"a collider, or a consequence of one: adjusting for it would open the path {path}"
            else:
                chosen.add(name)
        return opened


def identify_front_door(question: Question, mediators: Sequence[str]) -> Identification:
    if repeated := [name for name in mediators if name in question.outcomes]:
        raise Refusal(f"`{repeated[0]}` cannot be both a mediator and an outcome. Remove it from one list.")
    found = Identification(strategy="front_door", adjustment_set=sorted(question.covariates), mediators=[*mediators])
    if question.dag is None:
        return found.model_copy(update={"graph_assumed": True})
    search = _DoorSearch(question, question.dag, mediators)
    search.refuse_way_round()
    search.refuse_restriction(())
    found.not_in_graph = [name for name in question.covariates if name not in search.dag.parents]
    found.left_out = {name: why for name in question.covariates if (why := search.why_forbidden(name))}
    candidates = [name for name in question.covariates if name in search.dag.parents and name not in found.left_out]
    chosen = search.valid_start(candidates)
    found.left_out |= search.add_harmless(chosen, [name for name in candidates if name not in chosen])
    found.left_out |= search.drop_distorted(chosen)
    search.refuse_restriction(chosen)
    found.adjustment_set = sorted(set(question.covariates) - set(found.left_out))
    for name in sorted(chosen):
        path = search.open_path(chosen - {name})
        why = f"on the path {path}, which it closes" if path else "from before the treatment, and harmless to the door"
        found.kept_because.setdefault(why, []).append(name)
    return found
