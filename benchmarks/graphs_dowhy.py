"""DoWhy's side of graphs.py. Prints the seconds spent reading and searching, then one valid set."""

import sys
import time
from pathlib import Path

import networkx
from dowhy.causal_identifier.auto_identifier import identify_generalized_adjustment_set

lines = [line.split() for line in Path(sys.argv[1]).read_text().splitlines()[1:-1]]
marked = {line[1]: [line[0]] for line in lines if len(line) == 2}

started = time.perf_counter()
graph = networkx.DiGraph()
graph.add_nodes_from(line[0] for line in lines)
graph.add_edges_from((line[0], line[2]) for line in lines if len(line) == 3)
# DoWhy's polynomial search alone. Its `identify_effect` also tries subsets, and looks for other estimands.
sets = identify_generalized_adjustment_set(graph, marked["[exposure]"], marked["[outcome]"], list(graph))
print(time.perf_counter() - started, *sets[0].get_adjustment_variables())
