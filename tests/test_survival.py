"""Times to an event: the estimators against their definitions, and what cannot be estimated."""

import re
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from scipy.optimize import brentq
from scipy.stats import norm

from prespec.workflow import histories_in
from reports.blocks import Figure, Paragraph, Table
from reports.findings import result_sections
from tests import jackknife
from tests.support import cohort

OUTCOME = {"column": "months", "type": "time_to_event", "event": "ending"}
COMPETING = {**OUTCOME, "competing": [2]}
RISK = {"name": "difference", "estimator": "kaplan_meier", "horizon": 8}
COX = {"name": "cox", "estimator": "cox"}
ANALYSES = [RISK, *({**RISK, "name": one, "measure": one} for one in ("ratio", "rmst_difference")), COX]
WAIVED = {"waive": {"max_smd": "a small sample"}}


def followed(size=120, seed=0, competing=False):
    """Whole months, so that events, competing events, censoring and the horizon all tie."""
    data, random = cohort(size, seed), np.random.default_rng(seed)
    rate = 0.1 * np.exp(0.03 * (data["age"].to_numpy() - 55) - 0.5 * data["drug"].to_numpy())
    times = np.stack([random.uniform(0, 30, size), random.exponential(1 / rate), random.exponential(20, size)])
    times = times[: 2 + competing]
    return data.with_columns(months=times.min(axis=0).round(), ending=times.argmin(axis=0))


def study(here, data, analyses=ANALYSES, outcome=OUTCOME, **changes):
    return here.run(data, trial__outcomes=[outcome], analyses=analyses, design__gates=WAIVED, **changes)


def incidence(time, ending, weight, horizon):
    """The risk, and the area above its curve."""
    free, risk, area = 1, 0, 0
    for month in range(horizon + 1):
        at_risk, now = weight[time >= month].sum(), time == month
        risk += free * weight[now & (ending == 1)].sum() / at_risk
        free *= 1 - weight[now & (ending > 0)].sum() / at_risk
        area += (1 - risk) * (month < horizon)
    return risk, area


def cox_score(time, ending, treated, weight, log_ratio, clock=1):
    at_risk = (time >= time[:, None]) * (weight * np.exp(log_ratio * treated))
    return np.sum(clock * weight * (ending == 1) * (treated - at_risk @ treated / at_risk.sum(axis=1)))


@pytest.mark.parametrize(("estimand", "competing"), [("ATE", False), ("ATT", True), ("ATO", True)])
def test_estimates_errors_bands_and_the_trend_test_follow_their_definitions(here, estimand, competing):
    data = followed(competing=competing)
    time, ending, a = (data[name].to_numpy() for name in ("months", "ending", "drug"))
    clock = []

    def estimator(frequency, e):
        weight = frequency * {"ATE": 1, "ATT": e, "ATO": e * (1 - e)}[estimand] / np.where(a, e, 1 - e)
        if not clock:
            clock.extend(incidence(time, 1 * (ending == 1), weight, int(month) - 1)[0] for month in time)
        control, treated = (incidence(time, ending, weight * (a == arm), 8) for arm in (0, 1))
        log_ratio = brentq(lambda value: cox_score(time, ending, a, weight, value), -3, 3, xtol=1e-14)
        trend = cox_score(time, ending, a, weight, log_ratio, np.array(clock))
        difference, area = np.subtract(treated, control)
        return difference, np.log(treated[0] / control[0]), area, log_ratio, trend, np.log(-np.log(1 - treated[0]))

    values, slopes = jackknife.influence(data, estimator)
    errors = np.linalg.norm(slopes, axis=1)
    results = study(here, data, outcome=COMPETING if competing else OUTCOME, trial__estimand=estimand)["results"]
    for result, value, se in zip(results.values(), values, errors, strict=False):
        value = np.exp(value) if result["measure"].endswith("ratio") else value
        assert (result["estimate"], result["se"]) == pytest.approx((value, se), rel=2e-5), result["measure"]
    assert results["cox"]["proportionality"]["p_value"] == pytest.approx(2 * norm.sf(abs(values[4]) / errors[4]), 1e-4)
    curves = results["cox"]["curves"]
    band = [curves["arms"][1][key][curves["times"].index(8)] for key in ("lower", "risk", "upper")]
    assert band == pytest.approx(1 - np.exp(-np.exp(values[5] + norm.ppf([0.025, 0.5, 0.975]) * errors[5])), 1e-4)
    assert ("cause-specific" in results["cox"].get("reading", "")) == competing
    assert ("not in survival" in results["rmst_difference"].get("reading", "")) == competing


