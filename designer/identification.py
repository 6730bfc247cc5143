"""Which covariates to adjust for, according to the graph, and why the others are left out."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NoReturn

from pydantic import BaseModel

from designer.graph.criterion import Criterion
from designer.graph.dag import Dag
from designer.graph.separation import Path, open_path
from prespec_core.errors import Refusal
from prespec_core.wording import did_you_mean, names


class Identification(BaseModel):
    strategy: str
    adjustment_set: list[str]
    left_out: dict[str, str] = {}  # covariate -> the reason
    graph_assumed: bool = False
    not_in_graph: list[str] = []


@dataclass(frozen=True)
class Question:
    treatment: str
    outcomes: Sequence[str]
    covariates: Sequence[str]
    dag: Dag | None
    restrictions: Mapping[str, Collection[str]] = field(default_factory=dict)  # criterion -> its columns


def assumed_graph(question: Question, strategy: str) -> Dag:
    effects = list(question.outcomes) if strategy == "randomized" else [question.treatment, *question.outcomes]
    edges = [(covariate, effect) for covariate in question.covariates for effect in effects]
    return Dag((), ()).with_edges([*edges, *((question.treatment, outcome) for outcome in question.outcomes)])


def identify(question: Question, strategy: str) -> Identification:
    """Keeps every covariate that the graph does not rule out. Raises Refusal if no set is valid."""
    if question.dag is None:
        return Identification(strategy=strategy, adjustment_set=sorted(question.covariates), graph_assumed=True)
    search = _Search(question, question.dag)
    search.refuse_restriction_on_consequences()
    if strategy == "randomized":
        search.refuse_confounded_assignment()
    left_out = {name: why for name in question.covariates if (why := search.why_forbidden(name))}
    candidates = [name for name in question.covariates if name in search.dag.parents and name not in left_out]
    chosen = search.valid_start(candidates)
    left_out |= search.widen(chosen, [name for name in candidates if name not in chosen])
    search.refuse_selected_sample(chosen)
    return Identification(
        strategy=strategy,
        adjustment_set=sorted(set(question.covariates) - set(left_out)),
        left_out=left_out,
        not_in_graph=[name for name in question.covariates if name not in search.dag.parents],
    )


class _Search:
    def __init__(self, question: Question, dag: Dag) -> None:
        self.question, self.treatment = question, question.treatment
        # Eligibility conditions on a consequence of its columns: that blocks no path, and may open one.
        # Choosing two arms out of several is no such restriction.
        causes = {
            f"[eligible: {label}]": [name for name in columns if name in dag.parents and name != self.treatment]
            for label, columns in question.restrictions.items()
        }
        self.dag = dag.with_edges((cause, node) for node in causes for cause in causes[node])
        self.given = {node for node in causes if causes[node]} | set(dag.marked("selected"))
        self.criteria = [Criterion(self.dag, self.treatment, outcome) for outcome in question.outcomes]
        self.after_outcomes = self.dag.descendants(question.outcomes)

    def open_path(self, adjusted: Collection[str]) -> Path | None:
        paths = (criterion.open_path({*adjusted, *self.given}) for criterion in self.criteria)
        return next(filter(None, paths), None)

    def why_forbidden(self, name: str) -> str | None:
        for criterion in self.criteria:
            if name in criterion.causal_nodes:
                return f"a mediator: it carries part of the effect of {self.treatment} on {criterion.outcome}"
        if name in self.after_outcomes:
            outcome = next(one for one in self.question.outcomes if name in self.dag.descendants([one]))
            return f"a consequence of {outcome}, and so a collider: adjusting for it would select on the outcome"
        if any(name in criterion.forbidden for criterion in self.criteria):
            return "a consequence of a mediator: adjusting for it would remove part of the effect"
        return None

    def valid_start(self, candidates: list[str]) -> set[str]:
        canonical = [criterion.canonical_set(candidates, self.given) for criterion in self.criteria]
        for adjusted in (set(candidates), set().union(*canonical), *canonical):
            if not self.open_path(adjusted):
                return adjusted
        for criterion, adjusted in zip(self.criteria, canonical, strict=True):
            if path := criterion.open_path(adjusted | self.given):
                self.refuse_open(path)
        raise Refusal(
            f"No one set of covariates was found that is valid for all of {names(self.question.outcomes)}: "
            f"adjusting for what one needs opens {self.open_path(set().union(*canonical))}. "
            "Give these outcomes a study each."
        )

    def widen(self, chosen: set[str], rest: list[str]) -> dict[str, str]:
        """Adds to `chosen` whatever keeps it valid, and returns why the others do not."""
        while True:
            opened = {}
            for name in rest:
                if path := self.open_path({*chosen, name}):
                    kind = "a collider" if name in path.colliders else "a consequence of a collider"
                    opened[name] = f"{kind}: adjusting for it would open the path {path}"
                else:
                    chosen.add(name)
            if len(opened) == len(rest):
                return opened
            rest = list(opened)

    def refuse_open(self, path: Path) -> NoReturn:
        closed_to_us = {*self.given, *self.dag.marked("latent"), *self.question.covariates, *path.colliders}
        unlisted = [node for node in path.nodes[1:-1] if node not in closed_to_us and not self.why_forbidden(node)]
        fix = "Measure a variable on it, or correct the graph."
        if unlisted:
            fix = f"If you have measured {names(unlisted, 'or')}, list it under `covariates`."
            fix += did_you_mean(
                unlisted[0], (name for name in self.question.covariates if name not in self.dag.parents)
            )
        raise Refusal(
            f"The graph does not identify the effect of `{self.treatment}` on `{path.nodes[-1]}`: "
            f"no set of the covariates closes every non-causal path, and {path} stays open. {fix}"
        )

    def refuse_restriction_on_consequences(self) -> None:
        for node in sorted(self.given):
            if why := self.why_forbidden(node):
                raise Refusal(
                    f"The graph does not identify the effect: the sample is restricted by `{node}`, which is {why}. "
                    f"Restrict it only by what is known at time zero. Its causes are {names(self.dag.parents[node])}."
                )

    def refuse_confounded_assignment(self) -> None:
        if path := self.open_path(()):
            raise Refusal(
                f"The strategy is `randomized`, but the graph confounds `{self.treatment}` through {path}. "
                "Correct the graph, or use `strategy: backdoor`."
            )

    def refuse_selected_sample(self, adjusted: set[str]) -> None:
        for node in self.dag.marked("selected"):
            path = open_path(self.dag, node, adjusted, ()) or open_path(
                self.dag, node, self.question.outcomes, {self.treatment, *adjusted}
            )
            if path:
                raise Refusal(
                    f"The sample is selected by `{node}`, and the path {path} makes it unlike the population, so "
                    "these data alone do not identify the population's effect. To study the selected people "
                    "instead, remove the mark and state the selection under `trial.eligibility`."
                )
