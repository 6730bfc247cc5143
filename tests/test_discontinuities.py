"""`strategy: discontinuity`, against its definitions written the long way round, and against rdrobust's figures."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from designer.cutoff.bandwidth import optimal_bandwidths, pilot_bandwidth
from designer.cutoff.density import measure_density
from designer.cutoff.sides import Window, split
from tests.local_support import assert_blind, assert_rehearses, said, sections, strict_json
from tests.support import cohort

LINES = {"name": "primary", "estimator": "local_linear"}


def pupils(size=800, seed=0, strays=0.0, decimals=1):
    """Marks of 50 and over bring the drug, which raises `score` by 2. A share of the units ignores the cutoff."""
    data, random = cohort(size, seed), np.random.default_rng([seed, 1])
    mark, hidden = random.normal(52, 15, size).round(decimals), random.random(size)
    drug = ((hidden > 1 - strays / 2) | ((mark >= 50) & (hidden > strays / 2))).astype(int)
    score = 2 * drug + np.sin(mark / 10) + 0.1 * data["age"].to_numpy() + 2 * hidden + random.normal(size=size)
    return data.with_columns(mark=mark, drug=drug, score=score, school=random.integers(0, 25, size))


def study(**changes):
    design = {"strategy": "discontinuity", "running": "mark", "cutoff": 50}
    return {"design": design, "trial__estimand": "LATE", "covariates": None, "analyses": [LINES], **changes}


def sides_of(offset):
    return split(offset, offset >= 0, np.ones(offset.size, bool), None)


def smoother(x, order, bandwidth):
    powers, kernel = np.vander(x, order + 1, increasing=True), np.maximum(1 - np.abs(x) / bandwidth, 0)
    return np.linalg.solve((powers.T * kernel) @ powers, powers.T * kernel)


def neighbour_error(x, y, unit):
    distance = np.abs(x - x[unit]).round(6)
    distance[unit] = np.inf
    near = distance <= np.sort(distance)[2]
    return (y[unit] - y[near].mean()) * np.sqrt(near.sum() / (near.sum() + 1))


def jump(x, y, h, b, clusters=None):
    """The plain jump, the corrected one, and the latter's standard error."""
    weights, errors = np.zeros((2, x.size)), np.zeros(x.size)
    for sign, side in ((-1, x < 0), (1, x >= 0)):
        own, values = x[side], y[side]
        line = smoother(own, 1, h)[0]
        weights[:, side] = sign * np.array([line, line - (line @ own**2) * smoother(own, 2, b)[2]])
        if clusters is None:
            errors[side] = [neighbour_error(own, values, unit) for unit in range(own.size)]
        for cluster in () if clusters is None else set(clusters):
            rest, left_out = side & (clusters != cluster), side & (clusters == cluster)
            errors[left_out] = y[left_out] - np.polyval((smoother(x[rest], 2, b) @ y[rest])[::-1], x[left_out])
    parts = weights[1] * errors
    if clusters is not None:
        parts = np.bincount(clusters, parts) * np.sqrt(25 / 24)
    return *(weights @ y), np.linalg.norm(parts)


@pytest.mark.parametrize(("strays", "decimals", "clustered"), [(0, 1, False), (0.3, 0, False), (0, 3, True)])
def test_the_estimate_and_its_interval_follow_their_definitions(here, strays, decimals, clustered):
    data = pupils(strays=strays, decimals=decimals)
    gaps = data.with_columns(score=pl.when(pl.col("person") > 30).then("score"))
    outcomes = [{"column": "score", "type": "continuous", "missing": "exclude"}]
    changes = study(trial__outcomes=outcomes, data__cluster="school" if clustered else None)
    result = here.run(gaps, **changes)["results"]["primary"]
    mark, y, d, school = (data[name].to_numpy()[30:] for name in ("mark", "score", "drug", "school"))
    window = result["bandwidth"], result["at_cutoff"]["bias_bandwidth"], school if clustered else None
    uptake = jump(mark - 50, d, *window)[0]
    effect = jump(mark - 50, y, *window)[0] / uptake
    _, shift, se = jump(mark - 50, (y - effect * d) / uptake, *window)
    reach = stats.t.ppf(0.975, 24) if clustered else stats.norm.ppf(0.975)
    assert (result["estimate"], result["se"]) == pytest.approx((effect, se))
    assert result["lower"] == pytest.approx(effect + shift - reach * se)
    assert ("anderson_rubin" in result) == bool(strays)
    for end in ("lower", "upper") if strays else ():
        _, corrected, se = jump(mark - 50, y - result["anderson_rubin"][end] * d, *window)
        assert abs(corrected / se) == pytest.approx(reach)


@pytest.mark.parametrize(("decimals", "expected"), [(6, (14.8738, 25.2891)), (0, (17.2796, 29.5921))])
def test_the_bandwidths_are_those_of_rdrobust(decimals, expected):
    """The figures are from rdrobust 2.1.1 with its defaults, on data that need no random numbers."""
    steps = np.arange(1, 1501)
    offset = (30 * np.tan(2.4 * (steps * 0.6180339887 % 1) - 1.1)).round(decimals)
    values = np.sin(offset / 20) + (offset >= 0) + np.sin(steps**2.0)
    assert optimal_bandwidths(sides_of(offset), values) == pytest.approx(expected, rel=1e-3)


