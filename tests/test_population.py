"""An outside sample: the estimates against stacked equations, the gates, and its place in the record."""

import json
from typing import get_args
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from analyzer.estimators import AnyEstimator
from analyzer.estimators.aipw import Aipw
from analyzer.estimators.base import Context
from prespec.workflow import histories_in
from reports.blocks import Figure
from reports.findings import design_sections
from studies.protocol.model import Protocol
from tests.oracle import main_effects, solve
from tests.support import cohort, protocol

SCORE, EVENT = {"column": "score", "type": "continuous"}, {"column": "event", "type": "binary"}
EVERYONE = {"source": "outside.csv", "variables": ["age", "smoker", "site"]}
ESTIMATORS = ("difference", "standardization", "aipw")
ANALYSES = [{"name": name, "estimator": name} for name in ESTIMATORS]


def outside(size=400):
    return cohort(size, 1).select("smoker", "site", "income", age=pl.col("age") + 2)


def write(here, theirs=None, data=None, **changes):
    (outside() if theirs is None else theirs).write_csv(here.folder / "outside.csv")
    return here.write(data, **{"design__population": EVERYONE} | changes)


def run(here, theirs=None, data=None, expect=0, **changes):
    write(here, theirs)
    return here.run(data, expect=expect, **{"design__population": EVERYONE} | changes)


def stacked(data, theirs, outcome, estimator, shared):
    """The effect and the influence of both samples' units. `shared` are the columns that the outside sample has."""
    x, extra = np.vstack([main_effects(data), main_effects(theirs)]), (0, theirs.height)
    a, y, ours = (np.pad(one, extra) for one in (data["drug"], data[outcome].cast(float), np.ones(data.height)))
    z, link = x[:, shared], expit if outcome == "event" else np.positive

    def equations(parameters):
        treatment, member, *models, residuals, means = np.split(parameters, np.cumsum([5, len(shared), 5, 5, 2]))
        e, odds = expit(x @ treatment), np.exp(z @ member)
        weight, target = ours * odds / np.where(a, e, 1 - e), 1 - ours if len(shared) == 5 else ours * odds
        rows = [x.T * ours * (a - e), z.T * (1 - ours - odds / (1 + odds))]
        for arm, model, residual, mean in zip((1 - a, a), models, residuals, means, strict=True):
            predicted = link(x @ model)
            rows += [
                x.T * arm * (ours if estimator == "aipw" else weight) * (y - predicted),
                arm * weight * (y - predicted) * (estimator == "aipw") - ours * odds * residual,
                arm * weight * (y - mean) if estimator == "difference" else target * (predicted + residual - mean),
            ]
        return np.vstack(rows)

    solution, influence = solve(equations, np.zeros(19 + len(shared)))
    return solution[-1] - solution[-2], influence[-1] - influence[-2]


@pytest.mark.parametrize(
    ("outcome", "variables", "clustered"), [(SCORE, 3, False), (EVENT, 3, True), (SCORE, 2, True), (EVENT, 2, False)]
)
def test_estimates_and_errors_are_those_of_both_samples_stacked(here, outcome, variables, clustered):
    data = cohort().with_columns(pl.col("score") + pl.col("drug") * pl.col("age") / 5, clinic=pl.col("person") % 60)
    results = run(
        here,
        data=data,
        analyses=ANALYSES,
        trial__outcomes=[outcome],
        data__cluster="clinic" if clustered else None,
        design__population__variables=EVERYONE["variables"][:variables],
        design__adjust={"method": "weighting", "stabilize": clustered},
    )["results"]
    for name in ESTIMATORS:
        effect, influence = stacked(data, outside(), outcome["column"], name, range(5 if variables == 3 else 3))
        own, theirs = np.split(influence, [data.height])
        own = np.bincount(data["clinic"], own) * (60 / 59) ** 0.5 if clustered else own
        expected = effect, np.linalg.norm([*own, *theirs])
        assert (results[name]["estimate"], results[name]["se"]) == pytest.approx(expected, rel=1e-5), name


def by_site(data, theirs, level=1):
    means = data.group_by("site", "drug").agg(pl.mean("score")).rows_by_key(["site", "drug"], unique=True)
    return np.mean([means[site, level][0] - means[site, 0][0] for site in theirs["site"]])


BY_SITE = {"covariates": {"site": "categorical"}, "design__population__variables": ["site"]}


def test_levels_go_by_name_when_the_population_lacks_one(here):
    theirs = outside().filter(pl.col("site") != "north")
    found = run(here, theirs, **BY_SITE, analyses=ANALYSES)
    assert [one["estimate"] for one in found["results"].values()] == pytest.approx([by_site(cohort(), theirs)] * 3)
    assert [one["se"] for one in found["results"].values()] == pytest.approx([found["results"]["aipw"]["se"]] * 3, 1e-4)
    assert found["design"]["outside"]["weightless"] == cohort().filter(site="north").height


