"""Each sensitivity analysis against its definition, and the combinations that are refused."""

import itertools
from typing import get_args

import numpy as np
import polars as pl
import pytest
from scipy.optimize import linprog
from scipy.stats import norm, rankdata

from analyzer.estimators.base import SensitivityName
from analyzer.sensitivity import METHODS, Sensitivity, placebo
from analyzer.sensitivity.e_value import e_value
from prespec.workflow import histories_in
from reports.blocks import Paragraph
from reports.findings import sensitivity_sections
from tests import jackknife, oracle
from tests.support import cohort
from tests.test_survival import COX, OUTCOME, RISK, WAIVED, followed

BOTH = [{"column": "score", "type": "continuous"}, {"column": "event", "type": "binary"}]


def asking(method, **analyses):
    return [
        {"estimator": "difference", **keys, "name": name, "sensitivity": [method]} for name, keys in analyses.items()
    ]


def noisy(size=600):
    return cohort(size).with_columns(pl.col("score") + np.random.default_rng(1).normal(0, 3, size).round(2))


def test_every_name_has_a_method_and_a_place_in_the_record():
    assert list(get_args(SensitivityName)) == list(METHODS) == list(Sensitivity.model_fields)


def test_an_e_value_is_the_confounding_whose_bias_factor_is_the_ratio():
    for ratio in (0.25, 1, 3.9):
        value = e_value(np.log(ratio))
        assert value * value / (2 * value - 1) == pytest.approx(max(ratio, 1 / ratio))


def test_e_values_convert_each_measure_to_a_risk_ratio(here):
    data = followed(600).with_columns(rare=pl.col("event") * (pl.col("person") % 5 == 0))
    results = here.run(
        data,
        trial__outcomes=[*BOTH, {"column": "rare", "type": "binary"}, OUTCOME],
        analyses=asking(
            "e_value",
            mean={},
            ratio={"outcome": "event", "measure": "ratio"},
            risk={"outcome": "event"},
            odds={"outcome": "event", "measure": "odds_ratio"},
            rare={"outcome": "rare", "measure": "odds_ratio"},
            hazard={**COX, "outcome": "months"},
        ),
    )["results"]
    found = {name: result["sensitivity"]["e_value"] for name, result in results.items()}
    e, a, y = oracle.propensity(data), data["drug"].to_numpy(), data["score"].to_numpy()
    spread = np.sqrt(np.mean([np.cov(y, aweights=weight, ddof=0) for weight in (a / e, (1 - a) / (1 - e))]))
    for name, convert in {
        "mean": lambda value: np.exp(0.91 * value / spread),
        "ratio": float,
        "odds": np.sqrt,
        "rare": float,
        "hazard": lambda value: (1 - 0.5 ** np.sqrt(value)) / (1 - 0.5 ** np.sqrt(1 / value)),
    }.items():
        estimate, lower, upper = (convert(results[name][key]) for key in ("estimate", "lower", "upper"))
        expected = e_value(np.log(estimate)), e_value(np.log(np.clip(1, lower, upper)))
        assert (found[name]["estimate"], found[name]["limit"]) == pytest.approx(expected), name
    assert (found["risk"]["estimate"], found["risk"]["limit"]) == (found["ratio"]["estimate"], found["ratio"]["limit"])
    assert found["rare"]["limit"] == 1 < found["hazard"]["limit"]


def worst_deviate(design, gamma):
    """Tries every unit of every set on either side of a hidden binary confounder."""
    excess = variance = 0
    for group in design.partition_by("set"):
        scores, a = group["q"].to_numpy(), group["treatment"].to_numpy()
        totals = scores if a.sum() == 1 else scores.sum() - scores  # if that unit were the lone one
        odds = gamma ** np.array(list(itertools.product((0, 1), repeat=a.size)))
        chances = odds / odds.sum(axis=1, keepdims=True)
        mean, second = max(zip((chances @ totals).round(9), chances @ totals**2, strict=True))
        excess, variance = excess + scores @ a - mean, variance + second - mean**2
    return excess / np.sqrt(variance)


