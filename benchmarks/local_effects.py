"""Times `prespec run` beside pyfixest and rdrobust on simulated data, and checks that their estimates agree.

PEERS is the Python of an environment with pyfixest, rdrobust and pyarrow.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measure import run_once, side_by_side

COVARIATES = [f"x{number}" for number in range(5)]
# The bandwidth rule treats covariates a little otherwise than rdrobust's does. In standard errors:
AGREEMENT = {"instrument": 1e-6, "discontinuity": 1e-3, "discontinuity_with_covariates": 0.05}
LOADING = "import sys, pandas; data = pandas.read_parquet(sys.argv[1])\n"
RDROBUST = (
    "from rdrobust import rdrobust\n"
    "fit = rdrobust(data.grade, data.score, covs={})\n"
    "print(fit.coef.iloc[0, 0], fit.se.iloc[2, 0])"
)
PEERS = {
    "instrument": "import pyfixest\n"
    f"fit = pyfixest.feols('y ~ {' + '.join(COVARIATES)} | took ~ offered', data, vcov='hetero')\n"
    "print(fit.coef()['took'], fit.se()['took'])",
    "discontinuity": RDROBUST.format(None),
    "discontinuity_with_covariates": RDROBUST.format(f"data[{COVARIATES}]"),
}


def write_data(path: Path, rows: int) -> None:
    random = np.random.default_rng(0)
    covariates, (hidden, noise, score) = random.normal(size=(len(COVARIATES), rows)), random.normal(size=(3, rows))
    offered, risk = random.integers(0, 2, rows), covariates.sum(axis=0) / 3
    took, passed = (1.5 * offered + hidden + risk > 1).astype(int), (score >= 0).astype(int)
    columns = {"id": np.arange(rows), **dict(zip(COVARIATES, covariates, strict=True))}
    columns |= {"offered": offered, "took": took, "y": took + risk + hidden + noise}
    columns |= {
        "score": score,
        "passed": passed,
        "grade": passed + np.sin(score) + passed * score**2 / 4 + risk + noise,
    }
    pl.DataFrame(columns).write_parquet(path)


def protocol(job: str) -> dict[str, object]:
    if job == "instrument":
        treatment, outcome, estimator = "took", "y", "two_stage"
        design = {"strategy": "instrument", "instruments": ["offered"]}
    else:
        treatment, outcome, estimator = "passed", "grade", "local_linear"
        design = {"strategy": "discontinuity", "running": "score", "cutoff": 0}
    outcomes = [{"column": outcome, "type": "continuous"}]
    return {
        "study": job,
        "data": {"source": "data.parquet", "id": "id"},
        "trial": {"treatment": {"column": treatment}, "outcomes": outcomes, "estimand": "LATE"},
        "covariates": {} if job == "discontinuity" else dict.fromkeys(COVARIATES, "numeric"),
        "design": design,
        "analyses": [{"name": "primary", "estimator": estimator}],
    }


def compare(peers: Path, folder: Path, rows: int, job: str, runs: int) -> None:
    (folder / f"{job}.yaml").write_text(json.dumps(protocol(job)))
    commands = {
        "prespec": [sys.executable, "-m", "prespec", "run", folder / f"{job}.yaml", "--json"],
        "peer": [peers, "-c", LOADING + PEERS[job], folder / "data.parquet"],
    }
    run_once(commands["peer"])  # fills any cache of compiled code
    prespec, peer = side_by_side(commands, runs).values()
    ours = json.loads(prespec.output)["results"]["primary"]
    estimate, se = map(float, peer.output.split()[-2:])
    print(
        f"| {job} | {rows:,} | {prespec.seconds:.1f} s, {prespec.gigabytes:.1f} GB "
        f"| {peer.seconds:.1f} s, {peer.gigabytes:.1f} GB | {peer.seconds / prespec.seconds:.2f} "
        f"| {ours['estimate']:.6f}, {estimate:.6f} |",
        flush=True,
    )
    if max(abs(ours["estimate"] - estimate), abs(ours["se"] - se)) > AGREEMENT[job] * se:
        raise SystemExit("The estimates or their standard errors disagree.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", metavar="PEERS", type=lambda text: Path(text).absolute())
    parser.add_argument("--rows", type=lambda text: int(float(text)), nargs="+", default=[10_000, 1_000_000])
    parser.add_argument("--only", choices=AGREEMENT, nargs="+", default=list(AGREEMENT))
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    print("| job | rows | prespec | peer | times as fast | estimates |\n| --- | --- | --- | --- | --- | --- |")
    for rows in arguments.rows:
        with tempfile.TemporaryDirectory() as folder:
            write_data(Path(folder) / "data.parquet", rows)
            for job in arguments.only:
                compare(arguments.peers, Path(folder), rows, job, arguments.runs)


if __name__ == "__main__":
    main()
