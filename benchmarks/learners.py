"""The learners beside DoubleML and EconML: `python -m benchmarks.learners speed`, `acic FOLDER` or `ihdp FILE`.

FOLDER is causallib's datasets/data/acic_challenge_2016. FILE is a replicate of the IHDP benchmark, with the columns
treatment, y_factual, mu0, mu1 and x1 to x25.
"""

import argparse
import json
import resource
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measure import run_once, side_by_side
from prespec_core.arrays import expit
from studies.record.store import open_store
from studies.steps.effects import effects_frame
from studies.study import Study

HERE = Path(__file__).parent
WAIVED = {"waive": dict.fromkeys(("max_smd", "positivity"), "A benchmark takes the problem as it is set")}
DML = [{"name": "dml", "estimator": "dml", "model": "gradient_boosting"}]


def study(folder, name, frame, estimand, analyses, propensity="logistic"):
    """Writes the data and a protocol, and gives the command that runs it."""
    frame.with_row_index("id").write_csv(folder / f"{name}.csv")
    kinds = frame.drop("a", "y").schema
    protocol = {
        "study": name,
        "data": {"source": f"{name}.csv", "id": "id"},
        "trial": {
            "treatment": {"column": "a"},
            "outcomes": [{"column": "y", "type": "continuous"}],
            "estimand": estimand,
        },
        "covariates": {column: "numeric" if kind.is_numeric() else "categorical" for column, kind in kinds.items()},
        "design": {"propensity": {"model": propensity}, "gates": WAIVED},
        "analyses": analyses,
    }
    (folder / f"{name}.yaml").write_text(json.dumps(protocol))
    return [sys.executable, "-m", "prespec", "run", folder / f"{name}.yaml", "--json"]


def peer(asked, name):
    """-P keeps this folder off the path, where its `coverage` would stand in for the library of that name."""
    return [asked.peers, "-P", HERE / f"learners_{name}.py"]


def ours(measured):
    result = json.loads(measured.output)["results"]["dml"]
    return result["estimate"], result["se"]


def speed(folder, asked):
    random = np.random.default_rng(0)
    x = random.normal(size=(asked.rows, 20))
    curve = np.abs(x[:, 0]) + np.sin(2 * x[:, 1]) + np.tanh(x[:, 2] * x[:, 3])
    a = random.random(asked.rows) < expit(0.4 * curve + 0.2 * x[:, 4:8].sum(axis=1) - 0.8)
    y = curve + 0.3 * x[:, 4:12].sum(axis=1) + a * (1 + 0.5 * x[:, 4]) + random.normal(size=asked.rows)
    frame = pl.DataFrame(x.round(4)).with_columns(a=a.astype(int), y=y.round(4))
    commands = {
        "prespec": study(folder, "speed", frame, "ATE", DML, asked.propensity),
        "DoubleML": [*peer(asked, "doubleml"), "ATE", folder / "speed.csv"],
    }
    processor = {}
    for name, command in commands.items():
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        run_once(command)  # which also fills numba's cache
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        processor[name] = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        print(f"{name}'s first run took {processor[name]:.1f} CPU seconds", flush=True)
    for name, one in side_by_side(commands, asked.runs).items() if asked.runs else ():
        estimate, se = ours(one) if name == "prespec" else map(float, one.output.split())
        print(f"| {name} | {one.seconds:.1f} s, {one.gigabytes:.1f} GB | {estimate:.3f} ({se:.3f}), truth 1 |")


def acic(folder, asked):
    x, found, truths = pl.read_csv(asked.data / "x.csv", infer_schema_length=None), {"prespec": []}, []
    for number in range(1, 11):
        problem = pl.read_csv(asked.data / f"zymu_{number}.csv", infer_schema_length=None)
        frame = x.hstack(problem.select(a="z", y=pl.when(pl.col("z") == 1).then("y1").otherwise("y0")))
        treated = problem.filter(pl.col("z") == 1)
        truths.append(((treated["mu1"] - treated["mu0"]).mean(), frame["y"].std()))
        found["prespec"].append(ours(run_once(study(folder, f"acic{number}", frame, "ATT", DML, asked.propensity))))
    files = [folder / f"acic{number}.csv" for number in range(1, 11)]
    if not asked.alone:
        output = run_once([*peer(asked, "doubleml"), "ATT", *files]).output
        found["DoubleML"] = np.array(output.split(), float).reshape(-1, 2)
    truth, spread = np.array(truths).T
    print("| | RMSE, in outcome SDs | intervals that cover | errors |\n| --- | --- | --- | --- |")
    for name, results in found.items():
        estimate, se = np.array(results).T
        errors, covered = (estimate - truth) / spread, np.sum(np.abs(estimate - truth) < 1.96 * se)
        print(f"| {name} | {np.sqrt(np.mean(errors**2)):.4f} | {covered} of 10 | {errors.round(3).tolist()} |")


def ihdp(folder, asked):
    data = pl.read_csv(asked.data, infer_schema_length=None)
    frame, truth = data.select(r"^x\d+$", a="treatment", y="y_factual"), (data["mu1"] - data["mu0"]).to_numpy()
    pairs = [
        (f"{kind}_learner", model) for model in ("gradient_boosting", "random_forest") for kind in ("s", "t", "x", "dr")
    ]
    analyses = [
        {"name": f"{estimator} {model}", "estimator": estimator, "model": model}
        for estimator, model in [*pairs, ("tarnet", "neural_network")]
    ]
    command = [*study(folder, "ihdp", frame, "ATE", analyses), "--store", folder / "ihdp.duckdb"]
    theirs = json.loads(run_once([*peer(asked, "econml"), folder / "ihdp.csv"]).output)
    run_once(command)

    def error(effects):
        return "" if effects is None else f"{np.sqrt(np.mean((np.array(effects) - truth) ** 2)):.2f}"

    print(f"The true effects' SD is {truth.std():.2f}.\n\n| learner | prespec | EconML |\n| --- | --- | --- |")
    with open_store(folder / "ihdp.duckdb", "read") as store:
        for name in (one["name"] for one in analyses):
            effects = effects_frame(Study(store, "ihdp"), name).sort(pl.col("id").cast(int))["effect"]
            print(f"| {name} | {error(effects)} | {error(theirs.get(name))} |", flush=True)


def main():
    jobs = {"speed": speed, "acic": acic, "ihdp": ihdp}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("data", nargs="?", type=lambda text: Path(text).resolve())
    parser.add_argument("--peers", default=sys.executable, help="a Python that has DoubleML and EconML")
    parser.add_argument("--propensity", default="logistic", help="the design's model")
    parser.add_argument("--alone", action="store_true", help="for acic: leave DoubleML out")
    parser.add_argument("--rows", type=lambda text: int(float(text)), default=100_000)
    parser.add_argument("--runs", type=int, default=3)
    asked = parser.parse_args()
    if asked.job != "speed" and not asked.data:
        parser.error(f"{asked.job} needs the path of its data")
    with tempfile.TemporaryDirectory() as folder:
        jobs[asked.job](Path(folder), asked)


if __name__ == "__main__":
    main()
