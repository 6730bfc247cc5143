"""The doubly robust estimate by dml-rs, with linear learners and two folds: COHORT."""

import sys

import dml_rs
import polars as pl
import polars.selectors as cs

table = pl.read_parquet(sys.argv[1])
columns = table.drop("id", "drug", "cost").to_dummies(cs.string(), drop_first=True).cast(pl.Float64).to_numpy(order="c")
model = dml_rs.IRM(dml_rs.Ols(), dml_rs.LogisticRegression(C=1e12), n_folds=2)
model.fit(columns, table["cost"].to_numpy(), table["drug"].cast(pl.Float64).to_numpy())
print(model.coef_[0], model.se_[0])
