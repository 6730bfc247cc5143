"""What an analyst who wants an early look, or a second try, might do."""

import shutil

import numpy as np
import polars as pl
import pytest

from tests.support import cohort

EVENT = {"trial__outcomes": [{"column": "event", "type": "binary"}]}
SHUFFLED = cohort()[np.random.default_rng(0).permutation(600)]


def outcome(column, kind="continuous"):
    return {"trial__outcomes": [{"column": column, "type": kind}]}


def prespecified(answer):
    return answer["results"]["primary"]["prespecified"]


@pytest.mark.parametrize(
    ("data", "changes"),
    [
        (None, {"covariates__score": "numeric"}),
        (None, {"data__keep": ["SCORE"]}),
        (None, {"data__derive": {"high": "score > 6"}, "covariates__high": "numeric"}),
        (None, {"trial__eligibility": [{"where": "score > 6"}]}),
        (SHUFFLED.with_columns(lab=-pl.col("score")).drop("score"), {"covariates__lab": "numeric"}),
    ],
)
@pytest.mark.parametrize("study", ["trial", "second"])
def test_a_sealed_column_does_not_come_back(here, data, changes, study):
    here.ask("register", here.write())
    message = here.ask("register", here.write(data, study=study, **EVENT, **changes), expect=3).message
    assert "once sealed stays sealed" in message


def test_nor_does_it_under_another_key_and_file_name(here):
    here.ask("register", here.write())
    here.write(SHUFFLED, study="second", data__source="copy.csv", covariates__score="numeric", **EVENT)
    assert "stays sealed" in here.ask("register", "trial.yaml", "--key", "new.key", expect=3).message


def test_a_renamed_copy_under_another_key_is_found_at_the_unlock(here):
    here.ask("register", here.write())
    spy = {"study": "spy", "data__source": "copy.csv", "covariates__lab": "numeric", **EVENT}
    here.ask("register", here.write(cohort().rename({"score": "lab"}), "spy.yaml", **spy), "--key", "new.key")
    answer = here.ask("run", "trial.yaml")
    assert not prespecified(answer)
    assert "in the clear, as `lab`" in answer["blinding"]["not_blind_because"][0]


@pytest.mark.parametrize(
    ("data", "changes"),
    [
        (cohort(), {"trial__estimand": "ATT"}),
        (SHUFFLED.rename({"score": "y"}), outcome("y")),
        (SHUFFLED.rename({"event": "y"}), {**outcome("y", "binary"), "data__id": None}),
        (SHUFFLED.head(400).with_columns(y=pl.col("score") * 2.2, person=pl.col("person") + 5000), outcome("y")),
        (SHUFFLED.with_columns(y=pl.col("score") > 7), outcome("y", "binary")),
        (SHUFFLED, {**outcome("y"), "data__derive": {"y": "score + age"}}),
    ],
)
def test_a_new_study_of_opened_outcomes_is_not_blind(here, data, changes):
    here.run(trial__outcomes=[{"column": "score", "type": "continuous"}, {"column": "event", "type": "binary"}])
    here.write(data, study="second", data__source="other.csv", **changes)
    assert not here.ask("register", "trial.yaml")["blinding"]["blind"]
    assert not prespecified(here.ask("run", "trial.yaml"))
    assert "Not blind" in (here.folder / "second.html").read_text()
    here.ask("verify", "second")


@pytest.mark.parametrize("frozen_first", [True, False])
def test_a_study_is_blind_only_if_frozen_before_another_opens_its_outcomes(here, frozen_first):
    here.write(name="second.yaml", study="second", trial__estimand="ATT")
    for step in ("register", "design", *["freeze"] * frozen_first):
        here.ask(step, "second.yaml")
    assert prespecified(here.ask("run", here.edit()))
    assert here.ask("status", "second")["blinding"]["blind"] == frozen_first
    assert prespecified(here.ask("run", "second.yaml")) == frozen_first


def test_other_outcomes_and_other_people_stay_blind(here):
    here.run(**EVENT, data__id=None)
    same_counts = cohort().with_columns(other=SHUFFLED["event"])
    for study, data, changes in (
        ("a", cohort(), {}),
        ("b", same_counts, {**outcome("other", "binary"), "data__id": None}),
        ("c", cohort(seed=1), {}),
    ):
        assert prespecified(here.ask("run", here.write(data, study=study, data__source=f"{study}.csv", **changes)))


def test_a_baseline_column_made_the_outcome_is_not_blind(here):
    here.ask("register", here.write(data__keep=["income"]))
    assert not prespecified(here.ask("run", here.edit(**outcome("income"))))


@pytest.mark.parametrize("changes", [{"trial__estimand": "ATT"}, {"trial__eligibility": [{"where": "income > 11"}]}])
def test_putting_back_an_older_store_is_caught_by_the_key_file(here, changes):
    here.ask("register", here.write())
    shutil.copy(here.store, "older")
    here.ask("run", "trial.yaml")
    shutil.copy("older", here.store)
    for _ in range(2):
        refused = here.ask("run", here.edit(**changes), expect=3)
        assert "an older copy" in refused.message and "results" not in refused.json
    assert here.ask("amend", "trial.yaml", "--reason", "Restored from a backup")["amendments"][0]["outcomes_opened"]
    assert not prespecified(here.ask("run", "trial.yaml"))
    here.ask("verify", "trial")


def test_restoring_a_backup_and_running_the_same_plan_is_no_offence(here):
    here.ask("register", here.write())
    shutil.copy(here.store, "older")
    first = here.ask("run", "trial.yaml")
    shutil.copy("older", here.store)
    assert here.ask("run", "trial.yaml")["results"] == first["results"]


def test_starting_the_store_afresh_does_not_clear_the_key_files_memory(here):
    here.run()
    here.store.unlink()
    assert not prespecified(here.ask("run", here.write(SHUFFLED, trial__eligibility=[{"where": "age > 40"}])))
