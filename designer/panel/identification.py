"""What a graph says of parallel trends. It cannot prove them, but it names what they excuse, and can rule them out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from designer.graph.dag import Dag, reach
from designer.graph.separation import Path, open_path
from designer.identification import CovariateSearch, Identification, Question, effects_of, identify
from prespec_core.errors import Refusal

_OPENING = "The graph does not identify the effect by difference in differences:"


def _without_last_step(dag: Dag, tail: str, arrow: str, head: str) -> Dag:
    if arrow == "->":
        return dag.without_edges([(tail, head)])
    return replace(dag, bidirected=tuple(pair for pair in dag.bidirected if {*pair} != {tail, head}))


def differenced(question: Question) -> tuple[Question, list[Path]]:
    """The question for the outcomes' changes, and the paths that no covariate closes, which must cancel in those."""
    dag, paths = question.dag, list[Path]()
    for index in range(len(question.outcomes)):
        while dag:
            effect = effects_of(question, dag)[index]
            path = effect.open_path(effect.canonical_set(question.covariates))
            if path is None:
                break
            entry = next(at for at, node in enumerate(path.nodes) if node in {*effect.causal_nodes, *effect.outcomes})
            cut = _without_last_step(dag, path.nodes[entry - 1], path.arrows[entry - 1], path.nodes[entry])
            if cut == dag:  # it comes through a consequence of the outcome, which differencing does not undo
                break
            dag, paths = cut, [*paths, path]
    return replace(question, dag=dag), paths


def _refuse_unlike_periods(question: Question, dag: Dag, adjusted: set[str], before: str, after: str) -> None:
    treatment = question.treatment
    if before in dag.descendants([treatment]):
        raise Refusal(
            f"{_OPENING} `{treatment}` affects the baseline `{before}`, so the change would miss part of the effect. "
            "Use a baseline from before the treatment was foreseen."
        )
    if before in adjusted:
        return
    causes = reach([treatment], dag.parents, avoiding=adjusted) - {treatment}
    if before in causes:
        raise Refusal(
            f"{_OPENING} the baseline `{before}` affects `{treatment}`, so regression to the mean would part the arms' "
            f"trends. Use an earlier baseline, or list `{before}` under `covariates` with `strategy: backdoor`."
        )
    ends = {before, after}
    for one, other in ((after, before), (before, after)):
        own, shared = (reach([end], dag.parents, avoiding={*adjusted, treatment}) for end in (one, other))
        if lone := sorted(causes & own - shared - ends):
            raise Refusal(
                f"{_OPENING} `{lone[0]}` affects `{treatment}` and `{one}` but not `{other}`, so it does not cancel in "
                "the change. List it under `covariates` if you have measured it, or correct the graph."
            )
    backdoors = dag.without_edges_out_of([treatment])
    paths = {end: open_path(backdoors, [treatment], [end], adjusted) for end in (before, after)}
    if len(confounded := [end for end in paths if paths[end]]) == 1:
        raise Refusal(
            f"{_OPENING} {paths[confounded[0]]} confounds `{confounded[0]}` and nothing confounds "
            f"`{(ends - {*confounded}).pop()}`, so it does not cancel in the change. Correct the graph, or use "
            "another strategy."
        )


def identify_by_trends(question: Question, baselines: Mapping[str, Sequence[str]], strategy: str) -> Identification:
    """`baselines` are each outcome's earlier columns, of which the effect uses the last."""
    found, dag = identify(differenced(question)[0], strategy), question.dag
    if dag and dag.marked("selected"):  # what cancels in a change may still modify the effect
        search = CovariateSearch(question, dag)
        if path := search.selection_path(set(found.adjustment_set).intersection(dag.nodes)):
            search.refuse_selected_sample(path)
    for outcome, earlier in baselines.items():
        if dag and earlier[-1] in dag.parents:
            _refuse_unlike_periods(
                question, dag, set(found.adjustment_set), earlier[-1], outcome or question.outcomes[0]
            )
    return found