@pytest.mark.parametrize(
    "adjust", [{"method": "nearest"}, {"method": "optimal", "ratio": 2}, {"method": "full", "exact": ["site"]}]
)
def test_rosenbaums_gamma_is_where_the_worst_case_is_just_significant(here, adjust):
    data = noisy(150).with_columns(event=pl.col("score") < 7, score=pl.col("score").round())
    data = data.with_columns(pl.when(pl.col("person") % 20 > 0).then(pl.col("score", "event")))
    results = here.run(
        data,
        trial__estimand="ATT",
        trial__outcomes=[{**one, "missing": "exclude"} for one in BOTH],
        design={"adjust": adjust, "gates": WAIVED},
        analyses=asking("rosenbaum", score={}, event={"outcome": "event"}),
    )["results"]
    here.ask("export", "trial", "-o", "design.csv")
    design = pl.read_csv("design.csv").join(data, left_on="id", right_on="person").drop_nulls(["set", "score"])
    design = design.filter(pl.col("treatment").n_unique().over("set") == 2)
    aligned = design.select(pl.col("score") - pl.col("score").mean().over("set")).to_series().to_numpy().round(9)
    # In pairs each absolute value comes twice, and signed ranks are half as far apart.
    ranks = np.sign(aligned) * (rankdata(abs(aligned)) + 0.5) if adjust["method"] == "nearest" else rankdata(aligned)
    for name, scores in (("score", ranks), ("event", -design["event"].cast(float))):
        found, scored = results[name]["sensitivity"]["rosenbaum"], design.with_columns(q=scores)
        assert found["gamma"] > 1
        assert worst_deviate(scored, found["gamma"]) == pytest.approx(norm.ppf(0.95), 1e-5)
        assert found["bounds"][4]["p_value"] == pytest.approx(norm.sf(worst_deviate(scored, 2.0)), 1e-5)


def test_a_confounder_of_the_robustness_values_strength_removes_the_effect(here):
    data = noisy()
    analyses = asking(
        "omitted_variable", plain={"estimator": "regression", "weighted": False}, weighted={"estimator": "regression"}
    )
    results = here.run(data, analyses=analyses)["results"]
    x, a, y, e = oracle.main_effects(data), data["drug"].to_numpy(), data["score"].to_numpy(), oracle.propensity(data)

    def left(values, *columns):
        matrix = np.column_stack(columns)
        rest = values - matrix @ np.linalg.lstsq(matrix, values)[0]
        return rest / np.linalg.norm(rest)

    def adjusted(root, treatment_share, outcome_share):
        """The coefficient beside a made-up confounder with these partial R squared."""
        xs, of_a, of_y = x * root[:, None], a * root, y * root
        ra, ry = left(of_a, xs), left(of_y, xs, of_a)
        rest = outcome_share**0.5 * ry + (1 - outcome_share) ** 0.5 * left(np.cos(np.arange(600)), xs, of_a, of_y)
        z = treatment_share**0.5 * ra + (1 - treatment_share) ** 0.5 * rest
        return np.linalg.lstsq(np.column_stack([of_a, xs, z]), of_y)[0][0]

    for name, root in (("plain", np.ones(600)), ("weighted", np.where(a, e, 1 - e) ** -0.5)):
        found = results[name]["sensitivity"]["omitted_variable"]
        assert adjusted(root, *[found["robustness_value"]] * 2) == pytest.approx(0, abs=1e-6)
        assert adjusted(root, *[found["limit"]] * 2) == pytest.approx(1.959964 * results[name]["se"])
    assert found["benchmarks"] == [] and "no yardstick" in found["finding"]

    benchmarks = results["plain"]["sensitivity"]["omitted_variable"]["benchmarks"]
    assert benchmarks[0]["covariate"] == "age"
    for one in benchmarks:
        assert adjusted(np.ones(600), one["treatment_share"], one["outcome_share"]) == pytest.approx(one["estimate"])
    site = next(one for one in benchmarks if (one["covariate"], one["multiple"]) == ("site", 2))
    on_a, on_y = 1 - (left(a, x[:, :3]) @ left(a, x)) ** 2, 1 - (left(y, x[:, :3], a) @ left(y, x, a)) ** 2
    tie = 2 * on_a**2 / ((1 - 2 * on_a) * (1 - on_a))
    assert site["treatment_share"] == pytest.approx(2 * on_a / (1 - on_a))
    assert site["outcome_share"] == pytest.approx((2**0.5 + tie**0.5) ** 2 / (1 - tie) * on_y / (1 - on_y))


