"""Times difference in differences beside its peers on simulated panels, and checks that the estimates agree.

--python needs pyfixest, diff-diff and pyarrow, and --rscript needs did, data.table and jsonlite.
All read the same CSV file.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measure import side_by_side

# The number of periods, whether there are covariates, and the comparison.
JOBS = {
    "two_periods": (2, False, "never_treated"),
    "doubly_robust": (2, True, "never_treated"),
    "staggered": (10, False, "never_treated"),
    "staggered_covariates": (10, True, "not_yet_treated"),
}
COVARIATES = ["x1", "x2", "x3", "x4"]
PYFIXEST = """
import json, sys, pandas, pyfixest
fit = pyfixest.feols("y ~ treated | unit + year", pandas.read_csv(sys.argv[1], engine="pyarrow"), vcov={"CRV1": "unit"})
print(json.dumps({"estimate": fit.coef().iloc[0]}))
"""
DIFF_DIFF = """
import json, sys, pandas, diff_diff
panel, model = pandas.read_csv(sys.argv[1], engine="pyarrow"), diff_diff.CallawaySantAnna
fit = model(control_group=sys.argv[2], base_period="universal").fit(
    panel, outcome="y", unit="unit", time="year", first_treat="first", covariates=sys.argv[3:] or None
)
fit.aggregate("event_study")
print(json.dumps({"estimate": fit.overall_att}))
"""


def write_panel(path: Path, rows: int, periods: int, adjusted: bool) -> None:
    random, size, years = np.random.default_rng(0), rows // periods, 2001 + np.arange(periods)
    x, level = random.normal(size=(len(COVARIATES), size)), random.normal(size=size)
    ever = random.random(size) < 1 / (1 + np.exp(-0.3 * x.sum(axis=0) - 0.5 * level))
    first = np.where(ever, random.choice(years[periods // 2 :], size), 0)
    treated = ever[:, None] & (years >= first[:, None])
    y = level[:, None] + 0.1 * x[0][:, None] * np.arange(periods) + treated + random.normal(size=treated.shape)
    steady = {"unit": np.arange(1, size + 1), "first": first, **dict(zip(COVARIATES * adjusted, x, strict=False))}
    varying = {"year": np.tile(years, size), "treated": treated.ravel().astype(int), "y": y.ravel()}
    frame = pl.DataFrame({name: values.repeat(periods) for name, values in steady.items()} | varying)
    frame.write_csv(path, float_precision=5)


def compare(folder: Path, job: str, rows: int, asked: argparse.Namespace) -> None:
    (periods, adjusted, comparison), source = JOBS[job], folder / "panel.csv"
    write_panel(source, rows, periods, adjusted)
    protocol = {
        "study": job,
        "data": {"source": source.name, "id": "unit", "period": "year"},
        "trial": {
            "treatment": {"column": "treated"},
            "outcomes": [{"column": "y", "type": "continuous"}],
            "estimand": "ATT",
        },
        "covariates": dict.fromkeys(COVARIATES * adjusted, "numeric"),
        "design": {"strategy": "difference_in_differences"},
        "analyses": [{"name": "primary", "estimator": "did", "comparison": comparison}],
    }
    (folder / "panel.yaml").write_text(json.dumps(protocol))
    formula = "~" + ("+".join(COVARIATES * adjusted) or "1")
    commands = {
        "prespec": [sys.executable, "-m", "prespec", "run", folder / "panel.yaml", "--json"],
        "diff-diff": [asked.python, "-c", DIFF_DIFF, source, comparison, *COVARIATES * adjusted],
        "did": [
            asked.rscript,
            Path(__file__).resolve().with_suffix(".R"),
            source,
            formula,
            comparison.replace("_", ""),
        ],
    }
    if job == "two_periods":  # with more periods or with covariates, its regression estimates something else
        commands["pyfixest"] = [asked.python, "-c", PYFIXEST, source]
    peers = side_by_side(commands, asked.runs)
    ours = peers.pop("prespec")
    estimate = json.loads(ours.output)["results"]["primary"]["estimate"]
    for name, peer in peers.items():
        theirs = json.loads(peer.output.splitlines()[-1])["estimate"]
        print(
            f"| {job} | {rows:,} | {ours.seconds:.1f} s, {ours.gigabytes:.1f} GB | {name} "
            f"| {peer.seconds:.1f} s, {peer.gigabytes:.1f} GB | {peer.seconds / ours.seconds:.2f} "
            f"| {estimate:.6f}, {theirs:.6f} |",
            flush=True,
        )
        if abs(estimate - theirs) > (1e-4 if name == "diff-diff" else 1e-6):
            raise SystemExit("The estimates disagree.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--rscript", default="Rscript")
    parser.add_argument("--rows", type=lambda text: int(float(text)), nargs="+", default=[10_000, 1_000_000])
    parser.add_argument("--only", choices=JOBS, nargs="+", default=list(JOBS))
    parser.add_argument("--runs", type=int, default=3)
    asked = parser.parse_args()
    print("| job | rows | prespec | peer | its time | times as fast | estimates |\n" + "| --- " * 7 + "|")
    for rows in asked.rows:
        for job in asked.only:
            with tempfile.TemporaryDirectory() as folder:
                compare(Path(folder), job, rows, asked)


if __name__ == "__main__":
    main()
