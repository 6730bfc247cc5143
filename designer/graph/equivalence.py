"""The Markov equivalence class: which arrows data could not tell from their reverse."""

from designer.graph.dag import Dag, Edge


def reversible_edges(dag: Dag) -> list[Edge]:
    """The undirected edges of the class's CPDAG, by Chickering's (1995) labelling. Latent nodes count as measured."""
    whole = dag.explicit
    rank = {node: place for place, node in enumerate(whole.causal_order())}
    compelled: dict[str, set[str]] = {}  # node -> the parents whose arrows every member of the class has
    for node in rank:
        parents = compelled[node] = set(whole.parents[node])
        if parents:
            last = max(parents, key=rank.__getitem__)
            # Either failure makes an unshielded collider, or would if the arrow from `last` were turned round.
            if compelled[last] <= parents and parents - {last} <= set(whole.parents[last]):
                compelled[node] = compelled[last]
    return [(tail, head) for tail, head in dag.edges if tail not in compelled[head]]
