"""Negative controls open first and on record, and their gate holds the real outcomes shut."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize
from scipy.stats import foldnorm, norm

from analyzer.calibration import SystematicError
from tests.support import cohort

NAMES = [f"c{number}" for number in range(6)]
REAL = {"column": "score", "type": "continuous"}
CONTROLS = [{"column": name, "type": "continuous", "role": "negative_control"} for name in NAMES]
GATED = {"trial__outcomes": [REAL, *CONTROLS], "design__gates": {"max_ease": 0.15}, "data__keep": ["frailty"]}


def frail(size=1500):
    """`frailty` confounds the real outcome and every control alike."""
    random, data = np.random.default_rng(2), cohort(size)
    frailty = random.normal(size=size) + 0.6 * data["drug"].to_numpy()
    controls = {name: frailty + random.normal(0, 1.5, size) for name in NAMES}
    return data.with_columns(frailty=frailty, score=pl.col("score") + frailty, **controls)


def events(here):
    return [one["event"] for one in here.ask("log", "trial")["entries"] if one["event"] != "refused"]


def keys_on_record(here):
    bodies = here.sql("SELECT body FROM ledger WHERE event LIKE '%unlocked'")
    return {name for (body,) in bodies if (token := json.loads(body)["token"]) for name in token["release"]["keys"]}


def test_controls_open_first_and_calibration_removes_their_bias(here):
    answer = here.run(frail(), trial__outcomes=[REAL, *CONTROLS])
    assert events(here)[-4:] == ["controls unlocked", "controls analyzed", "unlocked", "analyzed"]
    result = answer["results"]["primary"]
    assert result["lower"] > 2.2 and result["calibrated"]["lower"] < 2 < result["calibrated"]["upper"]
    assert list(answer["negative_controls"]["results"]) == NAMES
    assert "Negative controls" in (here.folder / "trial.html").read_text()
    here.ask("verify", "trial", "--recompute")


def test_the_gate_holds_the_outcomes_shut_and_a_better_design_is_still_blind(here):
    refused = here.run(frail(), **GATED, expect=3)
    assert "`max_ease` fails" in refused.message and "amend" in refused["next"]
    assert (refused["state"], refused["design"]["gates"]["max_ease"]["passed"]) == ("frozen", False)
    assert keys_on_record(here) == set(NAMES)
    here.ask("analyze", "trial", expect=3)
    here.ask("amend", here.edit(**GATED, covariates__frailty="numeric"), "--reason", "The controls showed bias.")
    answer = here.ask("run", "trial.yaml")
    assert answer["results"]["primary"]["prespecified"] and answer["blinding"]["blind"]
    assert answer.estimate == pytest.approx(2, abs=0.15)
    assert "max_ease" in (here.folder / "trial.html").read_text()
    here.ask("verify", "trial", "--recompute")


@pytest.mark.parametrize("renamed", [False, True])
def test_an_opened_control_that_becomes_an_outcome_is_post_hoc(here, renamed):
    here.ask("register", here.write(frail(), trial__outcomes=[REAL, *CONTROLS]))
    here.ask("freeze", "trial", expect=3)
    here.ask("design", "trial"), here.ask("freeze", "trial")
    assert here.ask("analyze", "trial", "--controls")["state"] == "frozen"
    outcome = {"column": "gain" if renamed else "c0", "type": "continuous"}
    changes = {"trial__outcomes": [outcome], "data__derive": {"gain": "2 * c0"} if renamed else None}
    here.ask("amend", here.edit(**changes), "--reason", "It looked promising.")
    answer = here.ask("run", "trial.yaml")
    assert not answer["results"]["primary"]["prespecified"]
    assert "opened as a negative control" in answer["blinding"]["not_blind_because"][0]


@pytest.mark.parametrize("adjusted", [False, True])
def test_a_custodian_releases_the_real_outcomes_only_past_the_gate(here, adjusted):
    here.write(frail(), **GATED, covariates__frailty="numeric" if adjusted else None)
    here.ask("register", "trial.yaml", "--key", "secret.key")
    (here.folder / "cohort.csv").unlink()
    here.ask("design", "trial"), here.ask("freeze", "trial", "-o", "receipt.json")
    release = ("release", "receipt.json", "--key", "secret.key", "-o", "token.json")
    assert "--controls" in here.ask(*release, "--store", "none.duckdb", expect=3).message
    assert "not open yet" in here.ask(*release, expect=3).message
    here.ask(*release, "--controls")
    assert set(json.loads((here.folder / "token.json").read_text())["release"]["keys"]) == set(NAMES)
    here.ask("analyze", "trial", "--release", "token.json", expect=0 if adjusted else 3)
    here.ask("analyze", "trial", expect=3)
    here.ask(*release, expect=0 if adjusted else 3)
    if adjusted:
        assert here.ask("analyze", "trial", "--release", "token.json")["results"]["primary"]["prespecified"]
    assert ("score" in keys_on_record(here)) == adjusted
    here.ask("verify", "trial", "--recompute")


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"trial__outcomes": [CONTROLS[0], REAL]}, "first outcome is the primary"),
        ({**GATED, "trial__outcomes": [REAL, *CONTROLS[:4]]}, "needs 5 negative controls"),
        ({**GATED, "data__derive": {"c0": "score + c1"}}, "would show `score`"),
        ({**GATED, "dag": "dag { age -> {drug score}; drug -> {score c0} }"}, "is no negative control"),
        ({"multiplicity": "holm"}, "nothing to adjust"),
    ],
)
def test_check_refuses_controls_that_cannot_serve(here, changes, says):
    assert says in here.ask("check", here.edit(**changes), expect=2).message


def test_a_copy_of_the_outcome_is_no_control(here):
    assert "is a copy" in here.run(frail().with_columns(c0=2 * pl.col("score")), **GATED, expect=2).message


def test_the_systematic_error_is_the_likelihoods_maximum():
    random = np.random.default_rng(0)
    errors = random.uniform(0.05, 0.4, 20)
    estimates = random.normal(0.2, np.hypot(0.3, errors))
    best = minimize(lambda at: -norm.logpdf(estimates, at[0], np.hypot(at[1], errors)).sum(), [0, 1]).x
    found = SystematicError.fit(estimates, errors)
    assert (found.mean, found.spread) == pytest.approx(np.abs(best), abs=1e-5)
    assert found.expected_absolute == pytest.approx(foldnorm(found.mean / found.spread, scale=found.spread).mean())


@pytest.mark.parametrize(("controls", "spread"), [(5, 0.3), (5, 0.1), (30, 0.1)])
def test_calibrated_intervals_cover(controls, spread):
    random, covered = np.random.default_rng(1), 0
    for _ in range(500):
        *estimates, own = random.normal(0.2, np.hypot(spread, 0.1), controls + 1)
        found = SystematicError.fit(np.array(estimates), np.full(controls, 0.1)).calibrate(own, 0.1, 1, "difference")
        covered += found.lower <= 0 <= found.upper
    assert covered / 500 >= 0.93


def test_removing_a_failed_gate_is_flagged_like_a_waiver(here):
    here.run(frail(), **GATED, expect=3)
    here.ask("amend", here.edit(**{**GATED, "design__gates": None}), "--reason", "Too strict.")
    here.ask("run", "trial.yaml")
    assert "Gate removed: max_ease" in (here.folder / "trial.html").read_text()


@pytest.mark.parametrize("judge", [{"design__gates": {"max_ease": 0.2}}, {"multiplicity": "holm"}])
def test_a_learner_without_an_interval_cannot_be_judged(here, judge):
    controls = [{"column": f"c{number}", "type": "continuous", "role": "negative_control"} for number in range(5)]
    outcomes = [{"column": "score", "type": "continuous"}, {"column": "event", "type": "binary"}, *controls]
    for estimator, status in (("t_learner", 2), ("dr_learner", 0)):
        analyses = [{"name": "who", "estimator": estimator}, {"name": "other", "estimator": "dml", "outcome": "event"}]
        answer = here.ask("check", here.write(trial__outcomes=outcomes, analyses=analyses, **judge), expect=status)
        assert ("gives no interval" in " ".join(answer.message.split())) == bool(status)
