"""What a panel's protocol and graph may say."""

import pytest

from tests.panels.support import did, long, score, where, wide


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"data__period": "year"}, "`data.period` is for"),
        (long(data__period=None), "Give `design.baseline`"),
        (wide(data__period="year"), "and not both"),
        (long(data__id=None), "needs `data.id`"),
        (long(covariates={"year": "numeric"}), "no other role"),
        (long(trial__outcomes=score(missing="weight")), "not for a long table"),
        (long(trial__eligibility=where("year > 2001 AND age > 0")), "mixes the two"),
        (long(analyses=did(terms="age + drug")), "is the treatment"),
        (long(analyses=did(measure="ratio")), "gives only `difference`"),
        (long(trial__estimand="ATO"), "does not give the ATO"),
        (wide(design__baseline="score"), "it is an outcome"),
        (wide(design__baseline=["y1", "y1"]), "another role"),
        (wide(design__baseline={"scor": "y1"}), "Did you mean `score`"),
        (wide(design__baseline=[]), "baseline"),
        (wide(trial__outcomes=[*score(), {"column": "cost", "type": "continuous"}]), "`cost` has no baseline"),
        (wide(trial__outcomes=score(type="time_to_event", event="died")), "no earlier value"),
        (wide(design__gates={"min_trend_p": 0.1}), "two earlier periods"),
    ],
)
def test_misfits_are_named(here, changes, words):
    assert words in here.ask("check", here.edit(**changes), expect=2).message


STEADY = "U [latent]; {U age} -> {drug y2005 score}; drug -> score"


def test_steady_confounding_is_excused_and_bad_controls_are_left_out(here):
    dag = f"dag {{ {STEADY}; drug -> dose -> score; drug <-> bias <-> score; U -> proxy }}"
    covariates = dict.fromkeys(["age", "dose", "bias", "proxy"], "numeric")
    found = here.ask("check", here.edit(**wide(dag=dag, covariates=covariates)))["identification"]
    assert found["adjustment_set"] == ["age", "proxy"]
    assert "mediator" in found["left_out"]["dose"] and "collider" in found["left_out"]["bias"]


def test_an_outcome_that_the_treatment_does_not_reach_may_be_confounded_too(here):
    dag = "dag { U [latent]; {U age} -> {drug score} }"
    assert here.ask("check", here.edit(**long(dag=dag)))["identification"]["adjustment_set"] == ["age"]


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        (f"{STEADY}; drug -> y2005", "`drug` affects the baseline"),
        (f"{STEADY}; y2005 -> drug", "regression to the mean"),
        (f"{STEADY}; shock -> {{drug score}}", "`shock` affects `drug` and `score` but not `y2005`"),
        ("age -> {drug y2005 score}; drug -> score; drug <-> score", "nothing confounds `y2005`"),
        (f"{STEADY}; S [selected]; score -> S", "restricted by `S`"),
    ],
)
def test_a_graph_that_rules_out_parallel_trends_is_refused(here, graph, words):
    assert words in here.ask("check", here.edit(**wide(dag=f"dag {{ {graph} }}")), expect=3).message
