"""The strategies with the options that all of them share."""

import numpy as np
import polars as pl
import pyreadstat
import pytest
from scipy.stats import t as student

from designer.front_door_criterion import identify_front_door
from designer.graph.syntax import parse_dag
from designer.identification import Question
from designer.local_identification import identify_by_instruments
from designer.panel.identification import identify_by_trends
from prespec_core.errors import Refusal
from tests.panels.support import long, panel
from tests.support import cohort
from tests.test_formats import rows_of, write_workbook
from tests.test_population import EVERYONE, outside

SCORE = {"column": "score", "type": "continuous"}
CONTROLS = [{"column": f"control{number}", "type": "continuous", "role": "negative_control"} for number in range(5)]
SITES = {1: "north", 2: "south", 3: "west"}
SITE_CODES = pl.col("site").replace_strict({site: code for code, site in SITES.items()})


def invited(pull=0.5, size=600):
    """Six of twelve clinics have the offer, and all of them hold both arms."""
    random, clinic = np.random.default_rng(0), np.arange(size) % 12
    drug = random.binomial(1, 0.25 + pull * (clinic % 2))
    noises = {one["column"]: random.normal(size=size) for one in CONTROLS}
    score = 2 * drug + random.normal(size=size)
    return cohort(size).with_columns(clinic=clinic, offer=clinic % 2, drug=drug, score=score, **noises)


def by_offer(estimator="two_stage", **changes):
    design = {"design__strategy": "instrument", "design__instruments": ["offer"], "trial__estimand": "LATE"}
    return {**design, "analyses": [{"name": "primary", "estimator": estimator}], **changes}


def at_cutoff(**changes):
    design = {"strategy": "discontinuity", "running": "age", "cutoff": 55}
    analyses = [{"name": "primary", "estimator": "local_linear", "bandwidth": 15}]
    return {"design": design, "trial__estimand": "LATE", "analyses": analyses, **changes}


def question(edges, covariates=(), **settings):
    return Question("d", ["y"], covariates, parse_dag(f"dag {{ d <-> y; {edges} }}"), **settings)


def reach(estimate):
    return (estimate["upper"] - estimate["estimate"]) / estimate["se"]


def flat(answer):
    return " ".join(answer.message.split())


@pytest.mark.parametrize(
    ("edges", "says"), [("z <-> d; a", "z <-> d -> y confounds"), ("z -> d; z -> a -> y", "holds `a` fixed")]
)
def test_an_itt_needs_the_instruments_own_effect(edges, says):
    identify_by_instruments(question(f"d -> y; {edges}", ["a"], estimators=["two_stage"]), ["z"])
    with pytest.raises(Refusal, match=says):
        identify_by_instruments(question(f"d -> y; {edges}", ["a"], estimators=["itt"]), ["z"])


def test_check_refuses_the_itt_of_a_proxy_and_takes_that_of_a_cause(here):
    here.ask("check", here.edit(**by_offer("itt", dag="dag { offer <-> drug -> score }")), expect=3)
    chosen = by_offer("itt", dag="dag { age -> {offer drug}; offer -> drug -> score }")
    here.ask("check", here.edit(**chosen, trial__eligibility=[{"where": "offer IS NOT NULL"}]))


def test_selection_on_an_instrument_is_refused_only_if_its_causes_matter():
    edges = "s [selected]; z -> {s d}; d -> y; a -> z"
    assert identify_by_instruments(question(edges, ["a"]), ["z"]).adjustment_set == ["a"]
    with pytest.raises(Refusal, match="s <- z <- a -> y"):
        identify_by_instruments(question(f"{edges}; a -> y", ["a"]), ["z"])


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        (by_offer(trial__eligibility=[{"where": "kept"}]), "follows from the treatment"),
        (at_cutoff(trial__eligibility=[{"where": "kept"}]), "follows from the treatment"),
        (by_offer(design__instruments=["kept"]), "derived from the treatment"),
    ],
)
def test_without_a_graph_a_derived_column_does_not_hide_the_treatment(here, changes, says):
    derive = {"took": "drug > 0", "kept": "took = (offer > 0)"}
    assert says in flat(here.ask("check", here.edit(data__derive=derive, **changes), expect=3))


def test_a_covariate_derived_from_the_instrument_is_left_out(here):
    changes = by_offer("itt", data__derive={"both": "offer * age"}, covariates={"age": "numeric", "both": "numeric"})
    assert here.run(invited(), **changes)["identification"]["adjustment_set"] == ["age"]


def test_the_front_door_drops_a_needless_covariate_that_selection_distorts():
    edges = "d -> m -> y; s [selected]; a -> s"
    assert "selection" in identify_front_door(question(edges, ["a"]), ["m"]).left_out["a"]
    with pytest.raises(Refusal, match="remove the mark") as refusal:
        identify_front_door(question(f"{edges}; a -> y", ["a"]), ["m"])
    assert "would identify it" not in str(refusal.value)


def test_differencing_cancels_a_confounder_and_not_the_selection_that_it_drives():
    edges = "u [latent]; u -> {d y}; d -> {y s}; s [selected]"
    assert identify_by_trends(question(edges), {}, "difference_in_differences").adjustment_set == []
    with pytest.raises(Refusal, match="s <- u -> y"):
        identify_by_trends(question(f"{edges}; u -> s"), {}, "difference_in_differences")


