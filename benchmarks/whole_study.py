"""Times `prespec run` beside a bare script and beside MatchIt, and checks that their estimates agree.

Matching needs Rscript on the PATH, with MatchIt, data.table and sandwich. With --dml-rs, AIPW also runs beside that.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.cohorts import write_cohort, write_protocol
from benchmarks.measure import run_once, side_by_side

HERE = Path(__file__).parent
JOBS = {
    "weighting": {},
    "aipw": {"estimator": "aipw"},
    "matching": {"estimand": "ATT", "design": {"adjust": {"method": "nearest", "caliper": 0.2}}},
}
# Greedy matching may settle near-ties differently, and dml-rs cross-fits, so their estimates agree less closely.
AGREEMENT = {"script": 1e-6, "dml-rs": 1e-2, "MatchIt": 1e-2}


def peer_commands(folder: Path, name: str, asked: argparse.Namespace) -> dict[str, list[object]]:
    if name == "matching":
        pl.scan_parquet(folder / "cohort.parquet").sink_csv(folder / "cohort.csv")
        return {"MatchIt": ["Rscript", HERE / "designs.R", folder / "cohort.csv", "nearest"]}
    peers = {"script": [sys.executable, asked.script, folder / "cohort.parquet", name]}
    if name == "aipw" and asked.dml_rs:
        peers["dml-rs"] = [asked.dml_rs, HERE / "whole_study_dml_rs.py", folder / "cohort.parquet"]
    return peers


def compare(folder: Path, plain: dict, rows: int, name: str, asked: argparse.Namespace) -> None:
    ours = [sys.executable, "-m", "prespec", "run", write_protocol(folder / "job.yaml", plain, **JOBS[name]), "--json"]
    if name == "matching":
        run_once(ours)  # fills numba's cache
    measured = side_by_side({"prespec": ours, **peer_commands(folder, name, asked)}, asked.runs)
    prespec = measured.pop("prespec")
    estimate = json.loads(prespec.output)["results"]["primary"]["estimate"]
    for label, peer in measured.items():
        theirs = float(peer.output.split()[0])
        print(
            f"| {name} | {rows:,} | {prespec.seconds:.1f} s, {prespec.gigabytes:.1f} GB "
            f"| {label}: {peer.seconds:.1f} s, {peer.gigabytes:.1f} GB | {peer.seconds / prespec.seconds:.2f} "
            f"| {estimate:.6f}, {theirs:.6f} |",
            flush=True,
        )
        if abs(estimate - theirs) > AGREEMENT[label]:
            raise SystemExit("The estimates disagree.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=lambda text: int(float(text)), nargs="+", default=[1_000_000])
    parser.add_argument("--only", choices=JOBS, nargs="+", default=list(JOBS))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument(
        "--script", type=lambda text: Path(text).resolve(), default=HERE / "bare_script.py", help="another such peer"
    )
    parser.add_argument("--dml-rs", metavar="PYTHON", help="a Python that has dml-rs and polars")
    asked = parser.parse_args()
    print("| job | rows | prespec | peer | times as fast | estimates |\n| --- | --- | --- | --- | --- | --- |")
    for rows in asked.rows:
        with tempfile.TemporaryDirectory() as folder:
            plain = write_cohort(Path(folder), rows)
            for name in asked.only:
                compare(Path(folder), plain, rows, name, asked)


if __name__ == "__main__":
    main()
