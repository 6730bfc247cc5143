"""The three pictures of a graph: its roles and paths, its single world, and its equivalence class."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from markupsafe import Markup

from designer.graph.criterion import Criterion
from designer.graph.dag import Dag
from designer.graph.equivalence import reversible_edges
from designer.graph.separation import Path, Step
from designer.graph.swig import single_world
from reports.figures.boxes import Look
from reports.figures.causal_graph import causal_graph


def _looks(dag: Dag, roles: Mapping[str, str], adjusted: Collection[str] = ()) -> dict[str, Look]:
    notes = dict.fromkeys(adjusted, "adjusted") | dict.fromkeys(dag.marked("latent"), "latent")
    return {node: Look(roles.get(node, ""), notes.get(node, "")) for node in dag.nodes}


def draw_roles(
    dag: Dag,
    roles: Mapping[str, str],
    adjusted: Collection[str],
    effects: Iterable[Criterion],
    open_paths: Iterable[Path] = (),
) -> Markup | None:
    kinds: dict[Step, str] = {}
    for effect in effects:
        for tail in [*effect.treatments, *sorted(effect.causal_nodes)]:
            kinds |= {(tail, "->", head): "causal" for head in dag.children[tail] if head in effect.causal_nodes}
    kinds |= {step: "open" for path in open_paths for step in path.steps}
    return causal_graph(dag, _looks(dag, roles, adjusted), kinds, "The causal graph, with each variable's role.")


def draw_single_world(dag: Dag, roles: Mapping[str, str], treatments: tuple[str, ...]) -> Markup | None:
    """A treatment's unmeasured causes get nodes, since their arrows must enter the upper half of the split node."""
    others = dag.without_edges_into(treatments).bidirected
    own = tuple(sorted(set(dag.bidirected).difference(others)))
    dag = replace(replace(dag, bidirected=own).explicit, bidirected=others)
    world = single_world(dag, treatments)
    looks = {
        node: Look(
            look.role, look.note, label if (label := world.labels[node]) != node else "", world.fixed.get(node, "")
        )
        for node, look in _looks(dag, roles).items()
    }
    return causal_graph(dag, looks, {}, "The single-world intervention graph.")


def draw_equivalence_class(dag: Dag) -> Markup | None:
    kinds = {(tail, "->", head): "reversible" for tail, head in reversible_edges(dag)}
    return causal_graph(dag, _looks(dag, {}), kinds, "The graph's Markov equivalence class.")
