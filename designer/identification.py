"""Which covariates to adjust for, according to the graph, and why the others are left out."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NoReturn

from pydantic import BaseModel

from designer.graph.criterion import Criterion
from designer.graph.dag import Dag
from designer.graph.eligibility import with_eligibility
from designer.graph.findings import Findings
from designer.graph.front_door import assumed_front_door
from designer.graph.listing import BRIEF
from designer.graph.separation import Path, connected, open_path
from prespec_core.errors import Refusal
from prespec_core.wording import did_you_mean, join, names

STUDY_THE_SELECTED = (
    "To study the selected people instead, remove the mark and state the selection under `trial.eligibility`."
)


class Identification(BaseModel):
    strategy: str
    adjustment_set: list[str]
    left_out: dict[str, str] = {}  # covariate -> the reason
    graph_assumed: bool = False
    not_in_graph: list[str] = []
    kept_because: dict[str, list[str]] = {}  # a role with its reason -> the adjusted covariates that have it
    mediators: list[str] = []  # of a front door
    outside: list[str] = []  # what an outside sample of the population measures


@dataclass(frozen=True)
class Question:
    treatment: str
    outcomes: Sequence[str]
    covariates: Sequence[str]
    dag: Dag | None
    restrictions: Mapping[str, Collection[str]] = field(default_factory=dict)  # criterion -> its columns
    chances_known: bool = False  # of assignment, which may then depend on covariates
    sealed: Sequence[str] = ()  # the strategy's own columns from after treatment
    estimators: Collection[str] = ()
    derived: Mapping[str, Collection[str]] = field(default_factory=dict)  # column -> all that it is computed from


def assumed_graph(question: Question, strategy: str) -> Dag:
    if strategy == "front_door":
        return assumed_front_door(question.treatment, question.sealed, question.outcomes, question.covariates)
    effects = list(question.outcomes) if strategy == "randomized" else [question.treatment, *question.outcomes]
    edges = [(covariate, effect) for covariate in question.covariates for effect in effects]
    unmeasured = [(question.treatment, one) for one in question.outcomes if strategy == "difference_in_differences"]
    return Dag((), (), tuple(unmeasured)).with_edges(
        [*edges, *((question.treatment, outcome) for outcome in question.outcomes)]
    )


def effects_of(question: Question, dag: Dag) -> list[Criterion]:
    """One for each outcome, in the sample as it is: eligible, and selected."""
    dag, eligible = with_eligibility(dag, question.restrictions)
    given = eligible.union(dag.marked("selected"))
    return [Criterion(dag, (question.treatment,), (outcome,), given=given) for outcome in question.outcomes]


def identify(question: Question, strategy: str) -> Identification:
    """Keeps every covariate that the graph does not rule out. Raises Refusal if no set is valid."""
    if question.dag is None:
        return Identification(strategy=strategy, adjustment_set=sorted(question.covariates), graph_assumed=True)
    search = CovariateSearch(question, question.dag)
    search.refuse_restriction_on_consequences()
    left_out = {name: why for name in question.covariates if (why := search.why_forbidden(name))}
    candidates = [name for name in question.covariates if name in search.dag.parents and name not in left_out]
    if strategy == "randomized" and not question.chances_known:
        search.refuse_confounded_assignment(candidates)
    chosen = search.valid_start(candidates)
    left_out |= search.widen(chosen, [name for name in candidates if name not in chosen])
    left_out |= search.undo_selection(chosen)
    left_out |= search.drop_side_effects(chosen)
    return Identification(
        strategy=strategy,
        adjustment_set=sorted(set(question.covariates) - set(left_out)),
        left_out=left_out,
        not_in_graph=[name for name in question.covariates if name not in search.dag.parents],
        kept_because=search.why_kept(chosen),
    )


def other_ways(effect: Criterion) -> str:
    """Sentences on what would identify an effect that the covariates do not."""
    found = Findings(effect, BRIEF)
    if found.valid_set:
        return f" Adjusting for {names(found.valid_set)} would identify it."
    ways = []
    if found.front_door_sets and found.front_door_sets.items:
        door = names(found.front_door_sets.items[0])
        ways.append(f"The front-door formula through {door} would identify it: see `strategy: front_door`.")
    elif not effect.given and found.identifiable:
        ways.append("Do-calculus identifies it all the same, by a formula that `prespec dag` prints.")
    if found.instruments and found.instruments.items:
        ways.append(
            f"An analysis with {join(map(str, found.instruments.items), 'or', most=5)} as the instrument would "
            "identify the effect among those whose treatment the instrument changes, if it moves them all one way."
        )
    return "".join(f" {way}" for way in ways)


class CovariateSearch:
    def __init__(self, question: Question, dag: Dag) -> None:
        self.question, self.treatment = question, question.treatment
        self.criteria = effects_of(question, dag)
        self.dag, self.given = self.criteria[0].dag, self.criteria[0].given
        self.selected = self.dag.marked("selected")
        self.eligible = self.given.difference(self.selected)
        self.after_outcomes = {outcome: self.dag.descendants([outcome]) for outcome in question.outcomes}

    def open_path(self, adjusted: Collection[str]) -> Path | None:
        return next(filter(None, (criterion.open_path(adjusted) for criterion in self.criteria)), None)

    def why_forbidden(self, name: str) -> str | None:
        for outcome, consequences in self.after_outcomes.items():
            if name in consequences:
                return f"a consequence of {outcome}, and so a collider: adjusting for it would select on the outcome"
        for criterion in self.criteria:
            if name in criterion.causal_nodes:
                return f"a mediator: it carries part of the effect of {self.treatment} on {criterion.outcomes[0]}"
        if any(name in criterion.forbidden for criterion in self.criteria):
            return "a consequence of a mediator: adjusting for it would remove part of the effect"
        return None

    def why_kept(self, chosen: set[str]) -> dict[str, list[str]]:
        """Roles are those for the primary outcome."""
        roles, reasons = Findings(self.criteria[0], BRIEF).roles, dict[str, list[str]]()
        for name in sorted(chosen):
            reason = str(roles[name])
            if "collider" in roles[name].name:
                reason = f"{roles[name].name}: the rest of the set closes the paths that it opens"
            reasons.setdefault(reason, []).append(name)
        return reasons

    def starts(self, candidates: list[str]) -> list[set[str]]:
        """Sets to try, the largest first. The last ones are each outcome's own best hope."""
        canonical = [criterion.canonical_set(candidates) for criterion in self.criteria]
        return [set(candidates), set().union(*canonical), *canonical]

    def valid_start(self, candidates: list[str]) -> set[str]:
        _, union, *canonical = starts = self.starts(candidates)
        for adjusted in starts:
            if not self.open_path(adjusted):
                return adjusted
        for criterion, adjusted in zip(self.criteria, canonical, strict=True):
            if path := criterion.open_path(adjusted):
                self.refuse_open(criterion, path)
        raise Refusal(
            f"No one set of covariates was found that is valid for all of {names(self.question.outcomes)}: "
            f"adjusting for what one needs opens {self.open_path(union)}. Give these outcomes a study each."
        )

    def widen(self, chosen: set[str], rest: list[str]) -> dict[str, str]:
        """Adds to `chosen` whatever keeps it valid, and returns why the others do not."""
        # What no open path ties to one end of an effect can open none, so it joins without a search each.
        for ends in ([self.treatment], self.question.outcomes) if rest else ():
            tied = [connected(one.backdoor_graph, ends, self.given | chosen) for one in self.criteria]
            chosen.update(set(rest).difference(*tied))
        while True:
            rest, opened = [name for name in rest if name not in chosen], {}
            for name in rest:
                if path := self.open_path({*chosen, name}):
                    kind = "a collider" if name in path.colliders else "a consequence of a collider"
                    opened[name] = f"{kind}: adjusting for it would open the path {path}"
                else:
                    chosen.add(name)
            if len(opened) == len(rest):
                return opened

    def drop_side_effects(self, chosen: set[str]) -> dict[str, str]:
        """The criterion allows them, but they come after time zero, and trimming on them would select."""
        later = chosen & self.dag.descendants([self.treatment])
        if not later or self.open_path(chosen - later):
            return {}
        chosen -= later
        why = f"a consequence of {self.treatment}: it confounds nothing, and adjusting for it would only cost overlap"
        return dict.fromkeys(sorted(later), why)

    def refuse_open(self, criterion: Criterion, path: Path) -> NoReturn:
        closed_to_us = {*self.given, *self.dag.marked("latent"), *self.question.covariates, *path.colliders}
        unlisted = [node for node in path.nodes[1:-1] if node not in closed_to_us and not self.why_forbidden(node)]
        fix = "Measure a variable on it, or correct the graph."
        if unlisted:
            fix = f"If you have measured {names(unlisted, 'or')}, list it under `covariates`."
            fix += did_you_mean(
                unlisted[0], (name for name in self.question.covariates if name not in self.dag.parents)
            )
        if self.eligible.intersection(path.nodes):
            fix += " If that criterion joins conditions with AND, make each a criterion of its own."
        raise Refusal(
            f"The graph does not identify the effect of `{self.treatment}` on `{path.nodes[-1]}` by adjustment: "
            f"no set of the covariates closes every non-causal path, and {path} stays open. {fix}"
            + other_ways(criterion)
        )

    def refuse_restriction_on_consequences(self) -> None:
        for node in sorted(self.given):
            if why := self.why_forbidden(node):
                raise Refusal(
                    f"The graph does not identify the effect: the sample is restricted by `{node}`, which is {why}. "
                    f"Restrict it only by what is known at time zero. Its causes are {names(self.dag.parents[node])}."
                )

    def refuse_confounded_assignment(self, candidates: list[str]) -> None:
        for criterion in self.criteria:
            if path := criterion.open_path(()):
                adjustable = any(not self.open_path(adjusted) for adjusted in self.starts(candidates))
                fix = ", or use `strategy: backdoor`." if adjustable else f".{other_ways(criterion)}"
                raise Refusal(
                    f"The strategy is `randomized`, but the graph confounds `{self.treatment}` through {path}. "
                    f"Correct the graph{fix}"
                )

    def selection_path(self, adjusted: set[str]) -> Path | None:
        """The adjusted covariates must be as in the population, in each arm too, and so must outcomes given them."""
        in_an_arm = self.eligible | {self.treatment}
        return (
            open_path(self.dag, self.selected, adjusted, self.eligible)
            or open_path(self.dag, self.selected, adjusted, in_an_arm)
            or open_path(self.dag, self.selected, self.question.outcomes, in_an_arm | adjusted)
        )

    def undo_selection(self, chosen: set[str]) -> dict[str, str]:
        """Takes from `chosen` what selection distorts, if the rest is enough, and returns why."""
        path = self.selection_path(chosen) if self.selected else None
        if path is None:
            return {}
        distorted = chosen & connected(self.dag, self.selected, self.eligible)
        if self.open_path(chosen - distorted) or self.selection_path(chosen - distorted):
            self.refuse_selected_sample(path)
        chosen -= distorted
        reason = f"tied to the selection by {join(self.selected)}: the sample's mix of it is not the population's"
        return dict.fromkeys(sorted(distorted), reason)

    def refuse_selected_sample(self, path: Path) -> NoReturn:
        sets = [replace(one, selected=self.selected, given=self.eligible).minimal_sets for one in self.criteria]
        outside = sets[0].nearest() if all(one.nearest() is not None for one in sets) else None
        raise Refusal(
            f"The sample is selected by `{path.nodes[0]}`, and the path {path} makes it unlike the population, so "
            "these data alone do not identify the population's effect. "
            + STUDY_THE_SELECTED
            + (
                f" With an unbiased outside sample of {names(outside)}, the selection-backdoor adjustment would "
                f"identify the effect on `{self.question.outcomes[0]}`: name one under `design.population`."
                if outside
                else ""
            )
        )
