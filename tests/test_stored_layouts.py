"""Categories stored as codes and flags as bits, beside stores that hold them as plain columns."""

import io
import zipfile
from contextlib import contextmanager

import numpy as np
import polars as pl
import pytest

from studies.record.packing import artefact_of
from tests.support import cohort

TWO_OUTCOMES = [{"column": "score", "type": "continuous"}, {"column": "event", "type": "binary"}]


@pytest.fixture
def as_before(monkeypatch):
    """Inside it, tables are stored as plain columns. Outside, even a small one is packed."""
    monkeypatch.setattr("studies.record.packing.FEWEST_FLAG_CELLS", 0)

    @contextmanager
    def plain():
        with monkeypatch.context() as patch:
            patch.setattr("studies.record.packing.FEWEST_FLAG_CELLS", np.inf)
            patch.setattr("studies.intake.splitting.enumerated", lambda column: column)
            yield

    return plain


def with_flags(here):
    flags = {f"flag{number}": np.random.default_rng(number).integers(2, size=600) for number in range(9)}
    settings = {"covariates": dict.fromkeys(flags, "numeric")}
    here.write(cohort().with_columns(**flags), **settings)
    return settings


def test_a_custodians_source_is_recognised_beside_a_store_of_plain_columns(here, as_before):
    with as_before():
        here.ask("register", here.write(), "--key", "secret.key")
    here.ask("design", "trial.yaml")
    here.ask("freeze", "trial.yaml")
    here.ask("release", "trial.receipt.json", "--key", "secret.key", "-o", "token.json")
    here.ask("analyze", "trial.yaml", "--release", "token.json")
    assert here.ask("run", "trial.yaml")["state"] == "analyzed"
    here.write(cohort().with_columns(pl.col("site").reverse()))
    assert "(source file)" in here.ask("run", "trial.yaml", expect=3).message


def test_a_table_that_is_registered_again_keeps_its_layout(here, as_before):
    settings = with_flags(here)
    with as_before():
        here.ask("register", "trial.yaml")
    here.ask("design", here.edit(**settings, trial__outcomes=TWO_OUTCOMES))
    assert here.ask("run", "trial.yaml")["state"] == "analyzed"
    here.ask("verify", "trial", "--recompute")


def test_every_entry_is_held_against_its_table(here, as_before, monkeypatch):
    settings = with_flags(here)
    with as_before():
        here.ask("register", "trial.yaml")
    monkeypatch.setattr("studies.steps.sealing._artefact", lambda kind, frame, _: artefact_of(kind, frame))
    here.ask("register", here.edit(**settings, trial__outcomes=TWO_OUTCOMES))
    assert "have been altered" in here.ask("verify", "trial", expect=4).message


@pytest.mark.parametrize("change", ['"column" TYPE BLOB USING encode("column")', "code TYPE DOUBLE"])
def test_levels_of_another_type_are_damage(here, change):
    here.ask("register", here.write())
    table = next(name for (name,) in here.sql("SHOW TABLES") if name.endswith("_levels"))
    here.sql(f"ALTER TABLE {table} ALTER {change}")
    assert "have been altered" in here.ask("verify", "trial", expect=4).message


def test_levels_are_the_eligible_units_alone_in_order_and_stay_text_in_a_bundle(here):
    data = cohort().with_columns(
        site=pl.when(pl.col("age") < 40).then(pl.lit("nursery")).otherwise(pl.col("site").replace("west", "=1+1"))
    )
    here.run(data, trial__eligibility=[{"where": "age >= 40"}])
    table = next(name for (name,) in here.sql("SHOW TABLES") if name.endswith("_levels"))
    assert here.sql(f"SELECT level FROM {table}") == [("=1+1",), ("north",), ("south",)]
    here.ask("bundle", "trial", "--with-rows")
    rows = pl.read_csv(io.BytesIO(zipfile.ZipFile("trial.zip").read("units.csv")))
    assert set(rows["baseline.site"]) == {"'=1+1", "north", "south"}


def test_a_coded_column_that_becomes_an_earlier_outcome_is_queried_for_gaps(here):
    answers = np.random.default_rng(1).choice(["Yes", "NA"], 600)
    data = cohort().with_columns(before=answers, event=pl.col("event").replace_strict({0: "No", 1: "Yes"}))
    outcomes = [{"column": "event", "type": "binary", "event_value": "Yes"}]
    design = {"strategy": "difference_in_differences", "baseline": "before"}
    settings = {"trial__outcomes": outcomes, "trial__estimand": "ATT"}
    graph = "dag { age -> drug; age -> event; drug -> event; drug -> before }"
    here.ask(
        "register", here.write(data, **settings, covariates={"age": "numeric", "before": "categorical"}, dag=graph)
    )
    here.edit(**settings, covariates={}, design=design, analyses=[{"name": "primary", "estimator": "did"}])
    assert "may mean a missing value" in here.ask("design", "trial.yaml", expect=2).message
