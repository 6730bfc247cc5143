"""Lays a directed acyclic graph out in layers, after Sugiyama, Tagawa and Toda (1981)."""

import itertools
from dataclasses import dataclass

from designer.graph.dag import Dag, Edge

SWEEPS = 8

Stop = str | tuple[Edge, int]  # a node, or where a long edge crosses a layer


@dataclass(frozen=True)
class Layers:
    layers: list[list[Stop]]
    routes: dict[Edge, list[Stop]]


def _depths(dag: Dag) -> dict[str, int]:
    order, depth = dag.causal_order(), dict[str, int]()
    for node in order:
        depth[node] = max((depth[parent] + 1 for parent in dag.parents[node]), default=0)
    for node in reversed(order):  # a node with more children than parents shortens edges by moving up to them
        if len(dag.children[node]) > len(dag.parents[node]):
            depth[node] = min(depth[child] for child in dag.children[node]) - 1
    return depth


def lay_out(dag: Dag) -> Layers:
    depth = _depths(dag)
    layers: list[list[Stop]] = [[] for _ in range(max(depth.values()) + 1)]
    for node in dag.nodes:
        layers[depth[node]].append(node)
    routes: dict[Edge, list[Stop]] = {}
    for edge in dag.edges:
        crossings = [(edge, layer) for layer in range(depth[edge[0]] + 1, depth[edge[1]])]
        for crossing in crossings:
            layers[crossing[1]].append(crossing)
        routes[edge] = [edge[0], *crossings, edge[1]]

    links = [pair for route in routes.values() for pair in itertools.pairwise(route)]
    for sweep in range(SWEEPS):
        forwards = sweep % 2 == 0
        neighbours: dict[Stop, list[Stop]] = {}
        for tail, head in links:
            neighbours.setdefault(head if forwards else tail, []).append(tail if forwards else head)
        place = {stop: (index + 0.5) / len(layer) for layer in layers for index, stop in enumerate(layer)}
        for layer in layers if forwards else reversed(layers):
            near = {stop: neighbours.get(stop, [stop]) for stop in layer}
            layer.sort(key=lambda stop: sum(place[one] for one in near[stop]) / len(near[stop]))
            place |= {stop: (index + 0.5) / len(layer) for index, stop in enumerate(layer)}
    return Layers(layers, routes)
