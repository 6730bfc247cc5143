"""Ways round the lock where negative controls, sealed companions, panels, outside samples and amendments meet."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pyreadstat
import pytest

from prespec.exhibit_folder import LISTING, write_exhibits
from tests.panels.support import long, panel, wide, wide_table
from tests.support import cohort

_RANDOM = np.random.default_rng(5)
DATA = cohort(300).with_columns(
    rash=_RANDOM.normal(size=300).round(5),
    visits=_RANDOM.normal(size=300).round(5),
    years=_RANDOM.exponential(size=300).round(5),
    ending=_RANDOM.choice(["alive", "death", "stroke"], 300),
)
DATA = DATA.with_columns(pounds=2.2 * pl.col("score"), stroke=1 * (pl.col("ending") == "stroke"), lab=-pl.col("visits"))
EVENT = {"column": "event", "type": "binary"}
STROKE = {
    "column": "years",
    "type": "time_to_event",
    "event": "ending",
    "event_value": "stroke",
    "competing": ["death"],
}
SURVIVAL = {"analyses": [{"name": "primary", "estimator": "cox"}]}
FRONT_DOOR = {
    "covariates": {"age": "numeric"},
    "dag": "dag { u [latent]; u -> {drug score}; drug -> visits -> score; age -> {drug score} }",
    "design": {"strategy": "front_door", "mediators": {"visits": "numeric"}},
    "analyses": [{"name": "primary", "estimator": "front_door"}],
}


def real(column, **settings):
    return {"column": column, "type": "continuous", **settings}


def control(column, **settings):
    return real(column, role="negative_control", **settings)


def outcomes(*listed):
    return {"trial__outcomes": list(listed)}


def beside(column):
    return {"missing": "weight", "missing_predictors": {column: "numeric"}}


def frozen(here, *key, **changes):
    here.ask("register", here.write(DATA, **changes), *key)
    here.ask("design", "trial"), here.ask("freeze", "trial", "-o", "receipt.json")


def amended(here, **changes):
    here.ask("amend", here.edit(**changes), "--reason", "A second thought.")
    return here.ask("run", "trial.yaml")


def prespecified(answer, name="primary"):
    return answer["results"][name]["prespecified"]


def test_an_edit_cannot_make_a_copy_of_the_outcome_a_control(here):
    here.ask("register", here.write(DATA, **outcomes(real("score"), real("pounds"))))
    assert "is a copy" in here.ask("design", here.edit(**outcomes(real("score"), control("pounds"))), expect=2).message


@pytest.mark.parametrize(
    "changes",
    [
        outcomes(real("score"), control("rash", **beside("pounds"))),
        {
            **outcomes(STROKE, control("stroke", type="binary")),
            "analyses": [*SURVIVAL["analyses"], {"name": "other", "estimator": "difference", "outcome": "stroke"}],
        },
        {**outcomes(STROKE), **SURVIVAL, "data__keep": ["stroke"]},
        {**outcomes(real("score", **beside("visits"))), "data__keep": ["lab"]},
    ],
)
def test_nothing_that_opens_early_may_copy_a_sealed_column(here, changes):
    assert "is a copy" in here.ask("register", here.write(DATA, **changes), expect=2).message


@pytest.mark.parametrize("opened", [control("pounds"), control("rash", **beside("score"))])
def test_what_a_controls_key_showed_is_no_blind_outcome(here, opened):
    frozen(here, **outcomes(real("years"), opened))
    here.ask("analyze", "trial", "--controls")
    assert not prespecified(amended(here))


@pytest.mark.parametrize("changes", [{"trial__estimand": "ATT"}, {"manuscript": {"funding": "None."}}])
def test_controls_open_the_mediators_so_a_new_design_is_not_blind(here, changes):
    study = {**FRONT_DOOR, **outcomes(real("score"), control("rash"))}
    frozen(here, **study)
    here.ask("analyze", "trial", "--controls")
    assert prespecified(amended(here, **study, **changes)) == ("manuscript" in changes)


def test_an_analysis_of_a_control_that_was_already_open_is_post_hoc(here):
    study = outcomes(real("score"), control("rash"))
    frozen(here, **study)
    here.ask("analyze", "trial", "--controls")
    late = {"name": "late", "estimator": "aipw", "outcome": "rash"}
    answer = amended(here, **study, analyses=[{"name": "primary", "estimator": "difference"}, late])
    assert (prespecified(answer), prespecified(answer, "late")) == (True, False)


def test_a_stored_column_may_become_a_control_but_not_then_the_outcome(here):
    here.ask("register", here.write(DATA, data__keep=["rash"]))
    assert here.ask("design", here.edit(**outcomes(real("score"), control("rash"))))["blinding"]["blind"]
    assert not here.ask("design", here.edit(**outcomes(real("rash"))))["blinding"]["blind"]


def test_a_rollback_past_the_controls_is_marked_under_a_custodian(here):
    study, release = outcomes(real("score"), control("rash")), ("release", "receipt.json", "--key", "k", "-o", "token")
    here.ask("register", here.write(DATA, **study), "--key", "k")
    shutil.copy(here.store, "older")
    here.ask("design", "trial"), here.ask("freeze", "trial", "-o", "receipt.json"), here.ask(*release, "--controls")
    shutil.copy("older", here.store)
    here.ask("design", here.edit(**study, trial__estimand="ATT")), here.ask("freeze", "trial", "-o", "receipt.json")
    here.ask(*release, expect=3), here.ask(*release, "--post-hoc")
    assert not prespecified(here.ask("analyze", "trial", "--release", "token"))


def test_a_custodians_own_old_copy_of_the_store_is_no_damaged_record(here):
    noise = {f"c{number}": _RANDOM.normal(size=300) for number in range(5)}
    study = {**outcomes(real("score"), *map(control, noise)), "design__gates": {"max_ease": 0.5}}
    here.ask("register", here.write(DATA.with_columns(**noise), **study), "--key", "k")
    shutil.copy(here.store, "older")
    here.ask("design", "trial"), here.ask("freeze", "trial", "-o", "receipt.json")
    release = ("release", "receipt.json", "--key", "k", "-o", "token", "--store", "older")
    assert "the analyst's store" in here.ask(*release, expect=3).message


def test_a_rollback_to_a_store_whose_controls_were_open_is_refused(here):
    study = outcomes(real("score"), control("rash"))
    frozen(here, **study)
    here.ask("analyze", "trial", "--controls")
    shutil.copy(here.store, "older")
    amended(here, **study, trial__estimand="ATT")
    shutil.copy("older", here.store)
    assert "an older copy" in here.ask("analyze", "trial", expect=3).message


@pytest.mark.parametrize("registered_first", [True, False])
def test_a_column_opened_beside_another_studys_outcome_is_not_blind(here, registered_first):
    here.write(DATA, "second.yaml", study="second", **outcomes(real("visits")))
    if registered_first:
        here.ask("register", "second.yaml")
    here.ask("run", here.edit(**FRONT_DOOR))
    assert not prespecified(here.ask("run", "second.yaml"))


def test_a_mediator_does_not_come_back_under_another_name(here):
    here.ask("register", here.write(DATA, **FRONT_DOOR))
    assert "stays sealed" in here.ask("design", here.edit(data__keep=["lab"]), expect=3).message


@pytest.mark.parametrize(("kept", "changes"), [("visits", FRONT_DOOR), ("ending", {**outcomes(STROKE), **SURVIVAL})])
def test_a_stored_column_made_a_mediator_or_an_event_is_not_blind(here, kept, changes):
    here.ask("register", here.write(DATA, data__keep=[kept]))
    assert f"as `{kept}`" in here.ask("design", here.edit(**changes))["blinding"]["not_blind_because"][0]


LATER = {"data__derive": {"late": "year >= 2006 AND first < 9999"}, "trial__treatment": {"column": "late"}}


def later(column="score", kind="continuous", **derive):
    """A treatment that starts in 2006, so that the years 2003 to 2005 would be baseline data."""
    changes = {**LATER, "data__derive": {**LATER["data__derive"], **derive}}
    return long(**{**changes, **outcomes({"column": column, "type": kind})})


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        (later("y", y="2 * score"), ()),
        (later("y", "binary", y="score > 4"), ()),
        ({**later("y", y="exp(score / 9)", month="12 * year"), "data__period": "month"}, ()),
        ({**later(), "study": "second"}, ("--key", "new.key")),
    ],
)
def test_a_sealed_period_stays_sealed_however_it_is_recoded(here, changes, key):
    here.ask("register", here.write(panel(), **long()))
    assert "stays sealed" in here.ask("register", here.edit(**changes), *key, expect=3).message


def test_nor_does_it_become_a_wide_tables_baseline(here):
    here.ask("register", here.write(panel(), **long()))
    table = wide_table(panel()).rename({"score": "y2006"}).with_columns(2 * pl.col("y2005"))
    second = wide(study="second", data__source="wide.csv", **outcomes(real("y2006")))
    assert "stays sealed" in here.ask("register", here.write(table, **second), expect=3).message


@pytest.mark.parametrize("steadiness", [0, 1000])
def test_a_panels_outcome_may_be_recoded_while_its_periods_stay_as_they_were(here, steadiness):
    data = panel().with_columns(pl.col("score") + steadiness * pl.col("person"))
    here.ask("register", here.write(data, **long()))
    recoded = long(data__derive={"y": "ln(score + 99)"}, **outcomes(real("y")))
    assert here.ask("design", here.edit(**recoded))["blinding"]["blind"]


def test_a_wide_tables_baseline_is_read_by_its_outcomes_labels(here):
    table = wide_table().with_columns((pl.col("y2005", "score") > 5).cast(int))
    expected = here.run(table, **wide(**outcomes(real("score", type="binary")))).estimate
    pyreadstat.write_dta(
        table, "t.dta", variable_value_labels={one: {0: "Well", 1: "Ill"} for one in ("y2005", "score")}
    )
    labelled = wide(data__source="t.dta", **outcomes(real("score", type="binary", event_value="Ill")))
    assert here.run(**labelled).estimate == expected


def outside(variable, source):
    return {f"covariates__{variable}": "numeric", "design__population": {"source": source, "variables": [variable]}}


@pytest.mark.parametrize(("variable", "source"), [("SCORE", "cohort.csv"), ("older", "copy.csv")])
def test_the_outside_sample_cannot_hold_the_outcome(here, variable, source):
    DATA.select(older=pl.col("score").reverse()).write_csv("copy.csv")
    here.write(DATA, data__derive={variable: "age * age"}, **outside(variable, source))
    assert "outside sample" in here.ask("register", "trial.yaml", expect=3).message
    assert not here.store.exists()


def test_nor_another_studys_outcome(here):
    here.ask("register", here.write(DATA))
    second = {"study": "second", "data__source": "other.csv", **outcomes(EVENT), **outside("score", "cohort.csv")}
    refused = here.ask("register", here.write(cohort(seed=1), **second), "--key", "new.key", expect=3)
    assert "stays sealed" in refused.message


def test_writing_the_manuscript_does_not_clear_a_post_hoc_mark(here):
    here.run(DATA)
    here.store.unlink()
    assert not prespecified(here.ask("run", here.edit(trial__estimand="ATT")))
    answer = amended(here, trial__estimand="ATT", manuscript={"funding": "None."})
    assert not prespecified(answer) and not answer["blinding"]["blind"]


def test_nor_does_it_earn_one_from_a_later_study(here):
    here.run(DATA)
    here.ask("run", here.edit("second.yaml", study="second", trial__estimand="ATT"))
    assert amended(here, manuscript={"funding": "None."})["blinding"]["blind"]


@pytest.mark.parametrize(
    ("study", "first", "changes"),
    [
        ({}, (), {"manuscript": {"funding": "None."}}),
        ({**FRONT_DOOR, **outcomes(real("score"), control("rash"))}, ("--controls",), {"trial__estimand": "ATT"}),
    ],
)
def test_an_unused_token_marks_what_it_could_have_swayed(here, study, first, changes):
    release = ("release", "receipt.json", "--key", "k", "-o", "token")
    frozen(here, "--key", "k", **study)
    here.ask(*release, *first)
    here.ask("amend", here.edit(**study, **changes), "--reason", "A second thought.")
    here.ask("design", "trial"), here.ask("freeze", "trial", "-o", "receipt.json"), here.ask(*release)
    assert prespecified(here.ask("analyze", "trial", "--release", "token")) == ("manuscript" in changes)


def test_a_smaller_family_makes_the_adjusted_p_values_post_hoc(here):
    names = {"primary": "score", "second": "rash", "third": "visits"}
    analyses = [{"name": name, "estimator": "difference", "outcome": column} for name, column in names.items()]
    study = {**outcomes(*map(real, names.values())), "multiplicity": "holm"}
    here.run(DATA, **study, analyses=analyses)
    assert not prespecified(amended(here, **study, analyses=analyses[:2]), "second")


def test_exhibits_replace_only_their_own_unedited_files(here, monkeypatch):
    monkeypatch.setattr("reports.exhibits._pdf", str.encode)
    here.run(DATA)
    folder, report = Path("paper"), ("report", "trial", "--exhibits", "paper")
    folder.mkdir()
    for name in ("notes.txt", "Methods.txt"):  # one file with methods.txt, on Windows and macOS
        (folder / name).write_text("Mine")
    assert "Methods.txt" in here.ask(*report, expect=2).message
    (folder / "Methods.txt").unlink()
    here.ask(*report)
    written = {path.name: path.read_bytes() for path in folder.iterdir()}
    (folder / "methods.txt").write_text("My edits")
    assert "methods.txt" in here.ask(*report, expect=2).message
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == written | {"methods.txt": b"My edits"}
    (folder / "methods.txt").rename(folder / "mine.txt")
    write_exhibits(folder, {"table.csv": b"1"})
    assert {path.name for path in folder.iterdir()} == {"notes.txt", "mine.txt", "table.csv", LISTING}
