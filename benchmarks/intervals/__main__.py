"""Prints a Markdown table for each group. A group is a module here with a list, EXPERIMENTS."""

import argparse
import multiprocessing
import os
import pkgutil
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.intervals.experiment import experiments, run_numbered
from prespec_core.parallel import thread_count

HERE = Path(__file__).parent


def rows(experiment, runs):
    for analysis in experiment.protocol["analyses"]:
        done = np.array([one[analysis["name"]] for one in runs if analysis["name"] in one], float).reshape(-1, 3)
        cells = [experiment.name, analysis["name"], f"{len(done)} of {len(runs)}"]
        if len(done) > 1:
            error, se, covers = done.T
            spread, share = error.std(ddof=1), covers.mean()
            cells += [f"{error.mean():z.3f}", f"{spread:.3f}"]
            if not np.isnan(share):
                chance = np.sqrt(share * (1 - share) / len(done))
                cells += [f"{np.sqrt(np.mean(se**2)):.3f}", f"{100 * share:.1f} ± {100 * chance:.1f}"]
        yield "| " + " | ".join([*cells, *[""] * (7 - len(cells))]) + " |"


def main():
    groups = [one.name for one in pkgutil.iter_modules([str(HERE)]) if one.name not in ("__main__", "experiment")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=groups, help=", ".join(groups))
    parser.add_argument("--runs", type=int, help="at most this many")
    parser.add_argument("--only", default="", help="the experiments whose name holds this")
    asked, workers = parser.parse_args(), thread_count()
    os.environ["PRESPEC_THREADS"] = "1"
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        for group in filter(experiments, asked.groups):
            print(
                f"\n{group}\n\n| experiment | analysis | runs | bias | SD | SE | coverage, % |\n" + "| --- " * 7 + "|"
            )
            for index, experiment in enumerate(experiments(group)):
                if asked.only in experiment.name:
                    numbers = range(min(experiment.runs, asked.runs or experiment.runs))
                    runs = list(pool.map(partial(run_numbered, group, index), numbers, chunksize=5))
                    print(*rows(experiment, runs), sep="\n", flush=True)


if __name__ == "__main__":
    main()