def test_without_censoring_a_risk_is_a_binary_outcomes_and_a_restricted_mean_a_continuous_ones(here):
    """So matching, clusters and gaps are handled as for those."""
    data = followed(300).with_columns(ending=1, clinic=pl.col("person") % 30, months=pl.col("months") + 0.5)
    data = data.with_columns(pl.when(pl.col("person") % 9 > 0).then("months"))
    gaps = {"missing": "weight"}
    results = here.run(
        data,
        data__cluster="clinic",
        data__derive={"early": "months <= 8", "capped": "CASE WHEN months > 99 THEN 99 ELSE months END"},
        trial__estimand="ATT",
        trial__outcomes=[
            OUTCOME | gaps,
            {"column": "early", "type": "binary", **gaps},
            {"column": "capped", "type": "continuous", **gaps},
        ],
        design={"adjust": {"method": "nearest"}, "gates": WAIVED},
        analyses=[
            RISK,
            {**RISK, "name": "area", "measure": "rmst_difference", "horizon": 99},
            *({"name": name, "estimator": "difference", "outcome": name} for name in ("early", "capped")),
        ],
    )["results"]
    for ours, plain in (("difference", "early"), ("area", "capped")):
        for key in ("estimate", "se", "lower"):
            assert results[ours][key] == pytest.approx(results[plain][key])


def test_several_levels_share_one_cox_model(here):
    data = followed(300).with_columns(drug=pl.col("person") % 3)
    changes = {"trial__treatment": {"column": "drug", "levels": [0, 1, 2]}, "design__strategy": "randomized"}
    results = study(here, data, **changes)["results"]
    time, ending, arm = (data[name].to_numpy() for name in ("months", "ending", "drug"))
    ratios = np.array([1, *(one["estimate"] for one in results["cox"]["contrasts"].values())])
    at_risk = (time >= time[ending == 1, None]) * ratios[arm]
    expected = (at_risk / at_risk.sum(axis=1, keepdims=True)).sum(axis=0)
    assert np.bincount(arm, expected) == pytest.approx(np.bincount(arm, ending))
    risks = [incidence(time, ending, 1.0 * (arm == level), 8)[0] for level in range(3)]
    assert results["difference"]["contrasts"]["2"]["estimate"] == pytest.approx(risks[2] - risks[0])


@pytest.mark.parametrize(
    ("change", "errors"),
    [
        ({"months": pl.col("months").clip(0, 7)}, ["followed until the horizon of 8"] * 3 + [None]),
        ({"ending": 0}, ["No unit had the event by"] * 3 + ["does not exist"]),
        ({"ending": pl.col("ending") * pl.col("drug")}, [None, "does not exist", None, "does not exist"]),
        ({"months": pl.col("months") + 99 * pl.col("drug")}, [None, "does not exist", None, "0 or infinite"]),
        ({"months": 0}, ["followed until"] * 3 + [None]),
    ],
)
def test_what_the_follow_up_cannot_give_is_a_recorded_failure(here, change, errors):
    results = study(here, followed().with_columns(**change))["results"]
    for result, error in zip(results.values(), errors, strict=True):
        assert error in result["error"] if error else "se" in result
    for section in result_sections(histories_in(here.store)["trial"].current):
        assert all(block.draw() for block in section.blocks if isinstance(block, Figure))


def test_the_report_gives_curves_follow_up_and_the_answer(here):
    data = followed(400, competing=True)
    late = (pl.col("drug") == 1) & (pl.col("months") < 4) & (pl.col("ending") == 1)
    data = data.with_columns(months=pl.when(late).then(pl.col("months") + 9).otherwise("months"))
    study(here, data, outcome={**COMPETING, "label": "<relapse>", "unit": "months"})
    (section,) = result_sections(histories_in(here.store)["trial"].current)
    figure, at_risk, follow_up, trend = section.blocks
    assert [type(block) for block in section.blocks] == [Figure, Table, Table, Paragraph]
    assert len(ElementTree.fromstring(figure.draw()).findall("{*}polyline")) == 2
    treated = data.filter(drug=1)
    assert at_risk.rows[0][1:] == [(treated["months"] >= float(tick)).sum() for tick in at_risk.headings[1:]]
    assert [row[1] for row in follow_up.rows[:3]] == [(treated["ending"] == code).sum() for code in (1, 2, 0)]
    assert trend.alarm and "changes over time" in trend.text
    page = (here.folder / "trial.html").read_text()
    assert re.search(r"risk of &lt;relapse&gt; by 8 months was an estimated [\d.]+ percentage points lower", page)
    here.ask("verify", "trial", "--recompute")