def test_a_doses_robustness_needs_no_covariate_that_varies(here):
    data = noisy().with_columns(drug=pl.col("age") / 10, smoker=1)
    found = here.run(
        data,
        trial__treatment={"column": "drug", "type": "continuous"},
        covariates={"smoker": "numeric"},
        design__adjust={"method": "none"},
        analyses=asking("omitted_variable", primary={"estimator": "regression"}),
    )["results"]["primary"]["sensitivity"]["omitted_variable"]
    value, explained = found["robustness_value"], np.corrcoef(data["drug"], data["score"])[0, 1] ** 2
    assert value**2 / (1 - value) == pytest.approx(explained / (1 - explained))


def greatest_mean(values, least, most):
    """Over all weights between the two, as a linear programme in the normalised weights and their scale."""
    limits = np.block([[np.eye(values.size), -most[:, None]], [-np.eye(values.size), least[:, None]]])
    total = [[*np.ones(values.size), 0]]
    return -linprog([*-values, 0], limits, np.zeros(len(limits)), total, [1]).fun


@pytest.mark.parametrize("estimand", ["ATE", "ATT", "ATC"])
def test_marginal_bounds_are_the_extremes_with_their_own_sandwich(here, estimand):
    data = noisy(150)
    a, y = data["drug"].to_numpy() == 1, data["score"].to_numpy()
    changes = {
        "trial__estimand": estimand,
        "design": {"adjust": {"method": "weighting", "stabilize": True}, "gates": WAIVED},
    }
    result = here.run(data, analyses=asking("marginal", primary={}), **changes)["results"]["primary"]
    found = result["sensitivity"]["marginal"]

    def weights(e, factor):
        own, other = {"ATE": (1, 1), "ATT": (a, ~a), "ATC": (~a, a)}[estimand]
        return own + other * factor * np.where(a, (1 - e) / e, e / (1 - e))

    def lowest(strength, frequency, e):
        least, most = frequency * weights(e, 1 / strength), frequency * weights(e, strength)
        cuts = np.where(y >= y[:, None], most, least) * ~a, np.where(y <= y[:, None], most, least) * a
        control, treated = (cut @ y / cut.sum(axis=1) for cut in cuts)
        return treated.min() - control.max()

    e, (first, *_, last) = oracle.propensity(data), found["bounds"]
    least, most = weights(e, 1 / 5), weights(e, 5)
    assert last["highest"] == pytest.approx(
        greatest_mean(y[a], least[a], most[a]) + greatest_mean(-y[~a], least[~a], most[~a])
    )
    assert list(first.values())[2:] == pytest.approx([result[key] for key in ("estimate", "lower", "upper")])
    strengths = 5, found["estimate"], found["limit"]
    values, slopes = jackknife.influence(data, lambda *given: [lowest(one, *given) for one in strengths])
    lower = values - 1.959964 * np.linalg.norm(slopes, axis=1)
    assert [last["lowest"], last["lower"], 0, 0] == pytest.approx([values[0], lower[0], values[1], lower[2]], abs=1e-4)


def test_placebos_tell_a_design_that_removes_confounding_from_one_that_does_not(here, monkeypatch):
    monkeypatch.setattr(placebo, "MOST_RUNS", 40)
    data = cohort().with_columns(score=pl.col("score") + pl.col("age"))

    def placebos(data, threads=1, **changes):
        monkeypatch.setenv("PRESPEC_THREADS", str(threads))
        results = here.run(data, analyses=asking("placebo", primary={}), **changes)["results"]
        return results["primary"]["sensitivity"]["placebo"]

    weighted = placebos(data)
    assert weighted["passed"] and weighted["runs"] == 40 and abs(weighted["estimate"]) < weighted["spread"] / 2
    assert placebos(data.reverse(), threads=3) == weighted != placebos(data, seed=1)
    crude = placebos(data, design={"adjust": {"method": "none"}, "gates": WAIVED})
    assert not crude["passed"] and crude["estimate"] > 2
    assert next(sensitivity_sections(histories_in(here.store)["trial"].current)).blocks[-1].alarm


