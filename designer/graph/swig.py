"""Single-world intervention graphs (Richardson and Robins 2013)."""

from collections.abc import Sequence
from dataclasses import dataclass

from designer.graph.dag import Dag, reach, unused_name


@dataclass(frozen=True)
class Swig:
    """Each treatment is split: the half that nature chose keeps the arrows in, the half that is set those out."""

    fixed: dict[str, str]  # treatment -> the name of its half that is set
    labels: dict[str, str]  # node -> its name in that world, such as Y(a)
    edges: list[tuple[str, str]]


def single_world(dag: Dag, treatments: Sequence[str]) -> Swig:
    dag, fixed = dag.explicit, dict[str, str]()
    for name in treatments:
        fixed[name] = unused_name(name.lower(), {*dag.nodes, *fixed.values()})
    cut = dag.without_edges_out_of(treatments)
    affected = {name: reach(dag.children[name], cut.children) for name in treatments}
    labels = {}
    for node in dag.nodes:
        settings = [fixed[name] for name in treatments if node in affected[name]]
        labels[node] = f"{node}({', '.join(settings)})" if settings else node
    return Swig(fixed, labels, [(fixed.get(tail, labels[tail]), labels[head]) for tail, head in dag.edges])