def test_the_rehearsal_aims_at_the_true_effects(here):
    outcome = {**COMPETING, "assume": {"event_rate": 0.4, "effect": -0.1}}
    here.ask("register", here.write(followed(600), trial__outcomes=[outcome], analyses=ANALYSES, trial__estimand="ATT"))
    here.ask("design", "trial")
    rows = here.ask("rehearse", "trial", "--runs", 40)["rehearsal"]["rows"]
    assert [row["truth"] for row in rows[:6]] == pytest.approx([-0.1] * 3 + [0.75] * 3)
    assert not any(row["failed"] for row in rows)
    assert np.mean([row["coverage"] for row in rows]) > 0.9
    assert abs(np.mean([row["bias"] for row in rows[:3]])) < 0.015


def test_the_example_finds_the_effects_that_it_was_simulated_with(here):
    results = here.ask("demo", "survival")["results"]
    for name, truth in (("risk", -0.0618), ("risk_ratio", 0.685), ("years_without", 0.177)):
        assert results[name]["lower"] < truth < results[name]["upper"]
    assert results["risk"]["sensitivity"]["placebo"]["passed"]


@pytest.mark.parametrize("has_id", [True, False])
def test_other_times_and_events_leave_all_that_is_in_the_clear_the_same(here, has_id):
    def blind_view(data, store):
        changes = {"trial__outcomes": [{**COMPETING, "missing": "exclude"}], "analyses": ANALYSES}
        here.ask("register", here.write(data, data__id="person" if has_id else None, **changes), "--store", store)
        design = here.ask("design", "trial", "--store", store)["design"]
        rehearsal = here.ask("rehearse", "trial", "--runs", 10, "--store", store)["rehearsal"]
        here.ask("freeze", "trial", "--store", store)
        tables = {
            name.split("_")[0]: here.sql(
                f"SELECT {'octet_length(ciphertext)' if 'vault' in name else '*'} FROM {name}", store
            )
            for (name,) in here.sql("SELECT table_name FROM duckdb_tables()", store)
        }
        # Keys, signatures and the clock differ in any two stores.
        for name in ("ledger", "store"):
            tables[name] = re.sub(r"[\w+/=]{32,}|[0-9a-f]{16}|\d{4}-[\d:.T+-]+", "", repr(tables[name]))
        return design, rehearsal, tables

    data, random = followed(300, competing=True), np.random.default_rng(1)
    times = pl.Series(np.where(random.random(300) < 0.3, np.nan, random.exponential(1e6, 300)), nan_to_null=True)
    other = data.with_columns(months=times, ending=0)[random.permutation(300)]
    assert blind_view(other, "other.duckdb") == blind_view(data, "first.duckdb")


@pytest.mark.parametrize(
    ("codes", "keys"),
    [
        (["alive", "relapse", "died"], {"event_value": "relapse", "competing": ["died"]}),
        (["1", "2", "3"], {"event_value": 2, "competing": [3]}),
        (["0.0", "1.0", "2.0"], {}),
    ],
)
def test_endings_may_have_any_codes(here, codes, keys):
    data = followed(competing=True)
    recoded = data.with_columns(ending=pl.Series(codes).gather(data["ending"]))
    expected = study(here, data, [RISK], COMPETING)["results"]
    assert study(here, recoded, [RISK], COMPETING | keys)["results"] == expected


def test_na_is_a_gap_in_a_column_of_events_as_in_any_of_numbers(here):
    data = followed().with_columns(ending=pl.when(pl.col("person") > 5).then("ending").cast(pl.String).fill_null("NA"))
    arms = study(here, data, [COX], {**OUTCOME, "missing": "exclude"})["results"]["cox"]["arms"]
    assert sum(arm["missing"] for arm in arms) == 5


@pytest.mark.parametrize(
    ("change", "changes", "message"),
    [
        ({"months": pl.col("months") - 1}, {}, "negative"),
        ({"ending": pl.col("ending") + 1}, {}, "Set `event_value` and `competing`"),
        ({"ending": pl.when(pl.col("person") > 1).then("ending")}, {}, "`missing: exclude`"),
        ({"smoker": pl.col("ending")}, {}, "is a copy of `ending`"),
        ({}, {"covariates__ending": "numeric"}, "so it is sealed"),
        ({}, {"analyses": [{"name": "a", "estimator": "difference"}]}, "`kaplan_meier` or `cox`"),
        ({}, {"analyses": [{"name": "a", "estimator": "kaplan_meier"}]}, "horizon"),
        ({}, {"analyses": [{**COX, "measure": "ratio"}]}, "gives only `hazard_ratio`"),
    ],
)
def test_what_is_wrong_is_refused_before_the_unlock(here, change, changes, message):
    assert message in study(here, followed().with_columns(**change), **changes, expect=2).message
