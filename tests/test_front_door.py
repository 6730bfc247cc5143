"""The front door, against its formula and its stacked equations, and through the commands."""

import re
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from prespec.workflow import histories_in
from reports.blocks import Figure, Table
from reports.findings import design_sections, result_sections
from tests.oracle import solve

SCORE, EVENT = {"column": "score", "type": "continuous"}, {"column": "event", "type": "binary"}
ANALYSIS = {"name": "primary", "estimator": "front_door"}
DOOR = {"covariates": {}, "design": {"strategy": "front_door", "mediators": ["visited"]}, "analyses": [ANALYSIS]}


def mediated(size=600, seed=0):
    random = np.random.default_rng(seed)
    age, hidden = random.normal(0, 1, (2, size))
    drug = random.binomial(1, expit(hidden + 0.5 * age))
    visited, route = random.binomial(1, expit(1.5 * drug + 0.5 * age - 0.8)), random.binomial(2, 0.35 + 0.25 * drug)
    minutes = random.normal(drug + 0.3 * age, 1)
    index = visited + (route == 1) + 0.5 * minutes + 0.5 * age + hidden
    return pl.DataFrame(
        {"person": np.arange(size), "clinic": np.arange(size) % 60, "age": age, "drug": drug, "visited": visited}
        | {"route": 10 * route, "minutes": minutes, "score": random.normal(index, 1)}
        | {"event": random.binomial(1, expit(index - 1.5))}
    )


def plug_in(data, mediators, outcome, had=(0, 1)):
    arms = [data.filter(drug=arm) for arm in (0, 1)]
    means = data.group_by(*mediators, "drug").agg(pl.mean(outcome)).rows_by_key([*mediators, "drug"], unique=True)
    whole = sum(arms[other].height for other in had)
    return [
        sum(
            number / arm.height * means[(*cell, other)][0] * arms[other].height / whole
            for *cell, number in arm.group_by(mediators).len().rows()
            for other in had
        )
        for arm in arms
    ]


@pytest.mark.parametrize(("estimand", "had"), [("ATE", (0, 1)), ("ATT", (1,)), ("ATC", (0,))])
def test_several_discrete_mediators_give_the_plug_in_formula(here, estimand, had):
    data = mediated().with_columns(pl.col("visited").replace_strict({0: "no", 1: "yes"}))
    analyses = [ANALYSIS, {**ANALYSIS, "name": "ratio", "outcome": "event", "measure": "ratio"}]
    changes = {
        "design__mediators": ["visited", "route"],
        "trial__outcomes": [SCORE, EVENT],
        "trial__estimand": estimand,
    }
    results = here.run(data, **DOOR | {"analyses": analyses}, **changes)["results"]
    score, event = (plug_in(data, ["visited", "route"], outcome, had) for outcome in ("score", "event"))
    assert results["primary"]["estimate"] == pytest.approx(score[1] - score[0], rel=1e-9)
    assert results["ratio"]["estimate"] == pytest.approx(event[1] / event[0], rel=1e-9)
    assert "`route` has no declared kind and 3 values" in results["primary"]["notes"][0]


def stacked(data, outcome, weighted):
    """The effect and each unit's influence, with two mediators and a covariate."""
    a, y = data["drug"].to_numpy(), data[outcome].to_numpy().astype(float)
    seen, x = ~np.isnan(y), np.column_stack([np.ones(a.size), data["age"]])
    full, with_arm = np.column_stack([x, data["visited"], data["minutes"]]), np.column_stack([x, a])
    link = expit if outcome == "event" else np.positive

    def equations(parameters):
        treatment, gaps, *models, means = np.split(parameters, np.cumsum([2, 3, 4, 4, 2, 2]))
        e, chance = expit(x @ treatment), expit(with_arm @ gaps) if weighted else 1
        rows = [x.T * (a - e), with_arm.T * (seen - chance) if weighted else np.tile(gaps[:, None], a.size)]
        q, r = ([link(columns @ one) for one in pair] for columns, pair in ((full, models[:2]), (x, models[2:])))
        rows += [full.T * (a == arm) * seen / chance * (np.nan_to_num(y) - q[arm]) for arm in (0, 1)]
        rows += [x.T * a * (1 - e) / e * (q[0] - r[0]), x.T * (1 - a) * e / (1 - e) * (q[1] - r[1])]
        return np.vstack([*rows, np.where(a, r[1], q[0]) - means[0], np.where(a, q[1], r[0]) - means[1]])

    solution, influence = solve(equations, np.zeros(19))
    return solution[-1] - solution[-2], influence[-1] - influence[-2]


