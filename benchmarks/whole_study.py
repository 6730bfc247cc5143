"""Times `prespec run` beside its peers, and checks that their estimates agree.

JOB is the folder with the cohort's generator (make_cohort.py) and the peers' scripts (by_hand.py,
with_matchit.R). Matching needs Rscript on the PATH, with MatchIt, data.table and sandwich.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl
from measure import run_once, side_by_side

PRESPEC = [sys.executable, "-m", "prespec"]
# Greedy matching may settle near-ties differently, so its estimates agree less closely.
AGREEMENT = {"weighting": 1e-6, "aipw": 1e-6, "matching": 1e-2}


def peer_command(job: Path, data: Path, name: str) -> list[object]:
    if name != "matching":
        return [sys.executable, job / "by_hand.py", data / "cohort.parquet", name]
    pl.scan_parquet(data / "cohort.parquet").sink_csv(data / "cohort.csv")
    return ["Rscript", job / "with_matchit.R", data / "cohort.csv"]


def compare(job: Path, data: Path, rows: int, name: str, runs: int) -> None:
    ours = [*PRESPEC, "run", data / f"{name}.yaml", "--json"]
    if name == "matching":
        run_once(ours)  # fills numba's cache
    prespec, peer = side_by_side({"prespec": ours, "peer": peer_command(job, data, name)}, runs).values()
    estimate, theirs = json.loads(prespec.output)["results"]["primary"]["estimate"], float(peer.output.split()[0])
    print(
        f"| {name} | {rows:,} | {prespec.seconds:.1f} s, {prespec.gigabytes:.1f} GB "
        f"| {peer.seconds:.1f} s, {peer.gigabytes:.1f} GB | {peer.seconds / prespec.seconds:.2f} "
        f"| {estimate:.6f}, {theirs:.6f} |"
    )
    if abs(estimate - theirs) > AGREEMENT[name]:
        raise SystemExit("The estimates disagree.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", metavar="JOB", type=lambda text: Path(text).resolve())
    parser.add_argument("--rows", type=lambda text: int(float(text)), nargs="+", default=[1_000_000])
    parser.add_argument("--only", choices=AGREEMENT, nargs="+", default=list(AGREEMENT))
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    print("| job | rows | prespec | peer | times as fast | estimates |\n| --- | --- | --- | --- | --- | --- |")
    for rows in arguments.rows:
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run([sys.executable, arguments.job / "make_cohort.py", folder, str(rows)], check=True)
            for name in arguments.only:
                compare(arguments.job, Path(folder), rows, name, arguments.runs)


if __name__ == "__main__":
    main()
