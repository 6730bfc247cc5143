"""Difference in differences against its definition as stacked equations, differentiated numerically."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.special import expit

from tests.oracle import solve
from tests.panels.support import NEVER, YEARS, at, did, long, panel, replacing, score, wide, wide_table


def cell(change, focal, other, x, seen=None):
    """One doubly robust difference, the focal group's share of the units, and their influence values."""
    width, with_arm = x.shape[1], np.column_stack([x, focal])

    def equations(parameters):
        scores, slopes, losses, (own, theirs, share) = np.split(parameters, np.cumsum([width, width, width + 1]))
        residual, weight, rows = change - x @ slopes, 1, np.tile(losses[:, None], len(x))
        if seen is not None:
            weight, rows = seen / expit(with_arm @ losses), with_arm.T * (seen - expit(with_arm @ losses))
        models = [x.T * (focal | other) * (focal - expit(x @ scores)), x.T * other * residual]
        means = [focal * (residual - own), other * np.exp(x @ scores) * (residual - theirs), focal - share]
        return np.vstack([weight * np.vstack([*models, *means]), rows])

    solution, influence = solve(equations, np.zeros(3 * width + 4))
    return solution[-3] - solution[-2], solution[-1], influence[-3] - influence[-2], influence[-1]


def pooled(cells):
    effects, shares, by_effect, by_share = map(np.array, zip(*cells, strict=True))
    effect = shares @ effects / shares.sum()
    return effect, (shares @ by_effect + (effects - effect) @ by_share) / shares.sum()


def by_event_time(data, comparison, adjusted):
    y, units = data["score"].to_numpy().reshape(-1, YEARS.size), data.filter(year=2001)
    first, x = units["first"].to_numpy(), np.column_stack([np.ones(units.height), *[units["age"]] * adjusted])
    cells = {}
    for start in np.unique(first)[:-1]:
        for year in YEARS[(start - 1 != YEARS) & (first.max() > YEARS)]:
            other = first == NEVER if comparison == "never_treated" else first > max(year, start)
            change = y[:, year - 2001] - y[:, start - 2002]
            cells.setdefault(year - start, []).append(cell(change, first == start, other, x))
    return cells


def assert_agrees(found, effect, influence):
    assert (found["estimate"], found["se"]) == pytest.approx((effect, np.linalg.norm(influence)), rel=1e-4)
    assert found["estimate"] == pytest.approx(effect, abs=1e-8)


@pytest.mark.parametrize(
    ("comparison", "adjusted", "starts"),
    [
        ("never_treated", False, (2003, 2004, 2006, NEVER, NEVER)),
        ("never_treated", True, (2003, 2005, NEVER)),
        ("not_yet_treated", True, (2003, 2004, 2006, NEVER, NEVER)),
        ("not_yet_treated", False, (2002, 2004, 2006)),
    ],
)
def test_the_effect_the_event_study_and_the_leads(here, comparison, adjusted, starts):
    data = panel(starts=starts)
    changes = long(covariates={"age": "numeric"} if adjusted else {}, analyses=did(comparison=comparison))
    found, cells = here.run(data, **changes)["results"]["primary"], by_event_time(data, comparison, adjusted)
    assert_agrees(found, *pooled([one for time in cells if time >= 0 for one in cells[time]]))
    assert set(found["event_time"]) == set(map(str, cells))
    for time, own in cells.items():
        assert_agrees(found["event_time"][str(time)], *pooled(own))
    leads, influence = map(np.array, zip(*(pooled(cells[time]) for time in cells if time < 0), strict=True))
    statistic, units = leads @ np.linalg.solve(influence @ influence.T, leads), 150 // len(starts)
    ratio = statistic * (units - leads.size) / ((units - 1) * leads.size)
    assert found["leads"]["p_value"] == pytest.approx(stats.f.sf(ratio, leads.size, units - leads.size), rel=1e-3)


@pytest.mark.parametrize("estimand", ["ATT", "ATC", "ATE"])
@pytest.mark.parametrize("missing", [None, "weight"])
def test_two_periods_for_each_population(here, estimand, missing):
    data = wide_table()
    treated, x = data["drug"].to_numpy() == 1, np.column_stack([np.ones(150), data["age"]])
    change, seen = (data["score"] - data["y2005"]).to_numpy(), None
    if missing:
        seen = np.random.default_rng(1).random(150) < 0.8
        data = replacing(data, "score", pl.Series(~seen), None)
    changes = wide(trial__estimand=estimand, trial__outcomes=score(missing=missing))
    cells = {"ATT": cell(change, treated, ~treated, x, seen), "ATC": cell(-change, ~treated, treated, x, seen)}
    expected = pooled(cells.values() if estimand == "ATE" else [cells[estimand]])
    assert_agrees(here.run(data, **changes)["results"]["primary"], *expected)


