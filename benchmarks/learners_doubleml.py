"""DoubleML's interactive model with scikit-learn's histogram boosting, all at their defaults: ESTIMAND FILE...."""

import sys

import doubleml
import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

np.random.seed(0)
for path in sys.argv[2:]:
    frame = pd.get_dummies(pd.read_csv(path).drop(columns="id"), drop_first=True, dtype=float)
    model = doubleml.DoubleMLIRM(
        doubleml.DoubleMLData(frame, "y", "a"),
        HistGradientBoostingRegressor(),
        HistGradientBoostingClassifier(),
        score={"ATE": "ATE", "ATT": "ATTE"}[sys.argv[1]],
    ).fit()
    print(model.coef[0], model.se[0])