def test_an_itts_bootstrap_and_subgroups_count_the_instruments_clusters(here):
    analysis = {"name": "primary", "estimator": "itt", "variance": "bootstrap", "resamples": 50, "subgroups": ["site"]}
    result = here.run(invited(), **by_offer(analyses=[analysis], data__cluster="clinic"))["results"]["primary"]
    for estimate in (result, *result["subgroups"]["site"].values()):
        assert reach(estimate) == pytest.approx(student.ppf(0.975, 5))


def test_a_weak_instruments_ordinary_interval_is_neither_adjusted_nor_calibrated(here):
    analyses = [{"name": name, "estimator": "two_stage", "outcome": name} for name in ("score", "event")]
    changes = by_offer(
        analyses=analyses,
        trial__outcomes=[SCORE, {"column": "event", "type": "binary"}, *CONTROLS],
        multiplicity="bonferroni",
        design__gates={"waive": {"min_f": "To read the set"}},
    )
    result = here.run(invited(pull=0.09), **changes)["results"]["score"]
    assert result["weak"] and "calibrated" not in result
    assert result["adjusted_p_value"] == pytest.approx(2 * result["anderson_rubin"]["p_value"])


def test_calibration_at_a_cutoff_starts_from_the_corrected_estimates(here):
    """Every outcome bends at the cutoff, which biases the lines and not the quadratics."""
    offset = pl.col("age") - 55
    bent = (pl.col("score", "^control.*$") - 2 * pl.col("drug")) / 100 + offset * offset.abs() / 50
    data = invited().with_columns(drug=0).with_columns(bent, drug=(offset >= 0).cast(int))
    result = here.run(data, **at_cutoff(trial__outcomes=[SCORE, *CONTROLS]))
    assert abs(result.estimate) > 0.5
    assert abs(result["negative_controls"]["systematic_error"]["mean"]) < 0.02


@pytest.mark.parametrize(("changes", "rule"), [(at_cutoff(), "weight"), ({"design__population": EVERYONE}, "exclude")])
def test_a_negative_control_cannot_bring_in_a_rule_that_the_analysis_refuses(here, changes, rule):
    edited = here.edit(**changes, trial__outcomes=[SCORE, {**CONTROLS[0], "missing": rule}])
    assert "`control0`" in here.ask("check", edited, expect=2).message


def test_a_small_panels_intervals_count_its_units(here):
    result = here.run(panel(60), **long())["results"]["primary"]
    assert reach(result) == pytest.approx(student.ppf(0.975, 23))  # the controls
    assert reach(result["event_time"]["3"]) == pytest.approx(student.ppf(0.975, 11))  # the first cohort


def write_labelled(theirs, path):
    pyreadstat.write_dta(theirs.with_columns(SITE_CODES), path, variable_value_labels={"site": SITES})


def write_continental(theirs, path):
    text = theirs.with_columns(pl.lit("é").alias("note")).write_csv(separator=";", decimal_comma=True)
    path.write_bytes(text.encode("latin-1"))


def write_two_sheets(theirs, path):
    write_workbook(path, earlier=rows_of(outside(50)), latest=rows_of(theirs))


@pytest.mark.parametrize(
    ("writer", "settings"),
    [
        (write_labelled, {"source": "outside.dta"}),
        (write_continental, {"source": "outside.txt", "encoding": "latin-1", "decimal": "comma"}),
        (write_two_sheets, {"source": "outside.xlsx", "sheet": "latest"}),
    ],
)
def test_an_outside_sample_is_read_as_the_studys_file_would_be(here, writer, settings):
    outside().write_csv(here.folder / "outside.csv")
    writer(outside(), here.folder / settings["source"])
    eligibility = {"trial__eligibility": [{"where": "site <> 'west'"}]}
    expected = here.run(design__population=EVERYONE, **eligibility).estimate
    assert here.run(design__population=EVERYONE | settings, **eligibility).estimate == pytest.approx(expected)
    assert here.ask("verify", "trial", "--recompute")["verified"]


def test_another_sheet_of_the_outside_sample_is_read_afresh(here):
    write_two_sheets(outside(), here.folder / "outside.xlsx")
    population = EVERYONE | {"source": "outside.xlsx"}
    assert "design.population.sheet" in here.run(design__population=population, expect=2).message
    sizes = []
    for sheet in ("earlier", "latest"):
        here.ask("register", here.edit(design__population=population | {"sheet": sheet}))
        sizes.append(here.ask("design", "trial")["design"]["outside"]["rows"])
    assert sizes == [50, 400]


def test_an_outside_sample_may_be_matched_by_codes_and_have_its_own_gaps(here):
    theirs = outside().with_columns(age=pl.when(pl.int_range(400) < 9).then(-1).otherwise("age"))
    write_labelled(theirs, here.folder / "outside.dta")
    population = EVERYONE | {"source": "outside.dta", "missing_values": {"age": [-1]}}
    data = cohort().with_columns(SITE_CODES)
    assert "`age` (9 rows)" in flat(here.run(data, design__population=population, expect=2))
    population["missing"] = "exclude"
    assert "labels: false" in flat(here.run(data, design__population=population, expect=3))
    assert here.run(data, design__population=population | {"labels": False}).estimate == pytest.approx(2, abs=0.3)


def test_an_outside_category_has_one_spelling(here):
    theirs = outside().with_columns(site=pl.when(pl.int_range(400) < 9).then(pl.lit("West")).otherwise("site"))
    theirs.write_csv(here.folder / "outside.csv")
    assert "outside sample: `site` holds `West` and `west`" in flat(here.run(design__population=EVERYONE, expect=2))
