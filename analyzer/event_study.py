"""The effect at each number of periods since treatment started, and the test of those before it."""

from contextlib import suppress
from typing import Any

import numpy as np
from pydantic import BaseModel

from analyzer.inference import ArmMeans, estimate_of, influence_values
from analyzer.sample import Sample
from designer.panel.pooling import Draws, Pool, judge_leads
from prespec_core.errors import Refusal
from prespec_core.sandwich import freedom_of


class EventEffect(BaseModel):
    """One that rests on a single unit or cluster has no interval."""

    estimate: float
    se: float | None = None
    lower: float | None = None
    upper: float | None = None
    p_value: float | None = None
    units: int  # of the estimand's population that are seen at this time


def event_study(pool: Pool, origin: int, sample: Sample) -> dict[str, Any]:
    """Fields of the Result. The pool's row `origin` is the first period of treatment."""
    frozen, rows = sample.frozen, np.flatnonzero(pool.focal.any(axis=1)).tolist()
    effects, slopes = pool.each(rows)
    influence = influence_values(ArmMeans(effects, [(sample.observation_weights, slopes)]), frozen)
    controls, treated = sample.arms & sample.observed
    by_time, draws = {}, []
    for row, effect, values in zip(rows, effects.tolist(), influence, strict=True):
        focal = pool.focal[row]
        seen = treated & focal if frozen.estimand.focal_arm else treated
        draws.append(Draws(frozen.clusters)(seen, controls))
        found = {"estimate": effect}
        if draws[-1] > 1:
            with suppress(Refusal):  # an outcome may well not have moved in some period
                found = dict(estimate_of(effect, values, sample, freedom=freedom_of(draws[-1])))
        by_time[str(row - origin)] = EventEffect(**found, units=int(focal.sum()))
    leads = [index for index, row in enumerate(rows) if row < origin][::-1]
    test = judge_leads(effects[leads], influence[leads], [draws[index] for index in leads], frozen.clusters)
    return {"event_time": by_time, "leads": test}
