"""Every estimator of a mean with every design that it supports, and with one model wrong."""

from functools import partial

import numpy as np

from benchmarks.intervals.experiment import Experiment, World
from designer.cohort import Cohort
from prespec_core.arrays import expit
from prespec_core.columns import Categorical, Numeric

COVARIATES = {"x1": "numeric", "x2": "numeric", "x3": "numeric", "site": "categorical"}
WITH_WEIGHTS = ["difference", "regression", "standardization"]
WITH_SCORES = ["horvitz_thompson", "propensity_standardization", "aipw", "tmle", "g_estimation"]
ROBUST = ["aipw", "tmle", "g_estimation"]


def baseline(random, rows, shift=0.0):
    x1, x2, x3, site = *random.normal(size=(2, rows)), random.binomial(1, 0.4, rows), random.integers(3, size=rows)
    columns = {"x1": Numeric(x1), "x2": Numeric(x2), "x3": Numeric(x3), "site": Categorical(site, ("a", "b", "c"))}
    log_odds = -1.3 + 0.5 * x1 - 0.3 * x2 + 0.4 * x3 + 0.3 * (site == 2) + shift
    return columns, expit(log_odds), x1 + 0.5 * x2 + x3 + 0.5 * (site == 1)


def world(random, rows, clusters=0, lost=False):
    """Each estimator is given an outcome under which its own model is right."""
    cluster = random.integers(clusters or 1, size=rows)
    shared = random.normal(size=(3, clusters or 1))[:, cluster] * bool(clusters)
    columns, score, risk = baseline(random, rows, 0.5 * shared[0])
    treated, x1 = random.random(rows) < score, columns["x1"].values
    arms = {
        "varying": (risk, risk + 1 + 0.5 * x1),
        "constant": (risk, risk + 1),
        "by_score": (5 * score, 7 * score + 0.5),
        "event": (expit(0.6 * risk - 1.2), expit(0.6 * risk - 0.7)),
    }
    noise = random.normal(size=rows) + 0.5 * shared[1] + 0.3 * shared[2] * treated
    sealed = {name: np.where(treated, *means[::-1]) + noise for name, means in arms.items()}
    sealed["event"] = 1.0 * (random.random(rows) < np.where(treated, *arms["event"][::-1]))
    if lost:
        seen = random.random(rows) < expit(1.5 - 0.5 * x1 - 0.5 * treated)
        sealed = {name: np.where(seen, values, np.nan) for name, values in sealed.items()}

    def truth(analysis, frozen):
        low, high = (np.average(mean[frozen.rows], weights=frozen.population.values) for mean in arms[analysis.outcome])
        return high / low if analysis.measure == "ratio" else high - low

    cohort = Cohort(Cohort.of_two_arms(treated, columns).treatment, columns, cluster if clusters else None)
    return World(cohort, sealed, truth)


def analysis(estimator, name=None, **settings):
    outcome = {"regression": "constant", "g_estimation": "constant", "propensity_standardization": "by_score"}
    if estimator == "msm":
        settings["modifiers"] = ["x1"]
    return {"name": name or estimator, "estimator": estimator, "outcome": outcome.get(estimator, "varying"), **settings}


def experiment(name, estimand, design, analyses, runs=1000, missing=None, **conditions):
    outcomes = [{"column": one, "type": "continuous"} for one in ("varying", "constant", "by_score")]
    outcomes = [{**one, "missing": missing} for one in (*outcomes, {"column": "event", "type": "binary"})]
    protocol = {
        "trial": {"treatment": {"column": "a"}, "outcomes": outcomes, "estimand": estimand},
        "covariates": COVARIATES,
        "design": design,
        "analyses": analyses,
    }
    return Experiment(f"{name}, {estimand}", protocol, partial(world, **conditions), runs)


def designed(name, estimand, estimators, trim=None, clip=None, **adjust):
    design = {"adjust": adjust, **({"trim": {"rule": trim}} if trim else {})}
    if clip:
        design["propensity"] = {"clip": clip}
    ratio = analysis("difference", "risk ratio", outcome="event", measure="ratio")
    return experiment(name, estimand, design, [*map(analysis, estimators), ratio])


MATCHED = [*WITH_WEIGHTS, "msm"]
EVERY, BALANCED = MATCHED + WITH_SCORES, MATCHED + WITH_SCORES[1:]
RESAMPLED = analysis("difference", "bootstrap", variance="bootstrap", resamples=100)
EXPERIMENTS = [
    *(designed("weighting", estimand, EVERY, method="weighting") for estimand in ("ATE", "ATT", "ATC", "ATO")),
    designed("weighting, trimmed", "ATE", EVERY, trim="crump", method="weighting"),
    *(designed("entropy balancing", one, BALANCED, method="entropy_balancing") for one in ("ATE", "ATT")),
    designed("CBPS", "ATE", EVERY, method="cbps"),
    designed("stratification", "ATE", BALANCED, method="stratification"),
    designed("nearest", "ATT", MATCHED, method="nearest"),
    designed("nearest, caliper 0.2", "ATT", MATCHED, method="nearest", caliper=0.2),
    designed("nearest, 2:1, caliper 0.2", "ATT", MATCHED, method="nearest", caliper=0.2, ratio=2),
    *(designed("with replacement", one, MATCHED, method="nearest", replace=True) for one in ("ATT", "ATE")),
    designed("Mahalanobis", "ATT", MATCHED, method="nearest", distance="mahalanobis"),
    designed("optimal", "ATT", MATCHED, method="optimal"),
    designed("full", "ATE", MATCHED, method="full"),
    designed("coarsened exact", "ATT", MATCHED, method="coarsened_exact"),
    experiment("wrong score", "ATE", {"propensity": {"terms": "x2 + x3"}}, [*map(analysis, ROBUST)]),
    experiment("wrong outcome model", "ATE", {}, [analysis(one, terms="x2 + x3") for one in ROBUST]),
    experiment("25% lost", "ATE", {}, [*map(analysis, EVERY)], missing="weight", lost=True),
    *(
        experiment(f"{number} clusters", "ATE", {}, [*map(analysis, ["difference", "aipw"])], clusters=number)
        for number in (10, 30, 100)
    ),
    experiment("resampled weighting", "ATE", {}, [RESAMPLED], runs=300),
    experiment("resampled nearest", "ATT", {"adjust": {"method": "nearest", "caliper": 0.2}}, [RESAMPLED], runs=300),
    designed("5 strata", "ATE", ["difference"], method="stratification", strata=5),
    designed("truncated at 1% and 99%", "ATE", ["difference"], method="weighting", truncate=[0.01, 0.99]),
    designed("clipped at 0.1", "ATE", ["difference"], clip=0.1, method="weighting"),
]
