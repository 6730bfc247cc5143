"""The peers' side of front_door_and_population.py. Prints the estimate."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd


def front_door(folder):
    from dowhy import CausalModel

    data = pd.read_csv(folder / "study.csv", usecols=["drug", "visited", "score"])
    graph = "digraph { hidden -> drug; hidden -> score; drug -> visited; visited -> score; }"
    model = CausalModel(data, "drug", "score", graph=graph)
    return model.estimate_effect(model.identify_effect(), method_name="frontdoor.two_stage_regression").value


def population(folder):
    from statsmodels.discrete.discrete_model import Logit

    study, outside = (pd.read_csv(folder / f"{name}.csv") for name in ("study", "outside"))
    stacked = pd.concat([study[outside.columns], outside], ignore_index=True)
    columns, size = pd.get_dummies(stacked).to_numpy(float), len(study)
    chance = Logit(study["drug"].to_numpy(), columns[:size]).fit(disp=0).predict()
    elsewhere = Logit(1.0 * (stacked.index >= size), columns).fit(disp=0).predict()[:size]
    treated = study["drug"].to_numpy() == 1
    weight = elsewhere / (1 - elsewhere) / np.where(treated, chance, 1 - chance)
    control, case = (np.average(study["score"][arm], weights=weight[arm]) for arm in (~treated, treated))
    return case - control


print({"front_door": front_door, "population": population}[sys.argv[1]](Path(sys.argv[2])))
