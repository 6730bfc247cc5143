"""The selection-backdoor adjustment (Bareinboim, Tian and Pearl 2014), from what an outside sample measures.

The adjustment set holds the outside sample's variables. It may hold others, if selection leaves their mix alone
given those, because the study then shows how they are distributed.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NoReturn

from designer.graph.criterion import Criterion
from designer.graph.dag import Dag
from designer.graph.separation import Path, connected
from designer.identification import CovariateSearch, Identification, Question, identify
from prespec_core.errors import Refusal
from prespec_core.wording import join, names


class _OutsideSearch(CovariateSearch):
    """Looks for the rest of the set, given the outside sample's variables."""

    def __init__(self, question: Question, dag: Dag, variables: Sequence[str]) -> None:
        super().__init__(question, dag)
        self.variables = frozenset(variables).intersection(dag.nodes, question.covariates)
        self.given = self.eligible | self.variables
        self.criteria = [replace(one, selected=self.selected, given=self.given) for one in self.criteria]

    def refuse_late_variables(self) -> None:
        for name in sorted(self.variables & self.dag.descendants([self.treatment, *self.question.outcomes])):
            why = self.why_forbidden(name) or f"a consequence of {self.treatment}"
            raise Refusal(f"The graph rules out `{name}`, {why}. Remove it from `design.population.variables`.")

    def refuse_open(self, criterion: Criterion, path: Path) -> NoReturn:
        enough = replace(criterion, given=self.eligible).minimal_sets.nearest()
        if_unselected = replace(criterion, selected=(), given=self.eligible).minimal_sets.nearest() is not None
        if enough is None and not if_unselected:
            super().refuse_open(criterion, path)
        fix = f"No outside sample can undo the selection by {names(self.selected)}. Correct the graph, or study "
        fix += "the selected people, by removing the mark and `design.population`."
        if enough is not None:
            fix = f"The set {names(enough) or 'of no variable'} would do: list its members under `covariates` and "
            fix += "`design.population.variables`, and leave out of the latter any collider on that path."
        raise Refusal(
            f"The graph does not identify the population's effect of `{self.treatment}` on `{path.nodes[-1]}` with "
            f"this outside sample: the path {path} stays open. {fix}"
        )


def identify_in_population(question: Question, strategy: str, variables: Sequence[str]) -> Identification:
    """Without a selected node, the variables are taken to hold all that makes the two populations' effects differ."""
    if question.dag is None:
        return identify(question, strategy).model_copy(update={"outside": sorted(variables)})
    in_sample, search = CovariateSearch(question, question.dag), _OutsideSearch(question, question.dag, variables)
    in_sample.refuse_restriction_on_consequences()
    search.refuse_late_variables()
    left_out = {name: why for name in question.covariates if (why := search.why_forbidden(name))}
    allowed = [name for name in question.covariates if name in search.dag.parents and name not in left_out]
    if strategy == "randomized" and not question.chances_known:
        in_sample.refuse_confounded_assignment(allowed)
    distorted = connected(search.dag, search.selected, search.given).intersection(allowed)
    reason = f"tied to the selection by {join(search.selected)}, and not measured in the outside sample"
    left_out |= dict.fromkeys(sorted(distorted), reason)
    candidates = [name for name in allowed if name not in distorted and name not in search.variables]
    chosen = search.valid_start(candidates)
    left_out |= search.widen(chosen, [name for name in candidates if name not in chosen])
    left_out |= search.drop_side_effects(chosen)
    kept_because = in_sample.why_kept(chosen)
    if search.variables:
        kept_because["measured in the outside sample, whose mix of it the study is weighted to"] = sorted(
            search.variables
        )
    return Identification(
        strategy=strategy,
        adjustment_set=sorted(set(question.covariates) - set(left_out)),
        left_out=left_out,
        not_in_graph=[name for name in question.covariates if name not in search.dag.parents],
        kept_because=kept_because,
        outside=sorted(variables),
    )