def test_placebos_refit_a_matching_for_a_time_to_an_event(here, monkeypatch):
    monkeypatch.setattr(placebo, "MOST_RUNS", 20)
    answer = here.run(
        followed(400).with_columns(pl.when(pl.col("person") > 9).then("age")),
        trial__estimand="ATT",
        trial__outcomes=[OUTCOME],
        design={"missing": "exclude", "adjust": {"method": "nearest", "caliper": 0.2}, "gates": WAIVED},
        analyses=asking("placebo", primary=COX),
    )
    found = answer["results"]["primary"]["sensitivity"]["placebo"]
    assert found["failed"] == 0 and found["estimate"] == pytest.approx(1, abs=0.15)
    here.ask("verify", "trial", "--recompute")


def test_one_that_fails_leaves_the_estimate_and_the_others_standing(here):
    data = cohort().with_columns(event=pl.col("event") * pl.col("drug"))
    analyses = [{"name": "primary", "estimator": "difference", "sensitivity": ["e_value", "marginal"]}]
    result = here.run(data, trial__outcomes=BOTH[1:], analyses=analyses)["results"]["primary"]
    assert "no risk ratio" in result["sensitivity"]["e_value"]["error"] and "error" not in result
    assert "estimate" not in result["sensitivity"]["marginal"]  # no weights give the controls an event
    failed, done = sensitivity_sections(histories_in(here.store)["trial"].current)
    assert failed.blocks[0].alarm and done.blocks[-1] == Paragraph(result["sensitivity"]["marginal"]["finding"])
    assert "more than 100-fold" in done.blocks[-1].text
    here.ask("verify", "trial", "--recompute")


MATCHED = {"trial__estimand": "ATT", "design__adjust": {"method": "nearest"}}


@pytest.mark.parametrize(
    ("method", "keys", "changes", "message"),
    [
        ("e_value", {}, {"design__strategy": "randomized"}, "This analysis can take `placebo`."),
        ("e_value", {}, {"trial__treatment": {"column": "drug", "type": "continuous"}}, "a dose"),
        ("e_value", {**RISK, "measure": "rmst_difference"}, {"trial__outcomes": [OUTCOME]}, "`measure: ratio`"),
        ("e_value", COX, {"trial__outcomes": [{**OUTCOME, "competing": [2]}]}, "a `kaplan_meier` analysis"),
        ("rosenbaum", {}, {}, "Match by `nearest`, `optimal` or `full`"),
        ("rosenbaum", {}, {"design__adjust": {"method": "exact"}}, "`method: exact`"),
        ("rosenbaum", {}, {"design__adjust": {"method": "nearest", "replace": True}}, "`replace: false`"),
        ("rosenbaum", {}, {**MATCHED, "data__cluster": "clinic"}, "`data.cluster`"),
        ("rosenbaum", {}, {**MATCHED, "trial__outcomes": [{**BOTH[0], "missing": "weight"}]}, "`missing: exclude`"),
        ("rosenbaum", COX, {**MATCHED, "trial__outcomes": [OUTCOME]}, "does not take `cox`. Remove it."),
        ("omitted_variable", {"estimator": "aipw"}, {}, "Move it to a `regression` analysis"),
        ("marginal", {}, MATCHED, "`method: weighting`"),
        ("marginal", {}, {"trial__estimand": "ATO"}, "the ATO"),
        ("marginal", {}, {"design__adjust": {"method": "weighting", "truncate": [0.1, 0.9]}}, "Remove `truncate`"),
        ("placebo", {}, {"trial__treatment": {"column": "drug", "levels": [0, 1, 2]}}, "several levels"),
    ],
)
def test_check_refuses_a_senseless_combination_with_the_fix(here, method, keys, changes, message):
    protocol = here.edit(analyses=asking(method, primary=keys), **changes)
    assert message in " ".join(here.ask("check", protocol, expect=2).message.split())
