"""Simulated cohorts of several shapes, in which `drug` adds 2 to `cost`, and protocols over them."""

from pathlib import Path

import numpy as np
import polars as pl
from ruamel.yaml import YAML

SHAPES = ("claims", "sparse", "levels", "rare", "tied", "clustered", "outcomes", "csv")
SPARSE_COLUMNS, MANY_LEVELS, CLUSTERS, OUTCOMES = 2000, 500, 10_000, 50


def _covariates(shape, rows, random):
    """Each column, with its effect on the log odds of treatment and on the outcome."""
    illness = random.normal(size=rows)
    for number in range(0 if shape == "tied" else 12):
        score = (illness + 2 * random.normal(size=rows)) / 2.2
        yield f"lab{number}", np.round(50 + 10 * score, 2), (0.15, 0.2, -0.1)[number % 3] * score, score / 2
    for number in range(3 if shape == "tied" else 15):
        present = illness + 2 * random.normal(size=rows) > 1 + number / 5
        yield f"dx{number}", present.view(np.int8), (0.2, -0.1)[number % 2] * present, present
    for number in range(SPARSE_COLUMNS * (shape == "sparse")):
        present = random.random(rows, np.float32) < 0.01
        yield f"code{number}", present.view(np.int8), present * (number < 20) / 4, present * (number < 40)
    for name in ("region", "plan", "specialty"):
        levels = MANY_LEVELS if (shape, name) == ("levels", "specialty") else 5
        code = random.integers(levels, size=rows)
        yield name, pl.Series([f"L{level}" for level in range(levels)]).gather(code), code / levels / 4, code / levels


def write_cohort(folder: Path, rows: int, shape: str = "claims", further=None) -> dict:
    """Returns its plainest protocol. `claims` has 30 covariates in 39 model columns, and treats a fifth."""
    random = np.random.default_rng(SHAPES.index(shape))
    columns, log_odds, risk = {}, np.full(rows, -5.3 if shape == "rare" else -2.1), np.zeros(rows)
    for name, column, on_drug, on_cost in _covariates(shape, rows, random):
        columns[name] = column
        log_odds += on_drug
        risk += on_cost
    kinds = {name: "categorical" if isinstance(column, pl.Series) else "numeric" for name, column in columns.items()}
    drug = random.logistic(size=rows) < log_odds
    outcomes = ["cost", *(f"cost{number}" for number in range(1, OUTCOMES if shape == "outcomes" else 1))]
    columns |= {name: np.round(risk + 2 * drug + 3 * random.normal(size=rows), 3) for name in outcomes}
    columns |= {"id": random.permutation(rows), "drug": drug.view(np.int8)}
    if further:
        columns |= further(folder, columns, risk, random)
    data = {"source": str(folder / ("cohort.csv" if shape == "csv" else "cohort.parquet")), "id": "id"}
    if shape == "clustered":
        columns["clinic"], data["cluster"] = random.integers(CLUSTERS, size=rows), "clinic"
    (pl.DataFrame.write_csv if shape == "csv" else pl.DataFrame.write_parquet)(pl.DataFrame(columns), data["source"])
    return {
        "study": "speed",
        "data": data,
        "trial": {
            "treatment": {"column": "drug"},
            "outcomes": [{"column": one, "type": "continuous"} for one in outcomes],
        },
        "covariates": kinds,
        "design": {},
        "analyses": [{"name": "primary", "estimator": "difference"}],
    }


def write_protocol(path: Path, plain: dict, estimand: str = "ATE", design=None, **analysis) -> Path:
    """The analysis is run on every outcome, apart from negative controls."""
    outcomes = [one["column"] for one in plain["trial"]["outcomes"] if "role" not in one]
    analyses = [
        {"estimator": "difference", **analysis, "name": "primary" if name == outcomes[0] else name, "outcome": name}
        for name in outcomes
    ]
    waived = {"gates": {"waive": dict.fromkeys(("max_smd", "positivity"), "Only speed is measured.")}}
    trial = {**plain["trial"], "estimand": estimand}
    YAML().dump({**plain, "trial": trial, "design": {**waived, **(design or {})}, "analyses": analyses}, path)
    return path
