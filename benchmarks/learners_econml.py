"""EconML's meta-learners on scikit-learn's defaults: FILE. Prints each one's out-of-fold effects as JSON."""

import json
import sys

import numpy as np
import pandas as pd
from econml.dr import DRLearner
from econml.metalearners import SLearner, TLearner, XLearner
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold

frame = pd.read_csv(sys.argv[1])
x, a, y = frame.drop(columns=["id", "a", "y"]).to_numpy(), frame["a"].to_numpy(), frame["y"].to_numpy()
scores, found = LogisticRegression(max_iter=1000), {}
for name, kind in (("gradient_boosting", HistGradientBoostingRegressor), ("random_forest", RandomForestRegressor)):
    model = kind(random_state=0)
    learners = {
        "s_learner": SLearner(overall_model=model),
        "t_learner": TLearner(models=model),
        "x_learner": XLearner(models=model, propensity_model=scores),
        "dr_learner": DRLearner(model_propensity=scores, model_regression=model, model_final=model, random_state=0),
    }
    for estimator, learner in learners.items():
        effects = np.zeros(a.size)
        for known, others in StratifiedKFold(5, shuffle=True, random_state=0).split(x, a):
            learner.fit(y[known], a[known], X=x[known])
            effects[others] = learner.effect(x[others]).ravel()
        found[f"{estimator} {name}"] = effects.tolist()
print(json.dumps(found))
