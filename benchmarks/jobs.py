"""A protocol for every design, estimator and strategy, as changes to a simulated cohort's plainest one."""

from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.cohorts import write_protocol

FEW_COVARIATES = {"dx0": "numeric", "dx1": "numeric", "region": "categorical", "plan": "categorical"}
SURVIVAL = [{"column": "days", "type": "time_to_event", "event": "died"}]
CONTROLS = [{"column": f"control{number}", "type": "continuous", "role": "negative_control"} for number in range(5)]
COST = [{"column": "cost", "type": "continuous"}]
SCORES = ("gradient_boosting", "random_forest", "lasso", "neural_network")
MODELLED = ("horvitz_thompson", "regression", "standardization", "propensity_standardization", "aipw", "tmle")
LEARNED = ("dml", "s_learner", "t_learner", "x_learner", "dr_learner", "tarnet")


def _matched(**adjust):
    return {"estimand": "ATT", "design": {"adjust": adjust}}


def _strategy(estimator, estimand, **design):
    return {"estimator": estimator, "estimand": estimand, "design": {"gates": {}, **design}}


JOBS = {
    **{name: {"design": {"adjust": {"method": name}}} for name in ("weighting", "entropy_balancing", "cbps")},
    "stratification": {"design": {"adjust": {"method": "stratification"}}},
    **{name: {**_matched(method=name), "covariates": FEW_COVARIATES} for name in ("exact", "coarsened_exact")},
    "nearest": _matched(method="nearest", caliper=0.2),
    "replacement": _matched(method="nearest", replace=True),
    **{name: _matched(method="nearest", distance=name, caliper=0.2) for name in ("mahalanobis", "representation")},
    **{name: _matched(method=name) for name in ("optimal", "full")},
    **{name: {"design": {"propensity": {"model": name}}} for name in SCORES},
    "three_arms": {"treatment": {"column": "arm", "levels": [0, 1, 2]}},
    "dose": {"treatment": {"column": "dose", "type": "continuous"}},
    "search": {"design": {"search": "auto"}},
    **{name: {"estimator": name} for name in (*MODELLED, "g_estimation")},
    "msm": {"estimator": "msm", "modifiers": ["region"]},
    "binary_aipw": {"estimator": "aipw", "outcomes": [{"column": "died", "type": "binary"}]},
    "kaplan_meier": {"estimator": "kaplan_meier", "horizon": 365, "outcomes": SURVIVAL},
    "cox": {"estimator": "cox", "outcomes": SURVIVAL},
    **{name: {"estimator": name} for name in LEARNED},
    "subgroups": {"estimator": "aipw", "subgroups": ["region"]},
    "bootstrap": {"variance": "bootstrap", "resamples": 50},
    **{name: {"sensitivity": [name]} for name in ("e_value", "marginal", "placebo")},
    "rosenbaum": {**_matched(method="nearest", caliper=0.2), "sensitivity": ["rosenbaum"]},
    "omitted_variable": {"estimator": "regression", "sensitivity": ["omitted_variable"]},
    "negative_controls": {"outcomes": COST + CONTROLS},
    "randomized": {"design": {"strategy": "randomized"}},
    "instrument": _strategy("two_stage", "LATE", strategy="instrument", instruments=["offered"]),
    "discontinuity": _strategy("local_linear", "LATE", strategy="discontinuity", running="score", cutoff=0),
    "two_periods": {
        **_strategy("did", "ATT", strategy="difference_in_differences", baseline="before"),
        "outcomes": COST,
    },
    "front_door": _strategy("front_door", "ATE", strategy="front_door", mediators=["visited"]),
    "outside_sample": {"design": {"population": {"source": "outside.parquet", "variables": ["dx0", "region"]}}},
}


def further_columns(folder: Path, columns: dict, risk: np.ndarray, random: np.random.Generator) -> dict:
    """What the other strategies and outcomes need. Only their shapes are realistic. Also writes an outside sample."""
    rows, drug = risk.size, columns["drug"]
    pl.DataFrame({name: columns[name][: rows // 2] for name in ("dx0", "region")}).write_parquet(
        folder / "outside.parquet"
    )
    return {
        "arm": drug + drug * random.integers(2, size=rows, dtype=np.int8),
        "dose": np.round(risk / 20 + random.normal(size=rows), 2),
        "offered": np.where(random.random(rows) < 0.5, drug, random.integers(2, size=rows, dtype=np.int8)),
        "score": np.round((2 * drug - 1) * (0.001 + np.abs(random.normal(size=rows))), 4),
        "visited": (random.random(rows) < 0.3 + 0.4 * drug).view(np.int8),
        "days": np.ceil(random.exponential(500 * np.exp(-risk / 10))),
        "died": (random.logistic(size=rows) < risk / 5 - 1).view(np.int8),
        **{
            name: np.round(risk + 3 * random.normal(size=rows), 3)
            for name in ("before", *(one["column"] for one in CONTROLS))
        },
    }


def write_job(folder: Path, plain: dict, name: str) -> Path:
    changes = dict(JOBS[name])
    trial = {**plain["trial"], **{key: changes.pop(key) for key in ("treatment", "outcomes") if key in changes}}
    covariates = changes.pop("covariates", plain["covariates"])
    return write_protocol(folder / f"{name}.yaml", {**plain, "trial": trial, "covariates": covariates}, **changes)
