"""Times each design method through `prespec run` beside MatchIt, and checks that they agree.

The peer needs Rscript on the PATH, with MatchIt, optmatch, data.table and sandwich. It counts as not finishing if it
outlasts --timeout or runs out of memory.
A method that MatchIt lacks runs alone, as all do with --timeout 0.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

from benchmarks.cohorts import write_cohort, write_protocol
from benchmarks.measure import run_once

JOBS = {
    "nearest": {"method": "nearest", "caliper": 0.2},
    "ratio_exact": {"method": "nearest", "caliper": 0.2, "ratio": 2, "exact": ["region"]},
    "replacement": {"method": "nearest", "replace": True},
    "mahalanobis": {"method": "nearest", "distance": "mahalanobis"},
    "mahalanobis_caliper": {"method": "nearest", "distance": "mahalanobis", "caliper": 0.2},
    "representation": {"method": "nearest", "distance": "representation"},
    "coarsened_exact": {"method": "coarsened_exact", "cutpoints": {f"lab{k}": [50, 1000] for k in range(12)}},
    "exact": {"method": "exact"},
    "optimal": {"method": "optimal"},
    "full": {"method": "full"},
    "stratification": {"method": "stratification", "strata": 20},
    "entropy_balancing": {"method": "entropy_balancing"},
    "cbps": {"method": "cbps"},
}
LEARNERS = ("gradient_boosting", "random_forest", "lasso", "neural_network")
JOBS |= {name: {"method": "weighting"} for name in LEARNERS}
WITHOUT_PEER = ("representation", "entropy_balancing", "cbps", *LEARNERS)
# optmatch rounds its distances, so an exact optimum may only be lower than its total.
OPTIMISED = ("optimal", "full")
WARM_UP_ROWS = 2000
OUT_OF_MEMORY = ("cannot allocate", "bad_alloc", "memory", "long vectors")


def make_cohort(folder: Path, rows: int) -> dict:
    plain = write_cohort(folder, rows)
    pl.scan_parquet(folder / "cohort.parquet").sink_csv(folder / "cohort.csv")
    return plain


def our_command(data: Path, plain: dict, name: str) -> list[object]:
    design = {"adjust": JOBS[name], **({"propensity": {"model": name}} if name in LEARNERS else {})}
    if name == "exact":  # a measurement would leave nobody matched
        plain = {**plain, "covariates": {key: kind for key, kind in plain["covariates"].items() if key[:3] != "lab"}}
    return [sys.executable, "-m", "prespec", "run", write_protocol(data / "job.yaml", plain, "ATT", design), "--json"]


def run_peer(data: Path, name: str, timeout: float) -> tuple[float, str | None]:
    """Its seconds, and its output if it finished."""
    # R's own cap makes it stop with an error, before the system has to kill something.
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") * 3 // 4
    command = ["Rscript", Path(__file__).with_suffix(".R"), data / "cohort.csv", name]
    environment, started = {**os.environ, "R_MAX_VSIZE": str(memory)}, time.perf_counter()
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, env=environment)
    except subprocess.TimeoutExpired:
        return timeout, None
    if done.returncode > 0 and not any(sign in done.stderr for sign in OUT_OF_MEMORY):
        raise SystemExit(f"{command} failed:\n{done.stderr}")
    return time.perf_counter() - started, None if done.returncode else done.stdout


def compare(data: Path, plain: dict, rows: int, name: str, runs: int, timeout: float) -> bool:
    """Prints the job's row, and says whether nothing disagreed."""
    ours, peers = [], []
    for _ in range(runs):
        ours.append(run_once(our_command(data, plain, name)))
        if timeout and name not in WITHOUT_PEER and all(output for _, output in peers):
            peers.append(run_peer(data, name, timeout))
    seconds, answer = statistics.median(one.seconds for one in ours), json.loads(ours[-1].output)
    result, total = answer["results"]["primary"], answer["design"].get("total_distance") or math.nan
    peer, estimate, their_total, agrees = "not run | ", math.nan, math.nan, True
    if peers and peers[-1][1] is None:
        waited = peers[-1][0]
        peer = f"{'unfinished' if waited == timeout else 'out of memory'} at {waited:.0f} s | > {waited / seconds:.1f}"
    elif peers:
        theirs = statistics.median(took for took, _ in peers)
        peer, (estimate, their_total) = f"{theirs:.1f} s | {theirs / seconds:.1f}", map(float, peers[-1][1].split())
        if name in OPTIMISED:
            agrees = total <= their_total * (1 + 1e-6)
        else:  # near-ties may be settled differently
            agrees = abs(result["estimate"] - estimate) < result["se"] / 4 and not abs(total / their_total - 1) > 1e-3
    print(
        f"| {name} | {rows:,} | {seconds:.1f} s, {ours[-1].gigabytes:.1f} GB | {peer} "
        f"| {result['estimate']:.6f}, {estimate:.6f} | {total:.4f}, {their_total:.4f} |",
        flush=True,
    )
    return agrees


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=lambda text: int(float(text)), nargs="+", default=[10_000, 100_000])
    parser.add_argument("--only", choices=JOBS, nargs="+", default=list(JOBS))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--timeout", type=float, default=600, help="seconds that the peer may take")
    arguments = parser.parse_args()
    print("| job | rows | prespec | MatchIt | times as fast | estimates | total distances |\n" + "| --- " * 7 + "|")
    disagreeing = []
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder)
        plain = make_cohort(data, WARM_UP_ROWS)
        for name in arguments.only:
            if JOBS[name]["method"] in ("nearest", *OPTIMISED):
                run_once(our_command(data, plain, name))  # fills numba's cache
        for rows in arguments.rows:
            plain = make_cohort(data, rows)
            for name in arguments.only:
                if not compare(data, plain, rows, name, arguments.runs, arguments.timeout):
                    disagreeing.append(f"{name} at {rows:,} rows")
    if disagreeing:
        raise SystemExit(f"The results disagree: {', '.join(disagreeing)}.")


if __name__ == "__main__":
    main()
