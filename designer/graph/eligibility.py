"""Eligibility criteria as nodes that the sample is conditioned on."""

from collections.abc import Collection, Mapping

from designer.graph.dag import Dag, unused_name

Restrictions = Mapping[str, Collection[str]]  # criterion -> its columns


def with_eligibility(dag: Dag, restrictions: Restrictions) -> tuple[Dag, frozenset[str]]:
    """A criterion conditions on a consequence of its columns: that blocks no path, and may open one."""
    edges = [
        (column, unused_name(f"[eligible: {label}]", dag.parents))
        for label, columns in restrictions.items()
        for column in columns
        if column in dag.parents
    ]
    return (dag.with_edges(edges) if edges else dag), frozenset(node for _, node in edges)
