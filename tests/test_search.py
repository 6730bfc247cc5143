"""The design search and the rehearsal, both of which are blind."""

import numpy as np
import polars as pl
import pytest

from tests.support import cohort
from tests.test_blindness import blind_view

CANDIDATES = [
    {"name": "nothing", "adjust": {"method": "none"}},
    {"name": "trimmed", "trim": {"rule": "sturmer"}},
    {"name": "nobody", "trim": {"rule": "fixed", "lower": 0.99, "upper": 1}},
    {"name": "rich", "propensity": {"terms": "ns(age, 4) * smoker * site"}},
    {"name": "plain"},
]


def curved():
    """The young and the old are treated, which main effects do not balance."""
    data, random = cohort(3000), np.random.default_rng(0)
    square = ((data["age"].to_numpy() - 55) / 10) ** 2
    drug = random.binomial(1, 1 / (1 + np.exp(1.2 - 0.45 * square)))
    return data.with_columns(drug=drug, score=2 * drug + square + random.normal(size=3000))


def ranking(answer):
    tried = [one for one in answer["design"]["search"] if "rank" in one]
    return [one["name"] for one in sorted(tried, key=lambda one: one["rank"])]


def test_listed_candidates_are_ranked_by_gates_then_population_then_size(here):
    plain, answer = here.run(), here.run(design__search=CANDIDATES)
    assert ranking(answer) == ["plain", "rich", "trimmed", "nothing"]
    assert "leaves no units" in answer["design"]["search"][2]["error"]
    assert (answer["design"]["fingerprint"], answer["results"]) == (plain["design"]["fingerprint"], plain["results"])
    page = (here.folder / "trial.html").read_text()
    assert all(f"<td>{one['name']}</td>" in page for one in CANDIDATES)
    assert len(here.ask("log", "trial")["entries"][2]["details"]["tried"]) == 5
    here.ask("verify", "trial", "--recompute")


def test_the_chosen_candidate_is_the_one_analysed(here):
    searched = here.run(design__search=CANDIDATES[:2])
    assert searched["results"] == here.run(design__trim={"rule": "sturmer"})["results"]
    assert ranking(here.run(design__search=CANDIDATES, design__rank_by=["ess"], expect=3))[0] == "nothing"


def test_auto_adds_the_square_that_is_out_of_balance(here):
    assert here.run(curved(), design__gates={"waive": {"positivity": "Tails"}}).estimate > 2.5
    answer = here.run(curved(), design__search="auto")
    chosen = next(one for one in answer["design"]["search"] if one.get("rank") == 1)
    assert "I(age^2)" in chosen["recipe"]["propensity"]["terms"]
    assert abs(answer.estimate - 2) < 3 * answer["results"]["primary"]["se"]
    here.ask("verify", "trial", "--recompute")


def test_a_search_is_blind_and_suits_the_analyses(here):
    plan = {"design__search": "auto", "trial__estimand": "ATT", "analyses": [{"name": "a", "estimator": "aipw"}]}
    view = blind_view(here, cohort(), "a.duckdb", **plan)
    assert view == blind_view(here, cohort().with_columns(score=1.0).reverse(), "b.duckdb", **plan)
    assert not [one for one in view[0]["search"] if "nearest" in one["name"]]
    listed = {**plan, "design__search": [{"adjust": {"method": "nearest"}}]}
    assert "after matching" in here.ask("check", here.edit(**listed), expect=2).message


def test_a_failed_gate_suggests_the_search(here):
    assert "`design.search: auto`" in here.run(design__adjust={"method": "none"}, expect=3).message


def rehearsed(here, data=None, store="prespec.duckdb", runs=150, **changes):
    here.ask("register", here.write(data, **changes), "--key", "custodian.key", "--store", store)
    (here.folder / "cohort.csv").unlink()
    answer = here.ask("rehearse", "trial.yaml", "--runs", runs, "--store", store)
    assert answer["state"] == "designed"
    return {(row["analysis"], row["scenario"]): row for row in answer["rehearsal"]["rows"]}


def test_a_rehearsal_shows_bias_coverage_and_power(here):
    outcomes = [
        {"column": "score", "type": "continuous", "assume": {"spread": 10, "effect": 2.2}},
        {"column": "event", "type": "binary", "assume": {"event_rate": 0.3, "effect": 0.06}},
    ]
    analyses = [
        {"name": "crude", "estimator": "regression", "terms": "1", "weighted": False},
        {"name": "robust", "estimator": "aipw"},
        {"name": "risk", "estimator": "aipw", "outcome": "event", "measure": "ratio"},
    ]
    rows = rehearsed(here, trial__outcomes=outcomes, analyses=analyses)
    assert len(rows) == 9
    crude, robust, risk = (rows[name, "linear"] for name in ("crude", "robust", "risk"))
    assert crude["bias"] > 1 and crude["coverage"] < 0.7
    assert abs(robust["bias"]) < 0.2 and robust["coverage"] > 0.9
    assert robust["detectable"] == pytest.approx(2.2, rel=0.1) and robust["power"] == pytest.approx(0.8, abs=0.12)
    assert rows["robust", "heterogeneous"]["truth"] == pytest.approx(2.2)
    assert (risk["truth"], risk["bias"]) == pytest.approx((1.2, 1), abs=0.04)
    here.ask("report", "trial")
    assert "The rehearsal" in (here.folder / "trial.html").read_text()
    assert "Coverage" in here.ask("rehearse", "trial", as_json=False).out
    assert [entry["event"] for entry in here.ask("log", "trial")["entries"]].count("rehearsed") == 1


def test_a_rehearsal_exposes_a_design_that_balances_only_means(here):
    rows = rehearsed(here, curved(), runs=40)
    assert rows["primary", "non-linear"]["coverage"] < 0.6 < 0.85 < rows["primary", "linear"]["coverage"]


def test_a_rehearsal_does_not_depend_on_the_outcomes(here):
    other = cohort().with_columns(pl.col("score") ** 3 * pl.col("drug"))
    assert rehearsed(here, cohort(), "a.duckdb", 10) == rehearsed(here, other, "b.duckdb", 10)


def test_a_candidate_keeps_the_protocols_terms(here):
    terms = {"terms": "age + I(age^2) + smoker + site"}
    searched = here.run(design__propensity=terms, design__search=[{"propensity": {"clip": 0.01}}])
    assert searched["design"]["fingerprint"] == here.run(design__propensity=terms)["design"]["fingerprint"]