def test_several_levels_are_carried_over_too(here):
    data = cohort().with_columns(pl.col("drug") * (1 + pl.col("person") % 2))
    found = run(here, data=data, **BY_SITE, analyses=ANALYSES, trial__treatment={"column": "drug", "levels": [0, 1, 2]})
    for result in found["results"].values():
        assert result["contrasts"]["2"]["estimate"] == pytest.approx(by_site(data, outside(), 2))


def test_a_trial_is_transported_without_a_graph(here):
    data, analyses = cohort(), [{"name": "primary", "estimator": "standardization"}]
    found = run(here, **BY_SITE, analyses=analyses, design__strategy="randomized", trial__estimand="ITT")
    assert found.estimate == pytest.approx(by_site(data, outside()))


def test_a_level_that_the_study_lacks_fails_positivity_and_a_waiver_leaves_it_out(here):
    theirs = outside().with_columns(pl.col("site").replace("west", "West"))
    assert "`site=West`" in (message := run(here, theirs, **BY_SITE, expect=3).message) and "mean `west`?" in message
    waived = run(here, theirs, **BY_SITE, design__gates={"waive": {"positivity": "Not our region"}})
    rest = theirs.filter(pl.col("site") != "West")
    assert waived.estimate == pytest.approx(by_site(cohort(), rest))
    assert f"{rest.height} of the outside sample's 400" in waived["design"]["population"]


def test_a_range_that_the_study_lacks_fails_positivity_until_eligibility_excludes_it(here):
    young = cohort().filter(pl.col("age") < 62)
    assert "`age` above 61.9" in run(here, data=young, expect=3).message
    criteria = [{"where": "young"}, {"label": "Earning", "where": "income > 0"}]
    found = run(here, data=young, trial__eligibility=criteria, data__derive={"young": "age < 62"})["design"]["outside"]
    assert (found["ineligible"], found["unchecked"]) == (outside().filter(pl.col("age") >= 62).height, ["Earning"])


def test_a_combination_that_the_study_lacks_fails_positivity(here):
    data = cohort().filter((pl.col("site") != "west") | (pl.col("smoker") == 0))
    assert "smoker:site=west" in run(here, data=data, design__population__terms="age + smoker * site", expect=3).message


def test_a_level_that_is_common_outside_must_be_in_each_arm_of_a_trial(here):
    west = pl.col("site") == "west"
    data = pl.concat([cohort().filter(~west), cohort().filter(west, drug=1)[:3]])
    refused = run(here, data=data, **BY_SITE, design__strategy="randomized", expect=3)
    assert "`site=west`, in the arm `control`" in refused.message


def test_weights_that_miss_the_population_fail_their_gate(here):
    theirs = outside().with_columns(pl.col("age") + 2)
    refused = run(here, theirs, design__population__terms="site", expect=3)
    assert "`max_population_smd` fails" in refused.message and "`age`" in refused.message
    row = refused["design"]["outside"]["balance"]["age"]
    assert row["smd_before"] == pytest.approx((cohort()["age"].mean() - theirs["age"].mean()) / theirs["age"].std())


def test_gaps_are_refused_or_counted(here):
    theirs = outside().with_columns(pl.when(pl.int_range(400) >= 7).then("age"))
    assert "`age` (7 rows)" in run(here, theirs, expect=2).message
    assert run(here, theirs, design__population__missing="exclude")["design"]["outside"]["incomplete"] == 7
    ours = cohort().with_columns(pl.when(pl.col("person") > 5).then("age"))
    assert "design.missing: exclude" in run(here, data=ours, design__missing="indicator", expect=2).message
    assert run(here, data=ours, design__missing="exclude").estimate == pytest.approx(run(here, data=ours[5:]).estimate)


@pytest.mark.parametrize(
    ("theirs", "status", "says"),
    [
        (outside().drop("site"), 2, "has no column `site`"),
        (outside().with_columns(age=pl.lit("old")), 2, "In the outside sample: `age` is declared numeric"),
        (outside().with_columns(site=pl.lit("NA")), 2, "may mean a missing value"),
        (outside()[:1], 2, "Fewer than two"),
        (outside().with_columns(pl.col("site").str.to_uppercase()), 3, "Spell each level"),
        (outside().with_columns(pl.col("age") * 365), 3, "do not overlap in `age`"),
    ],
)
def test_a_bad_file_is_refused_by_name(here, theirs, status, says):
    assert says in run(here, theirs, expect=status).message


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"trial__estimand": "ATT"}, "the ATE or the ITT"),
        ({"design__adjust": {"method": "stratification"}}, "only `weighting` or `none`"),
        ({"design__adjust": {"method": "weighting", "truncate": [0, 0.9]}}, "no `truncate`"),
        ({"design__trim": {"rule": "crump"}}, "no trimming"),
        ({"trial__treatment": {"column": "drug", "type": "continuous"}}, "no dose"),
        ({"trial__outcomes": [SCORE | {"missing": "exclude"}]}, "`missing: weight`"),
        ({"design__population__variables": ["income"]}, "`income` is not a covariate"),
        ({"design__population__terms": "income"}, "not among the population's"),
        ({"analyses": [ANALYSES[0] | {"estimator": "regression"}]}, "does not take an outside sample"),
        ({"analyses": [ANALYSES[0] | {"variance": "bootstrap"}]}, "With this `variance`"),
        ({"analyses": [ANALYSES[0] | {"subgroups": ["site"]}]}, "With this `subgroups`"),
        ({"analyses": [ANALYSES[0] | {"sensitivity": ["placebo"]}]}, "With this `sensitivity`"),
        ({"design__population": None, "design__gates": {"max_population_smd": 0.2}}, "needs `design.population`"),
    ],
)
def test_check_refuses_what_would_not_honour_the_population(here, changes, says):
    assert says in here.ask("check", here.edit(**{"design__population": EVERYONE} | changes), expect=2).message


