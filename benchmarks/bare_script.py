"""The peer of a whole study: the same estimate from polars and scikit-learn, with no blinding, store or report.

usage: python bare_script.py COHORT weighting|aipw
"""

import sys

import numpy as np
import polars as pl
import polars.selectors as cs
from sklearn.linear_model import LinearRegression, LogisticRegression

_, path, job = sys.argv
table = pl.read_parquet(path)
arm, outcome = table["drug"].to_numpy(), table["cost"].to_numpy()
columns = table.drop("id", "drug", "cost").to_dummies(cs.string(), drop_first=True).cast(pl.Float64).to_numpy()
chances = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-8).fit(columns, arm).predict_proba(columns).T

terms, balanced, variances = [], [], []
for code, chance in enumerate(chances):
    own = arm == code
    weights = own / chance
    balanced.append(weights @ columns / weights.sum())
    variances.append(columns[own].var(axis=0))
    expected = weights @ outcome / weights.sum()
    if job == "aipw":
        expected = LinearRegression().fit(columns[own], outcome[own]).predict(columns)
    terms.append(expected + weights * (outcome - expected))
effects = terms[1] - terms[0]
imbalance = np.abs(balanced[1] - balanced[0]) / np.sqrt(np.mean(variances, axis=0))
print(effects.mean(), effects.std() / effects.size**0.5, imbalance.max())
