"""Where one part of the analyzer meets another: the dry run, resamples, subgroups, controls and imbalance."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import chi2

from tests.support import cohort

WAIVED = {"waive": {"max_smd": "a test", "positivity": "a test"}}
BINARY = [{"column": "event", "type": "binary"}]
PRIMARY = {"name": "primary", "estimator": "difference"}
RESAMPLED = {"variance": "bootstrap", "resamples": 50}


def with_gaps(data, column="score"):
    return data.with_columns(pl.when(pl.col("person") % 9 > 0).then(column))


def test_a_dry_bootstrap_has_outcomes_for_the_units_that_matching_dropped(here):
    outcome = {
        "column": "score",
        "type": "continuous",
        "missing": "weight",
        "missing_predictors": {"event": "categorical"},
    }
    design = {"adjust": {"method": "nearest"}, "gates": WAIVED}
    answer = here.run(
        with_gaps(cohort()),
        trial__outcomes=[outcome],
        trial__estimand="ATT",
        design=design,
        analyses=[PRIMARY | RESAMPLED],
    )
    assert answer.estimate == pytest.approx(2, abs=0.4)


def test_a_dry_bootstrap_gives_trimmed_units_an_event_or_none(here):
    trim = {"rule": "sturmer", "percent": 5, "refit": False}
    analysis = PRIMARY | RESAMPLED | {"estimator": "standardization"}
    answer = here.run(trial__outcomes=BINARY, design={"trim": trim, "gates": WAIVED}, analyses=[analysis])
    assert answer["results"]["primary"]["se"] > 0


def test_resamples_that_will_fail_too_often_are_refused_blind(here):
    data = cohort(200)
    rare = [*data.filter(drug=1)["person"][:2], *data.filter(drug=0)["person"][:9]]
    data = data.with_columns(site=pl.when(pl.col("person").is_in(rare)).then(pl.lit("east")).otherwise("site"))
    analysis = PRIMARY | RESAMPLED | {"estimator": "standardization", "resamples": 150}
    answer = here.run(data, design__gates=WAIVED, analyses=[analysis], expect=3)
    assert "of 150 resamples gave no estimate" in answer.message
    assert answer["state"] == "designed"


def test_simulated_events_that_agree_in_every_pair_do_not_refuse_a_plan(here):
    data = pl.concat([cohort().filter(drug=1)[:3], cohort().filter(drug=0)[:9]])
    design = {"adjust": {"method": "nearest"}, "gates": WAIVED}
    for seed in range(6):
        changes = {"study": f"s{seed}", "seed": seed, "covariates": {"age": "numeric"}, "design": design}
        here.ask("register", here.write(data, trial__outcomes=BINARY, trial__estimand="ATT", **changes))
        here.ask("design", f"s{seed}")
        assert here.ask("freeze", f"s{seed}")["state"] == "frozen"


def test_a_subgroups_model_is_tried_blind_for_a_binary_outcome_too(here):
    data = cohort().with_columns(site=pl.when(drug=1, smoker=1, site="west").then(pl.lit("north")).otherwise("site"))
    analysis = PRIMARY | {"estimator": "aipw", "subgroups": ["smoker"]}
    answer = here.run(data, trial__outcomes=BINARY, design__gates=WAIVED, analyses=[analysis], expect=3)
    assert "Where `smoker` is `1`: The outcome model cannot predict" in answer.message


def test_undefined_missing_terms_are_refused_blind(here):
    outcome = {"column": "score", "type": "continuous", "missing": "weight", "missing_terms": "drug + log(smoker)"}
    assert (
        "The `missing_terms` of `score`" in here.run(with_gaps(cohort()), trial__outcomes=[outcome], expect=3).message
    )


def test_check_holds_the_primary_analysis_to_each_control_that_it_runs_on(here):
    control = {"column": "income", "type": "continuous", "role": "negative_control", "missing": "exclude"}
    outcomes, analysis = (
        [{"column": "score", "type": "continuous"}, control],
        PRIMARY | {"estimator": "horvitz_thompson"},
    )
    answer = here.ask("check", here.write(trial__outcomes=outcomes, analyses=[analysis]), expect=2)
    assert "each unit without `income` as a 0" in answer.message


@pytest.mark.parametrize("measure", ["difference", "rmst_difference"])
def test_calibration_of_times_ignores_what_follows_the_horizon(here, measure):
    names, random = [f"t{number}" for number in range(6)], np.random.default_rng(1)
    data = cohort().with_columns(
        **{name: random.exponential(1 + 0.4 * cohort()["drug"].to_numpy()) for name in names},
        **{f"{name}_ended": 1 for name in names},
    )
    outcomes = [{"column": name, "type": "time_to_event", "event": f"{name}_ended"} for name in names]
    outcomes[1:] = [one | {"role": "negative_control"} for one in outcomes[1:]]
    analysis = PRIMARY | {"estimator": "kaplan_meier", "horizon": 1, "measure": measure}
    stretched = data.with_columns(pl.when(pl.col(name) > 1).then(pl.col(name) * 9).otherwise(name) for name in names)
    one, other = (here.run(each, trial__outcomes=outcomes, analyses=[analysis]) for each in (data, stretched))
    assert 0.1 < one["negative_controls"]["ease"] < 0.4
    assert one["negative_controls"]["ease"] == pytest.approx(other["negative_controls"]["ease"])
    assert abs(one["results"]["primary"]["calibrated"]["estimate"]) < abs(one.estimate)


def test_filled_in_values_are_a_subgroup_of_their_own(here):
    data = with_gaps(cohort(), "smoker")
    answer = here.run(data, design__missing="indicator", analyses=[PRIMARY | {"subgroups": ["smoker"]}])
    sizes = {level: sum(one["units"]) for level, one in answer["results"]["primary"]["subgroups"]["smoker"].items()}
    assert sizes == {"0": (data["smoker"] == 0).sum(), "1": data["smoker"].sum(), "(missing)": 66}


def test_a_level_that_does_not_vary_within_arms_has_no_interval_and_is_counted(here):
    data = cohort().with_columns(event=pl.when(site="west").then("drug").otherwise("event"))
    analysis = PRIMARY | {"estimator": "standardization", "subgroups": ["site"]}
    result = here.run(data, trial__outcomes=BINARY, analyses=[analysis])["results"]["primary"]
    assert "does not vary within any arm" in result["subgroups"]["site"]["west"]["error"]
    assert "leaves out 1 level" in result["notes"][0]


def test_small_strata_do_not_invent_an_interaction(here):
    design = {"adjust": {"method": "stratification"}, "gates": WAIVED}
    result = here.run(design=design, analyses=[PRIMARY | {"by_stratum": True}])["results"]["primary"]
    effects, errors, units = np.array(
        [[one["estimate"], one["se"], min(one["units"])] for one in result["subgroups"]["stratum"].values()]
    ).T
    precision = (units - 3) / units / errors**2
    statistic = precision @ (effects - np.average(effects, weights=precision)) ** 2
    assert result["interaction"]["stratum"]["additive"] == pytest.approx(chi2.sf(statistic, effects.size - 1))


def test_g_estimation_refuses_a_modifier_whose_level_is_all_treated(here):
    data = cohort().with_columns(drug=pl.when(smoker=1).then(1).otherwise("drug"))
    analysis = PRIMARY | {"estimator": "g_estimation", "modifiers": ["smoker"]}
    design = {"propensity": {"terms": "age"}, "gates": WAIVED}
    assert "has only one arm" in here.run(data, design=design, analyses=[analysis], expect=3).message


def test_structural_models_take_an_e_value_where_they_give_a_ratio_or_a_mean_difference(here):
    analyses = [
        {"name": name, "estimator": name, "modifiers": ["smoker"], "sensitivity": ["e_value"]}
        for name in ("msm", "g_estimation")
    ]
    msm, nested = (one["sensitivity"]["e_value"]["estimate"] for one in here.run(analyses=analyses)["results"].values())
    assert msm == pytest.approx(nested, rel=0.05)
    assert "gives no risk ratio" in here.run(trial__outcomes=BINARY, analyses=analyses, expect=2).message


@pytest.mark.parametrize(
    "adjust", [{"method": "stratification", "strata": 2}, {"method": "coarsened_exact", "cutpoints": {"age": [55]}}]
)
def test_the_reading_says_how_much_is_due_to_imbalance(here, adjust):
    data = cohort(4000).with_columns(score=pl.col("score") + pl.col("age"))
    analyses = [PRIMARY, {"name": "adjusted", "estimator": "standardization"}]
    design = {"adjust": adjust, "gates": WAIVED}
    plain, adjusted = here.run(data, trial__estimand="ATT", design=design, analyses=analyses)["results"].values()
    assert f"about {plain['estimate'] - adjusted['estimate']:#.2g} too high" in plain["reading"]
    assert not adjusted.get("reading")


@pytest.mark.parametrize("adjust", [{"method": "nearest", "caliper": 0.2}, {"method": "weighting"}])
def test_imbalance_by_chance_gets_no_reading(here, adjust):
    answer = here.run(trial__estimand="ATT", design={"adjust": adjust, "gates": WAIVED})
    assert not answer["results"]["primary"].get("reading")
