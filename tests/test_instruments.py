"""`strategy: instrument`, against its definitions written the long way round."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.special import expit

from analyzer.anderson_rubin import anderson_rubin
from designer.graph.syntax import parse_dag
from designer.identification import Question
from designer.local_identification import identify_by_instruments
from prespec_core.errors import PrespecError
from tests.local_support import assert_blind, assert_rehearses, said, sections, strict_json
from tests.oracle import main_effects, solve
from tests.support import cohort

TWO_STAGE, ITT = {"name": "primary", "estimator": "two_stage"}, {"name": "itt", "estimator": "itt"}
WAIVED = {"waive": {"min_f": "We read the set"}}


def trial(size=600, seed=0, pull=2.0, clinics=20):
    """`offer` varies by clinic. An unmeasured cause confounds `drug`, which raises `score` by 2."""
    data, random = cohort(size, seed), np.random.default_rng([seed, 1])
    clinic, (hidden, distance, noise) = random.integers(0, clinics, size), random.normal(size=(3, size))
    offer, letter = clinic % 2, random.choice(["a", "b", "c"], size)
    amount = pull * (offer + distance / 4 + (letter == "b") / 3 - 0.5) + hidden + data["smoker"].to_numpy()
    drug = (amount > 0.3).astype(int)
    score = 2 * drug + 0.1 * data["age"].to_numpy() + hidden + noise * (1 + offer)
    event = (score > 7).astype(int)
    columns = {"clinic": clinic, "offer": offer, "distance": distance, "letter": letter, "amount": amount}
    return data.with_columns(**columns, drug=drug, score=score, event=event)


def study(*instruments, **changes):
    design = {"strategy": "instrument", "instruments": list(instruments or ["offer"])}
    return {"design": design, "trial__estimand": "LATE", "analyses": [TWO_STAGE], **changes}


def columns_of(data, instruments):
    parts = [[data[name] == "b", data[name] == "c"] if name == "letter" else [data[name]] for name in instruments]
    return np.column_stack([one.to_numpy() for part in parts for one in part]).astype(float)


def sandwich(scores, bread, clusters):
    size, width = scores.shape
    if clusters is None:
        return bread @ scores.T @ scores @ bread.T * size / (size - width)
    sums = np.array([scores[clusters == one].sum(axis=0) for one in set(clusters)])
    return bread @ sums.T @ sums @ bread.T * len(sums) / (len(sums) - 1) * (size - 1) / (size - width)


def wald(y, z, x, clusters):
    both, tested = np.column_stack([z, x]), z.shape[1]
    slopes = np.linalg.lstsq(both, y)[0]
    spread = sandwich(both * (y - both @ slopes)[:, None], np.linalg.inv(both.T @ both), clusters)
    return slopes[:tested] @ np.linalg.solve(spread[:tested, :tested], slopes[:tested])


@pytest.mark.parametrize(
    ("instruments", "treatment", "clinics"),
    [(["offer"], "drug", 0), (["offer"], "drug", 20), (["distance", "letter", "offer"], "amount", 0)],
)
def test_two_stage_and_its_tests_follow_their_definitions(here, instruments, treatment, clinics):
    data = trial()
    declared = {"column": treatment, **({"type": "continuous"} if treatment == "amount" else {})}
    answer = here.run(
        data, **study(*instruments, trial__treatment=declared, data__cluster="clinic" if clinics else None)
    )
    result, clusters = answer["results"]["primary"], data["clinic"].to_numpy() if clinics else None
    x, z, d, y = main_effects(data), columns_of(data, instruments), data[treatment].to_numpy(), data["score"].to_numpy()
    right, left, tested = np.column_stack([d, x]), np.column_stack([z, x]), z.shape[1]
    fitted = left @ np.linalg.lstsq(left, right)[0]
    slopes = np.linalg.lstsq(fitted, y)[0]
    errors = y - right @ slopes
    se = sandwich(fitted * errors[:, None], np.linalg.inv(fitted.T @ fitted), clusters)[0, 0] ** 0.5
    assert (result["estimate"], result["se"]) == pytest.approx((slopes[0], se))
    assert answer["design"]["first_stage_f"] == pytest.approx(wald(d, z, x, clusters) / tested)
    # Ten clinics have each value of the instrument, though nearly all twenty have treated and untreated units.
    reach = stats.t.ppf(0.975, 9) if clinics else stats.norm.ppf(0.975)
    assert result["upper"] == pytest.approx(slopes[0] + reach * se)
    for end in ("lower", "upper"):
        statistic = wald(y - result["anderson_rubin"][end] * d, z, x, clusters)
        assert statistic == pytest.approx(reach**2 if tested == 1 else stats.chi2.ppf(0.95, tested))
    if tested > 1:
        weight = np.linalg.inv((left.T * errors**2) @ left)
        efficient = np.linalg.solve(right.T @ left @ weight @ left.T @ right, right.T @ left @ weight @ left.T @ y)
        moments = left.T @ (y - right @ efficient)
        assert result["overidentification"]["p_value"] == pytest.approx(stats.chi2.sf(moments @ weight @ moments, 3))
        assert "Hansen" in sections(here)["What the instrument shows"]


def test_weights_for_missing_outcomes_enter_the_variance(here):
    data = trial()
    x, (z, d, y) = main_effects(data), (data[name].to_numpy() for name in ("offer", "drug", "event"))
    seen = np.random.default_rng(1).random(600) < expit(1 + d - z + x[:, 1])
    both, every = np.column_stack([z, x]), np.column_stack([d, z, x])

    def equations(parameters):
        censoring, structural, reduced, means = np.split(parameters, [7, 13, 19])
        chance = expit(every @ censoring)
        weight = seen / chance
        return np.vstack(
            [
                every.T * (seen - chance),
                both.T * weight * (y - np.column_stack([d, x]) @ structural),
                both.T * weight * (y - both @ reduced),
                weight * (y - z * reduced[0] - means[0]),
                weight * (y + (1 - z) * reduced[0] - means[1]),
            ]
        )

    solution, influence = solve(equations, np.zeros(21))
    outcomes = [{"column": "event", "type": "binary", "missing": "weight"}]
    data = data.with_columns(event=pl.when(pl.Series(seen)).then("event"))
    changes = study(trial__outcomes=outcomes, analyses=[TWO_STAGE, {**ITT, "measure": "ratio"}])
    late, itt = here.run(data, **changes)["results"].values()
    assert (late["estimate"], itt["estimate"]) == pytest.approx((solution[7], solution[20] / solution[19]))
    errors = np.linalg.norm([influence[7], influence[20] / solution[20] - influence[19] / solution[19]], axis=1)
    assert (late["se"], itt["se"]) == pytest.approx(errors, rel=0.01)
    assert (late["estimand"], itt["estimand"]) == ("LATE", "ITT")


def test_the_set_holds_exactly_the_effects_that_the_test_accepts():
    random, shapes = np.random.default_rng(0), set()
    for tested in [1, 2, 3] * 40:
        root, slopes = random.normal(size=(2 * tested, 4 * tested)), random.normal(0, 6, 2 * tested)
        found = anderson_rubin(slopes, root @ root.T, 0.3, 1.5, np.inf)
        shapes.add(found.shape)
        for effect in np.tan(np.linspace(-1.57, 1.57, 25)):
            change = np.kron([1, -effect], np.eye(tested))
            statistic = change @ slopes @ np.linalg.solve(change @ root @ root.T @ change.T, change @ slopes)
            assert found.holds(effect) == (statistic <= stats.chi2.ppf(0.95, tested))
    assert shapes >= {None, "two_rays", "whole_line", "empty"}


def test_a_weak_instrument_is_refused_and_once_waived_the_answer_uses_the_set(here):
    data = trial(seed=1, pull=0.02)
    assert "min_f" in here.run(data, **study(), expect=3).message
    result = strict_json(here.run(data, **study(design__gates=WAIVED)).out)["results"]["primary"]
    assert result["anderson_rubin"]["shape"] in ("whole_line", "two_rays") and "lower" not in result["anderson_rubin"]
    assert "Anderson-Rubin set" in said(here) and "confidence interval" not in said(here)
    assert "ALARM" in sections(here)["What the instrument shows"]


def test_instruments_that_disagree_give_an_empty_set(here):
    data = trial().with_columns(score=pl.col("score") + 2 * pl.col("distance"))
    result = here.run(data, **study("offer", "distance"))["results"]["primary"]
    assert result["anderson_rubin"]["shape"] == "empty" and result["overidentification"]["p_value"] < 1e-6
    assert "no one effect fits" in said(here)


def test_perfect_compliance_gives_the_itt(here):
    data = trial().with_columns(drug="offer")
    answer = strict_json(here.run(data, **study(analyses=[TWO_STAGE, ITT])).out)
    late, itt = answer["results"].values()
    assert late["estimate"] == pytest.approx(itt["estimate"])
    assert late["anderson_rubin"]["lower"] == pytest.approx(itt["lower"])
    assert answer["design"]["instruments"]["offer"]["compliance"]["always_takers"] == {"share": 0, "means": {}}


def test_compliers_are_counted_and_described_whichever_level_encourages(here):
    """At each level of the instrument: 20 always-takers aged 70, 30 never-takers aged 40, 50 compliers aged 50."""
    kind, letter = np.tile(np.repeat([0, 1, 2], [20, 30, 50]), 2), np.repeat(["called", "left"], 100)
    drug = ((kind == 0) | ((kind == 2) & (letter == "called"))).astype(int)
    data = trial(200).with_columns(letter=letter, drug=drug, age=np.array([70, 40, 50])[kind])
    found = here.run(data, **study("letter", covariates={"age": "numeric"}))["design"]["instruments"]["letter"]
    kinds = [found["compliance"][name] for name in ("always_takers", "never_takers", "compliers")]
    assert [one["share"] for one in kinds] == pytest.approx([0.2, 0.3, 0.5])
    assert [one["means"]["age"] for one in kinds] == pytest.approx([70, 40, 50])
    assert found["compliance"]["encouraging"] == "called" and found["balance"]["age"] == pytest.approx(0)


@pytest.mark.parametrize(
    ("edges", "kept", "fault"),
    [
        ("a -> {z y}; b -> y", ["a", "b"], None),
        ("z <-> a <-> y; b -> {z y}", ["b"], None),
        ("z -> a -> d; d -> b", [], None),
        ("z -> a -> y; b -> y", ["a", "b"], None),
        ("z -> y; a; b", None, "z -> y"),
        ("c -> {z y}; a; b", None, "measured `c`"),
        ("z <-> a -> y; a <-> y; b", None, "`z` is no instrument"),
        ("d -> s; s [selected]; a; b", None, "restricted by `s`"),
        ("a -> {s y}; s [selected]; b", None, "selected by `s`"),
    ],
)
def test_the_graph_chooses_the_covariates_or_refuses(edges, kept, fault):
    question = Question("d", ["y"], ["a", "b"], parse_dag(f"dag {{ z -> d -> y; d <-> y; {edges} }}"))
    if fault:
        with pytest.raises(PrespecError, match=fault):
            identify_by_instruments(question, ["z"])
    else:
        assert identify_by_instruments(question, ["z"]).adjustment_set == kept


@pytest.mark.parametrize(
    ("changes", "status", "words"),
    [
        (study(dag="dag { offer; drug -> score }"), 3, "no open path to `drug`"),
        (study("drug"), 2, "is the treatment"),
        (study("score"), 2, "sealed"),
        (study("offer", "distance", analyses=[ITT]), 2, "one instrument"),
        (study("letter", analyses=[ITT], design__gates=WAIVED), 3, "two levels"),
        (study("twin", data__derive={"twin": "2 * smoker"}), 3, "`twin` does not vary"),
        (study("one", data__derive={"one": "clinic = 0"}, data__cluster="clinic"), 3, "within one cluster"),
        (study(trial__eligibility=[{"where": "drug = offer"}]), 3, "follows from the treatment"),
    ],
)
def test_what_cannot_work_is_refused_before_the_unlock(here, changes, status, words):
    assert words in " ".join(here.run(trial(), **changes, expect=status).message.split())


def test_the_design_is_blind(here):
    assert_blind(here, trial(300), 0, **study(data__id=None))


def test_the_whole_study_rehearses_recomputes_and_exports(here):
    data = trial(clinics=60).with_columns(offer=pl.when(pl.col("person") > 5).then("offer"))
    outcomes = [{"column": "score", "type": "continuous"}, {"column": "event", "type": "binary"}]
    analyses = [TWO_STAGE, {**ITT, "outcome": "event", "measure": "ratio"}]
    changes = study(design__missing="exclude", data__cluster="clinic", trial__outcomes=outcomes, analyses=analyses)
    here.ask("register", here.write(data, **changes))
    assert sum(here.ask("design", "trial")["design"]["dropped"][0]["by_arm"]) == 5
    assert_rehearses(here, 2)
    here.ask("run", "trial.yaml")
    assert here.ask("verify", "trial", "--recompute")["verified"]
    here.ask("export", "trial", "-o", "design.csv")
    here.ask("bundle", "trial")
    assert "Exclusion" in sections(here)["What the instrument assumes"]
    assert "Among those whose treatment depends on offer" in said(here)


def test_the_example_finds_its_true_effect(here):
    result = here.ask("demo", "instrument")["results"]["compliers"]
    assert result["lower"] < -5 < result["upper"] < 0