def test_the_treated_may_lie_below_and_covariates_share_their_slopes(here):
    data = pupils().with_columns(drug=1 - pl.col("drug"))
    analyses = [{**LINES, "bandwidth": 12}, {**LINES, "name": "plain", "bandwidth": 12, "adjusted": False}]
    answer = here.run(data, **study(covariates={"age": "numeric", "mark": "numeric"}, analyses=analyses))
    x, y, d = data["mark"].to_numpy() - 50, data["score"].to_numpy(), data["drug"].to_numpy()
    root = np.sqrt(np.maximum(1 - np.abs(x) / 12, 0))
    slopes = np.linalg.lstsq((np.array([d, 1 - d, d * x, x, data["age"]]) * root).T, y * root)[0]
    adjusted, plain = answer["results"].values()
    assert (adjusted["estimate"], plain["estimate"]) == pytest.approx((slopes[0] - slopes[1], -jump(x, y, 12, 12)[0]))
    assert adjusted["se"] < plain["se"] and not answer["design"]["cutoff"]["treated_above"]


@pytest.mark.parametrize("decimals", [6, 0])
def test_the_density_test_keeps_its_level_and_sees_sorting(decimals):
    random = np.random.default_rng(0)

    def rejections(moved):
        offset = random.normal(3, 15, 2000).round(decimals)
        sides = sides_of(np.where((np.abs(offset + 2) < 2) & (random.random(2000) < moved), -offset, offset))
        return measure_density(Window(sides, *[pilot_bandwidth(sides)] * 2), None).p_value < 0.05

    assert 0.02 < np.mean([rejections(0) for _ in range(300)]) < 0.08
    assert np.mean([rejections(0.5) for _ in range(30)]) > 0.8


def test_the_gates_are_off_unless_given_and_name_the_fault(here):
    data = pupils(2000).filter(~pl.col("mark").is_between(47, 49.95) | (pl.col("person") % 5 == 0))
    data, covariates = (
        data.with_columns(age=pl.col("age") + 25 * pl.col("drug")),
        {"age": "numeric", "site": "categorical"},
    )
    assert here.run(data, **study(covariates=covariates))["design"]["gates"] == {}
    assert sections(here)["The cutoff"].count("ALARM") == 2
    gates = {"min_density_p": 0.05, "min_continuity_p": 0.05}
    message = here.run(data, **study(covariates=covariates, design__gates=gates), expect=3).message
    assert "min_density_p" in message and "`age`" in message


def test_a_wrong_cutoff_fails_the_first_stage_and_once_waived_the_answer_uses_the_set(here):
    data = pupils(strays=0.3)
    assert "min_f" in here.run(data, **study(design__cutoff=65), expect=3).message
    answer = here.run(data, **study(design__cutoff=65, design__gates={"waive": {"min_f": "We read the set"}}))
    assert strict_json(answer.out)["results"]["primary"]["weak"]
    assert "Anderson-Rubin set" in said(here) and "confidence interval" not in said(here)


def test_units_at_the_cutoff_may_count_as_below(here):
    data = pupils(decimals=0).with_columns(drug=(pl.col("mark") > 50).cast(int))
    assert "at_cutoff: below" in here.run(data, **study(), expect=3).message
    assert here.run(data, **study(design__at_cutoff="below"))["design"]["cutoff"]["sharp"]


@pytest.mark.parametrize(
    ("changes", "status", "words"),
    [
        (study(design__cutoff=500), 3, "0 values above"),
        (study(analyses=[{**LINES, "bandwidth": 0.1}]), 3, "too few units"),
        (study(dag="dag { mark -> score; drug -> score }"), 3, "no cause of `drug`"),
        (
            study(trial__outcomes=[{"column": "score", "type": "continuous", "missing": "weight"}]),
            2,
            "`missing: weight`",
        ),
        (study(data__derive={"side": "mark >= 50"}, data__cluster="side"), 3, "within one cluster"),
    ],
)
def test_what_cannot_work_is_refused_before_the_unlock(here, changes, status, words):
    assert words in " ".join(here.run(pupils(), **changes, expect=status).message.split())


def test_the_design_is_blind(here):
    assert_blind(here, pupils(300, strays=0.2, decimals=0), 1, **study(data__id=None, covariates={"smoker": "numeric"}))


def test_the_whole_study_rehearses_recomputes_and_exports(here):
    here.ask("register", here.write(pupils(1500, strays=0.2), **study(covariates={"site": "categorical"})))
    here.ask("design", "trial")
    assert_rehearses(here, 1)
    here.ask("run", "trial.yaml")
    assert here.ask("verify", "trial", "--recompute")["verified"]
    here.ask("export", "trial", "-o", "design.csv")
    here.ask("bundle", "trial")
    shown = sections(here)
    assert "fuzzy" in shown["The cutoff"] and shown["The jump at the cutoff"].count("<svg") == 2
    assert "At the cutoff of 50 in mark, among those whose treatment it decides" in said(here)


def test_the_example_finds_its_true_effect(here):
    result = here.ask("demo", "discontinuity")["results"]["primary"]
    assert 0 < result["lower"] < 4 < result["upper"]
