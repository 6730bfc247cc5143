"""Times the search for one valid adjustment set beside dagitty and DoWhy, and checks every answer.

dagitty needs Rscript on the PATH, with the package dagitty. DoWhy needs a Python of its own, given by --dowhy.
"""

import argparse
import json
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measure import side_by_side
from designer.graph.criterion import Criterion
from designer.graph.dag import Dag
from designer.graph.syntax import parse_dag, write_dag

HERE = Path(__file__).resolve().parent


def confounded_graph(nodes: int, edges: int, seed: int) -> Dag:
    """Edges are drawn evenly over the pairs. The treatment lies in the middle of the order, the outcome last."""
    draw, names = random.Random(seed), [f"v{number}" for number in range(nodes)]
    treatment, outcome = nodes // 2, nodes - 1
    pairs = {(treatment, outcome), (treatment - 1, treatment), (treatment - 1, outcome)}
    while len(pairs) < edges:
        pairs.add(tuple(sorted(draw.sample(range(nodes), 2))))
    dag = Dag(tuple(names), tuple((names[tail], names[head]) for tail, head in sorted(pairs)))
    return dag.with_marks(exposure=[names[treatment]], outcome=[names[outcome]])


def effect_of(dag: Dag) -> Criterion:
    return Criterion(dag, dag.marked("exposure"), dag.marked("outcome"))


def seconds_inside(text: str) -> float:
    parse_dag.cache_clear()
    started = time.perf_counter()
    effect_of(parse_dag(text)).minimal_sets.nearest()
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dowhy", metavar="PYTHON", required=True, type=lambda text: Path(text).absolute())
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument("--edges", type=int, default=5000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if arguments.nodes < 4 or arguments.edges > arguments.nodes * (arguments.nodes - 1) // 2:
        parser.error("Give at least 4 nodes, and no more edges than there are pairs of them.")
    dag = confounded_graph(arguments.nodes, arguments.edges, arguments.seed)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "graph.dag")
        file.write_text(text := write_dag(dag))
        commands = {
            "prespec": [sys.executable, "-m", "prespec", "dag", file, "--valid-set", "--json"],
            "dagitty, first minimal set": ["Rscript", HERE / "graphs.R", file, "minimal"],
            "dagitty, canonical set": ["Rscript", HERE / "graphs.R", file, "canonical"],
            "DoWhy": [arguments.dowhy, HERE / "graphs_dowhy.py", file],
        }
        measured = side_by_side(commands, arguments.runs)

    ours = measured["prespec"].seconds, statistics.median(seconds_inside(text) for _ in range(arguments.runs))
    print("| tool | whole process | times prespec's | reading and searching | times prespec's | set's size | valid |")
    print("| --- " * 7 + "|")
    for tool, run in measured.items():
        if tool == "prespec":
            inside, members = ours[1], json.loads(run.output)["valid_set"]
        else:  # a peer prints its own seconds, then its set
            inside, members = float(run.output.split()[0]), run.output.split()[1:]
        valid = effect_of(dag).is_valid(members)
        print(
            f"| {tool} | {run.seconds:.2f} s | {run.seconds / ours[0]:.1f} | {inside:.3f} s | {inside / ours[1]:.1f} "
            f"| {len(members)} | {'yes' if valid else 'no'} |"
        )
        if tool == "prespec" and not valid:
            raise SystemExit("prespec's set is not valid.")


if __name__ == "__main__":
    main()