def test_a_wide_table_and_a_long_one_give_the_same(here):
    data = panel(starts=(2006, NEVER))
    one = here.run(data, **long())
    other = here.run(wide_table(data), **wide(design__baseline=[f"y{year}" for year in YEARS[:-1]]))
    assert one["results"] == other["results"]
    assert one["design"]["panel"]["trends"][0]["gaps"] == other["design"]["panel"]["trends"][0]["gaps"]
    # With one cohort, the blind gaps are the leads.
    leads = [one["results"]["primary"]["event_time"][str(time)] for time in range(-5, -1)]
    trend = one["design"]["panel"]["trends"][0]
    assert trend["gaps"] == pytest.approx([lead["estimate"] for lead in leads])
    assert trend["errors"] == pytest.approx([lead["se"] for lead in leads])
    assert trend["test"] == pytest.approx(one["results"]["primary"]["leads"])


def test_clusters_sum_the_influence(here):
    data = panel()
    found = here.run(data, **long(data__cluster="site", covariates={}))["results"]["primary"]
    cells = by_event_time(data, "never_treated", False)
    effect, influence = pooled([one for time in cells if time >= 0 for one in cells[time]])
    assert_agrees(found, effect, np.bincount(np.arange(150) % 23, influence) * (23 / 22) ** 0.5)
    assert (found["upper"] - effect) / found["se"] == pytest.approx(stats.t.ppf(0.975, 22), rel=1e-6)


def test_a_time_that_one_unit_reaches_has_no_interval(here):
    data = panel(starts=(2002, *[2005, NEVER] * 75))
    times = here.run(data, **long(covariates={}))["results"]["primary"]["event_time"]
    assert times["4"]["units"] == 1 and times["4"].get("se") is None and times["1"]["se"] > 0


def test_units_that_lack_a_later_period_are_left_out_and_counted(here):
    data = panel()
    gappy = replacing(data, "score", at(1, 2005), None).filter(~at(4, 2006) & ~at(2, 2004))
    assert "unbalanced" in here.run(gappy, **long(), expect=2).message
    found = here.run(gappy, **long(trial__outcomes=score(missing="exclude")))["results"]["primary"]
    assert [arm["missing"] for arm in found["arms"]] == [1, 2]
    assert found["estimate"] == pytest.approx(
        here.run(data.filter(~pl.col("person").is_in([1, 2, 4])), **long()).estimate
    )


def test_each_outcome_has_its_own_baseline_and_coding(here):
    data = wide_table().with_columns(
        was=pl.when(pl.col("y2004") > 3).then(1).otherwise(2), now=pl.when(pl.col("score") > 6).then(1).otherwise(2)
    )
    changes = wide(
        covariates={},
        trial__outcomes=[*score(), {"column": "now", "type": "binary", "event_value": "1"}],
        design__baseline={"score": ["y2004", "y2005"], "now": "was"},
        analyses=did(outcome="now"),
    )
    control, treated = data.group_by("drug").agg((pl.col("was") - pl.col("now")).mean()).sort("drug")["was"]
    assert here.run(data, **changes).estimate == pytest.approx(treated - control)


def test_without_never_treated_units_the_plan_is_refused_before_the_unlock(here):
    data = panel(starts=(2003, 2005))
    assert "not_yet_treated" in here.run(data, **long(), expect=3).message
    assert here.ask("status", "trial")["state"] == "designed"
    design = here.run(data, **long(analyses=did(comparison="not_yet_treated")))["design"]
    assert design["control"] == 75 and design["population"].endswith("before 2005")


def test_staggered_starts_have_no_ate(here):
    assert "trial.estimand: ATT" in here.run(panel(), **long(trial__estimand="ATE"), expect=3).message


def test_a_cohort_without_counterparts_is_refused_blind(here):
    data = panel().with_columns(kind=pl.when(pl.col("person").is_in([2, 7])).then(2).otherwise(pl.col("person") % 2))
    changes = long(covariates={"age": "numeric", "kind": "categorical"})
    assert "first treated in 2004 have `kind=2` (2 units)" in here.run(data, **changes, expect=3).message
    changes["design__gates"] = {"waive": {"positivity": "A test"}}
    assert "dry run" in here.run(data, **changes, expect=3).message
    assert here.run(data, **changes | {"analyses": did(terms="age")}).estimate == here.run(data, **long()).estimate


def test_the_rehearsal_recovers_its_effect(here):
    here.ask("register", here.write(panel(300), **long(trial__outcomes=score(assume={"effect": 3}))))
    rows = here.ask("rehearse", "trial", "--runs", 100)["rehearsal"]["rows"]
    assert rows[0]["truth"] == pytest.approx(3)
    assert all(abs(row["bias"]) < 0.15 and not row["failed"] for row in rows) and rows[0]["coverage"] >= 0.88