@pytest.mark.parametrize(
    ("outcome", "weighted", "clustered"), [(SCORE, 0, 0), (EVENT, 0, 1), (SCORE, 1, 0), (EVENT, 1, 0)]
)
def test_every_fitted_part_is_in_the_variance(here, outcome, weighted, clustered):
    name, data = outcome["column"], mediated()
    if weighted:
        data = data.with_columns(pl.when((pl.col("person") % 5 > 0) | (pl.col("age") > 0.5)).then(name).alias(name))
    result = here.run(
        data,
        **DOOR | {"covariates": {"age": "numeric"}},
        design__mediators={"visited": "categorical", "minutes": "numeric"},
        trial__outcomes=[outcome | ({"missing": "weight"} if weighted else {})],
        data__cluster="clinic" if clustered else None,
    )["results"]["primary"]
    effect, influence = stacked(data, name, weighted)
    if clustered:
        influence = np.bincount(data["clinic"], influence) * (60 / 59) ** 0.5
    assert (result["estimate"], result["se"]) == pytest.approx((effect, np.linalg.norm(influence)), rel=1e-5)


def test_saturated_terms_give_the_formula_within_each_level(here):
    data = mediated().with_columns(old=pl.col("age") > 0)
    analyses = [{**ANALYSIS, "terms": "visited * old"}]
    found = here.run(data, **DOOR | {"covariates": {"old": "categorical"}, "analyses": analyses})
    parts = [part.height * np.diff(plug_in(part, ["visited"], "score"))[0] for part in data.partition_by("old")]
    assert found.estimate == pytest.approx(sum(parts) / data.height)


def test_units_without_an_outcome_or_a_covariate_can_be_left_out(here):
    data = mediated().with_columns(
        pl.when(pl.col("person") % 7 > 0).then("score"), one=pl.when(pl.col("person") > 30).then(1)
    )
    changes = {"trial__outcomes": [SCORE | {"missing": "exclude"}], "design__missing": "exclude"}
    found = here.run(data, **DOOR | {"covariates": {"one": "numeric"}}, **changes)
    assert found.estimate == pytest.approx(np.diff(plug_in(data.drop_nulls(), ["visited"], "score"))[0])


def test_an_empty_cell_is_a_recorded_failure_and_the_att_does_without_it(here):
    data = mediated().with_columns(pl.col("visited") * pl.col("drug"))
    failed = here.run(data, **DOOR)["results"]["primary"]
    assert re.search("empty cell.*`control`.*`visited` at its 2nd value.*ATT", failed["error"])
    att = here.run(data, **DOOR, trial__estimand="ATT")
    assert att.estimate == pytest.approx(np.diff(plug_in(data, ["visited"], "score", (1,)))[0])


@pytest.mark.parametrize(
    ("visited", "says"),
    [
        (pl.lit(1), "Every unit has the same"),
        (pl.col("minutes") + 99 * pl.col("drug"), "in common"),
        (pl.col("minutes") * pl.col("drug"), "does not vary"),
    ],
)
def test_a_mediator_that_can_show_nothing_is_a_recorded_failure(here, visited, says):
    assert says in here.run(mediated().with_columns(visited=visited), **DOOR)["results"]["primary"]["error"]