def test_support_is_declared_and_never_inherited():
    class Heir(Aipw):
        pass

    study = Protocol.model_validate(protocol(design__population=EVERYONE))
    context = Context(study.design, study.outcome(None), "drug", "binary", study.trial.estimand, study.covariates)
    fitting = [kind for kind in (*get_args(AnyEstimator), Heir) if not kind.model_construct().misfit(context)]
    assert {kind.__name__.lower() for kind in fitting} == set(ESTIMATORS)


def test_a_selected_graph_needs_its_outside_sample(here):
    dag = "dag { in [selected]; {age smoker site} -> {drug score in}; drug -> score }"
    assert "`design.population`" in here.ask("check", here.edit(dag=dag), expect=3).message
    assert run(here, dag=dag).estimate == run(here).estimate


def test_the_design_is_blind_and_ignores_both_files_order(here):
    views = []
    for index, (data, theirs) in enumerate(
        [
            (cohort(), outside()),
            (cohort().with_columns(score=cohort(600, 5)["score"]).sort("score"), outside().reverse()),
        ]
    ):
        store = f"{index}.duckdb"
        here.ask("register", write(here, theirs, data), "--store", store)
        rehearsal = here.ask("rehearse", "trial", "--runs", 10, "--store", store)["rehearsal"]
        version = histories_in(here.folder / store)["trial"].current
        (section,) = design_sections(version)
        blocks = [block.draw() if isinstance(block, Figure) else block for block in section.blocks]
        views.append((rehearsal, version.designed.event, version.registration.event.outside, blocks))
    assert views[0] == views[1]
    assert views[0][2].columns == ["age", "site", "smoker"]


def test_the_sample_is_part_of_the_record(here):
    run(here)
    here.ask("freeze", "trial", "-o", "receipt.json")
    digest = json.loads((here.folder / "receipt.json").read_text())["seal"]["outside_digest"]
    (here.folder / "outside.csv").unlink()
    assert here.ask("verify", "trial", "--recompute", "--receipt", "receipt.json")["verified"]
    here.ask("run", "trial.yaml")
    here.sql(f"DELETE FROM outside_{digest[:16]} WHERE rowid = 0")
    here.ask("verify", "trial", expect=4)


def test_a_changed_sample_is_an_edit_and_then_an_amendment(here):
    here.ask("register", write(here))
    assert here.ask("design", write(here, outside().reverse().drop("income")))["version"] == 1
    edited = here.ask("run", write(here, outside(300)))
    assert (edited["version"], edited["design"]["outside"]["used"]) == (2, 300)
    assert "outside sample" in here.ask("run", write(here, outside(350)), expect=3).message
    here.ask("amend", "trial.yaml", "--reason", "A larger survey")
    assert here.ask("run", "trial.yaml")["results"]["primary"]["prespecified"] is False
    assert here.ask("verify", "trial", "--recompute")["verified"]


def test_under_a_custodian_only_the_stored_sample_can_be_used(here):
    here.ask("register", write(here), "--key", "custodian.key")
    fewer = here.ask("design", write(here, design__population__variables=["age"]))
    assert list(fewer["design"]["outside"]["balance"]) == ["age"]
    assert "custodian" in here.ask("design", write(here, outside(300)), expect=3).message
    assert "custodian" in here.ask("design", write(here, design__population__source="other.csv"), expect=3).message


def test_the_example_runs_and_reports(here):
    primary = here.ask("demo", "selection")["results"]["primary"]
    assert primary["lower"] < 4.1 < primary["upper"] < 5.4
    (section,) = design_sections(histories_in(next(here.folder.glob("*/prespec.duckdb")))["selection"].current)
    (figure,) = (ElementTree.fromstring(block.draw()) for block in section.blocks if isinstance(block, Figure))
    assert "severity=severe" in list(figure.itertext())
