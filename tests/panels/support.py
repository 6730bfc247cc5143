"""A simulated panel, long and wide, and the changes that make the plain protocol one for it."""

import numpy as np
import polars as pl

YEARS = np.arange(2001, 2007)
NEVER = 9999
STRATEGY = "difference_in_differences"


def panel(size=150, starts=(2003, 2004, 2006, NEVER, NEVER), seed=0):
    """The drug raises `score` by 2 and more. `first` is a unit's first year on it, and trends follow `age`."""
    random = np.random.default_rng(seed)
    first = np.resize(starts, size)
    age = (random.normal(size=size) + 0.4 * (first < NEVER)).round(3)
    on = first[:, None] <= YEARS
    score = (5 * (first < NEVER) + random.normal(size=size))[:, None] + 0.5 * np.outer(age, YEARS - 2001)
    score += on * (2 + 0.5 * age[:, None] + 0.2 * (YEARS - first[:, None])) + random.normal(size=on.shape)
    steady = {"person": np.arange(1, size + 1), "first": first, "age": age, "site": np.arange(size) % 23}
    varying = {"year": np.tile(YEARS, size), "drug": 1 * on.ravel(), "score": score.ravel().round(6)}
    return pl.DataFrame({name: values.repeat(YEARS.size) for name, values in steady.items()} | varying)


def wide_table(data=None):
    """Everyone who is treated starts in the last year, whose outcome is `score`."""
    data = panel(starts=(2006, NEVER)) if data is None else data
    table = data.drop("drug").pivot("year", values="score").with_columns(drug=(pl.col("first") < NEVER).cast(int))
    return table.rename({str(year): f"y{year}" for year in YEARS[:-1]} | {"2006": "score"})


def did(**settings):
    return [{"name": "primary", "estimator": "did", **settings}]


def _either(changes):
    plain = {"trial__estimand": "ATT", "covariates": {"age": "numeric"}, "analyses": did()}
    return {**plain, "design__strategy": STRATEGY, **changes}


def long(**changes):
    return _either({"data__period": "year", **changes})


def wide(**changes):
    return _either({"design__baseline": "y2005", **changes})


def score(**settings):
    return [{"column": "score", "type": "continuous", **settings}]


def where(*criteria):
    return [{"where": one} for one in criteria]


def replacing(data, column, chosen, value):
    return data.with_columns(pl.when(chosen).then(value).otherwise(column).alias(column))


def at(person, year):
    return (pl.col("person") == person) & (pl.col("year") == year)