def test_many_whole_numbers_need_their_kind(here):
    data = mediated().with_columns(visited=(10 * pl.col("minutes")).round())
    assert "`mediators: {visited: numeric}`" in here.run(data, **DOOR, expect=2).message
    declared = here.run(data, **DOOR, design__mediators={"visited": "numeric"})
    plainly_a_quantity = here.run(data.with_columns(pl.col("visited") / 7), **DOOR)
    assert declared.estimate == pytest.approx(plainly_a_quantity.estimate)


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"covariates": {"visited": "numeric"}}, "sealed"),
        ({"analyses": [{"name": "primary", "estimator": "difference"}]}, "Use `front_door`"),
        ({"analyses": [{**ANALYSIS, "terms": "log(visited)"}]}, "Declare it numeric"),
        ({"analyses": [{**ANALYSIS, "mediator_terms": "visited"}]}, "not a covariate"),
        ({"analyses": [{**ANALYSIS, "terms": "age"}], "covariates": {"age": "numeric"}}, "must name it"),
        ({"trial__estimand": "ATO"}, "does not give the ATO"),
        ({"design__mediators": "visited"}, "List the mediators"),
    ],
)
def test_check_refuses_what_does_not_fit(here, changes, says):
    assert says in here.ask("check", here.edit(**DOOR | changes), expect=2).message


def test_a_baseline_copy_of_a_mediator_is_refused(here):
    data = mediated().with_columns(stayed_away=1 - pl.col("visited"))
    assert "copy of the mediator" in here.run(data, **DOOR, data__keep=["stayed_away"], expect=2).message


def test_the_att_needs_no_counterpart_for_controls(here):
    data = mediated().with_columns(barred=(pl.col("drug") == 0) & (pl.col("age") > 1))
    found = here.run(data, **DOOR | {"covariates": {"barred": "categorical"}}, trial__estimand="ATT")
    assert found.estimate == pytest.approx(
        np.diff(plug_in(data.filter(~pl.col("barred")), ["visited"], "score", (1,)))[0]
    )


def test_the_arms_must_overlap_in_the_covariates(here):
    data = mediated().with_columns(keen=(pl.col("drug") == 1) & (pl.col("age") > 1))
    assert "`keen=1`" in here.run(data, **DOOR | {"covariates": {"keen": "categorical"}}, expect=3).message


def shown(here, store):
    version = histories_in(here.folder / store)["trial"].current
    blocks = [block for section in (*design_sections(version), *result_sections(version)) for block in section.blocks]
    return [block.draw() if isinstance(block, Figure) else block for block in blocks]


def test_nothing_before_the_unlock_depends_on_mediators_or_outcomes(here):
    data, views = mediated(300), []
    other = mediated(300, 1).select("minutes", "score", visited=pl.col("route").cast(pl.String) + " km")
    for index, each in enumerate([data, data.with_columns(other).sort("score")]):
        store = f"{index}.duckdb"
        name = here.write(each, **DOOR | {"covariates": {"age": "numeric"}}, design__mediators=["visited", "minutes"])
        here.ask("register", name, "--store", store)
        rehearsal = here.ask("rehearse", "trial", "--runs", 10, "--store", store)["rehearsal"]
        frozen = here.ask("freeze", "trial", "--store", store)
        views.append((rehearsal, frozen["design"], frozen["registration"], shown(here, store)))
    assert views[0] == views[1]
    assert views[0][2]["baseline_columns"] == ["age", "drug", "person"]


def test_the_rehearsal_recovers_its_own_truth(here):
    analyses = [ANALYSIS, {**ANALYSIS, "name": "risk", "outcome": "event"}]
    here.ask("register", here.write(mediated(), **DOOR | {"analyses": analyses}, trial__outcomes=[SCORE, EVENT]))
    for row in here.ask("rehearse", "trial", "--runs", 30)["rehearsal"]["rows"]:
        assert row["truth"] == pytest.approx(0.2 if row["analysis"] == "primary" else 0.08, rel=0.15)
        assert abs(row["bias"]) < 0.2 * row["truth"] and not row["failed"]


def test_the_example_runs_verifies_and_reports(here):
    primary = here.ask("demo", "front_door")["results"]["primary"]
    assert primary["lower"] < -1.35 < primary["upper"]
    store = next(here.folder.glob("*/prespec.duckdb"))
    assert here.ask("verify", "front_door", "--recompute", "--store", store)["verified"]
    version = histories_in(store)["front_door"].current
    blocks = [block for section in (*design_sections(version), *result_sections(version)) for block in section.blocks]
    assert len([ElementTree.fromstring(block.draw()) for block in blocks if isinstance(block, Figure)]) == 1
    counts = next(block for block in blocks if isinstance(block, Table) and block.headings[0] == "exercised")
    assert sum(cell for row in counts.rows for cell in row[1:]) == 5000
