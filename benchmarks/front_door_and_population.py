"""Times `prespec run` through a front door and with an outside sample, on data that it simulates.

The peers give the estimate alone, with no interval, record or report. DoWhy's front door pools the arms' slopes,
which here changes the estimate only by chance. With an outside sample, the peer is a statsmodels script.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measure import side_by_side

HERE = Path(__file__).resolve().parent
TRIAL = "trial: {treatment: {column: drug}, outcomes: [{column: score, type: continuous}]}\n"
PROTOCOLS = {
    "front_door": """
        design: {strategy: front_door, mediators: [visited]}
        analyses: [{name: primary, estimator: front_door}]""",
    "population": """
        covariates: {age: numeric, smoker: numeric, stage: categorical}
        design: {population: {source: outside.csv, variables: [age, smoker, stage]}}
        analyses: [{name: primary, estimator: difference}]""",
}
AGREEMENT = {"front_door": 2e-3, "population": 1e-6}


def people(random, rows, shift):
    stage = random.choice(["I", "II", "III"], rows, p=[0.4 - shift / 2, 0.3, 0.3 + shift / 2])
    return {"age": random.normal(shift, 1, rows), "smoker": random.binomial(1, 0.3, rows), "stage": stage}


def write_data(folder: Path, rows: int) -> None:
    random = np.random.default_rng(0)
    study, hidden = people(random, rows, 0.3), random.standard_normal(rows)
    drug = (random.logistic(size=rows) < hidden + 0.4 * study["age"]).astype(int)
    visited = random.binomial(1, 0.3 + 0.4 * drug)
    score = visited + hidden + 0.5 * study["age"] + random.standard_normal(rows)
    columns = {"person": np.arange(rows), **study, "drug": drug, "visited": visited, "score": score}
    pl.DataFrame(columns).write_csv(folder / "study.csv")
    pl.DataFrame(people(random, rows, 0)).write_csv(folder / "outside.csv")
    for name, rest in PROTOCOLS.items():
        text = f"study: {name}\ndata: {{source: study.csv, id: person}}\n{TRIAL}"
        (folder / f"{name}.yaml").write_text(text + "\n".join(map(str.strip, rest.splitlines())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dowhy", required=True, help="a Python that has DoWhy, and so pandas and statsmodels")
    parser.add_argument("--rows", type=lambda text: int(float(text)), nargs="+", default=[10_000, 1_000_000])
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    print("| job | rows | prespec | peer | times as fast | estimates |\n| --- | --- | --- | --- | --- | --- |")
    for rows in arguments.rows:
        with tempfile.TemporaryDirectory() as folder:
            write_data(Path(folder), rows)
            for name in PROTOCOLS:
                commands = {
                    "prespec": [sys.executable, "-m", "prespec", "run", Path(folder, f"{name}.yaml"), "--json"],
                    "peer": [arguments.dowhy, HERE / "front_door_and_population_peers.py", name, folder],
                }
                ours, peer = side_by_side(commands, arguments.runs).values()
                estimate, theirs = json.loads(ours.output)["results"]["primary"]["estimate"], float(peer.output)
                print(
                    f"| {name} | {rows:,} | {ours.seconds:.1f} s, {ours.gigabytes:.1f} GB "
                    f"| {peer.seconds:.1f} s, {peer.gigabytes:.1f} GB | {peer.seconds / ours.seconds:.2f} "
                    f"| {estimate:.6f}, {theirs:.6f} |"
                )
                if abs(estimate - theirs) > AGREEMENT[name]:
                    raise SystemExit("The estimates disagree.")


if __name__ == "__main__":
    main()
