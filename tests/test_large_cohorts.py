"""What only a large or wide cohort brings into play, tried on small ones by lowering the thresholds."""

import shutil

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import prespec
from benchmarks.cohorts import write_cohort
from benchmarks.jobs import further_columns, write_job
from designer.adjustment.matching.kernels.greedy import match_greedily
from designer.adjustment.matching.kernels.line import choose_suppliers, prune_to_stars
from prespec_core import regression
from prespec_core.boosting import Boosting
from prespec_core.columns import Numeric
from prespec_core.model_matrix import ModelMatrix
from prespec_core.regressors import Examples, Ridge
from prespec_core.terms import main_effects
from studies.record.packing import artefact_of, pack, unpack
from studies.steps import designing
from tests.support import cohort

AS_IF_LARGE = {
    "analyzer.inference.MOST_UNITS_DRY_IN_FULL": 10,
    "prespec_core.blocks.FEWEST_PAIRS_COMPILED": 0,
    "prespec_core.linear_algebra.PANEL": 8,
    "prespec_core.model_matrix.BLOCK_ROWS": 100,
    "prespec_core.regression.FEWEST_PILOT_ROWS": 500,
    "prespec_core.regression.PILOT_EVENTS_A_COLUMN": 2,
    "studies.custody.vault.UNITS_IN_A_PART": 700,
    "studies.record.packing.FEWEST_FLAG_CELLS": 0,
}
AS_IF_WIDE = {
    "prespec_core.model_matrix.FEWEST_SPARSE_COLUMNS": 3,
    "prespec_core.model_matrix.MOST_FILLED": 0.3,
    "prespec_core.model_matrix.SPLIT_BLOCK_ROWS": 700,
}
JOBS = ("binary_aipw", "tmle", "entropy_balancing", "cbps", "three_arms", "dose", "subgroups", "marginal", "cox")
JOBS += ("instrument", "two_periods", "front_door", "outside_sample")


@pytest.mark.parametrize("job", JOBS)
def test_the_ways_of_large_and_wide_cohorts_give_the_same_numbers(here, monkeypatch, job):
    protocol, found = write_job(here.folder, write_cohort(here.folder, 2000, "claims", further_columns), job), []
    for number, thresholds in enumerate(({}, AS_IF_LARGE, AS_IF_WIDE)):
        for name, value in thresholds.items():
            monkeypatch.setattr(name, value)
        found.append(prespec.Study(protocol, store=f"{number}.duckdb").run().results.select("estimate", "se"))
    assert found[0].null_count().sum_horizontal().item() == 0
    for other in found[1:]:
        np.testing.assert_allclose(other.to_numpy(), found[0].to_numpy(), rtol=1e-6)


def with_flags(size=300):
    random = np.random.default_rng(1)
    flags = {f"flags_{number}": random.integers(2, size=size, dtype=np.int8) for number in range(70)}
    return cohort(size).with_columns(**flags), {"data__source": "cohort.parquet", "data__keep": list(flags)}


def test_packed_columns_come_back_as_they_were():
    frame = with_flags()[0].cast({pl.Int64: pl.Int8}, strict=False)
    levels = pl.Enum(["", "=1+1", "north", "south", "unused", "west"])
    frame = frame.with_columns(
        pl.col("site").cast(levels).shift(3), SITE=pl.col("site"), FLAGS_1=pl.col("drug").shift()
    )
    artefact = artefact_of("baseline", frame).model_copy(update={"flags": [f"flags_{k}" for k in range(70)]})
    tables = pack(frame, artefact)
    assert tables[0].width == frame.width - 70 + 2
    again = unpack(tables, artefact)
    assert again.equals(frame) and again.schema == frame.schema


def test_no_bit_or_code_of_a_packed_table_can_change_unseen(here, monkeypatch):
    monkeypatch.setattr("studies.record.packing.FEWEST_FLAG_CELLS", 0)
    data, settings = with_flags()
    here.run(data, **settings, design__gates={"max_smd": 0.5})
    here.ask("verify", "trial", "--recompute")
    table = next(name for (name,) in here.sql("SHOW TABLES") if name.startswith("baseline"))
    shutil.copy(here.store, "intact")
    for statement in (
        *(f"UPDATE {table} SET flags_1 = xor(flags_1, 1::BIGINT << {bit}) WHERE rowid = 7" for bit in (0, 7, 8, 62)),
        *(f"UPDATE {table} SET site = {code} WHERE rowid = 7" for code in ("(site + 1) % 3", "3", "-1", "NULL")),
        f"UPDATE {table} SET flags_0 = NULL WHERE rowid = 7",
        f"ALTER TABLE {table} ALTER site TYPE BIGINT",
        f"INSERT INTO {table}_levels VALUES ('site', 3, 'zzz')",
        f"INSERT INTO {table}_levels VALUES ('other', 0, 'a note')",
        f"UPDATE {table}_levels SET level = 'north'",
        f"UPDATE {table}_levels SET level = NULL WHERE code = 0",
        f"UPDATE {table}_levels SET code = 2 - code",
    ):
        shutil.copy("intact", here.store)
        here.sql(statement)
        assert table in here.ask("verify", "trial", expect=4).message, statement


@pytest.mark.parametrize("trouble", ["none", "rare", "separated", "heavy tail", "periodic"])
def test_the_quick_logistic_fit_is_newtons(trouble):
    random, size = np.random.default_rng(5), 60_000
    x, other = random.normal(size=size), random.normal(size=size)
    if trouble in ("rare", "separated"):
        other = (np.arange(size) % 4001 == 0) * 1.0
    other = {"heavy tail": np.exp(3 * other), "periodic": other * np.where(np.arange(size) % 12, 9, 1)}.get(
        trouble, other
    )
    response = (random.random(size) < expit(x - 1 + np.tanh(other))) | ((other == 1) & (trouble == "separated"))
    matrix = ModelMatrix.of(main_effects("xo"), {"x": Numeric(x), "o": Numeric(other)}, size)
    quick, plain = regression.fit_chances(matrix, response), regression.fit_logistic(matrix, response)
    assert quick.bread.size == 0 or trouble != "none"
    assert np.array_equal(quick.separated(), plain.separated()) and plain.separated().any() == (trouble == "separated")
    np.testing.assert_allclose(*(expit(matrix.combine(fit.coefficients)) for fit in (quick, plain)), atol=1e-6)


@pytest.mark.parametrize("is_binary", [False, True])
@pytest.mark.parametrize("regressor", [Ridge((1, 30)), Boosting()], ids=["ridge", "boosting"])
def test_a_learner_on_mostly_empty_columns_is_the_dense_one(monkeypatch, regressor, is_binary):
    random = np.random.default_rng(6)
    table = np.column_stack([random.normal(size=900), 9 * (random.random((900, 120)) < 0.04)]).astype(np.float32)
    response = table[:, 0] + table[:, 1] * table[:, 0] + np.abs(2 * table[:, 0]) + random.normal(size=900)
    examples = Examples(table, response > 0 if is_binary else response, random.uniform(0.5, 1.5, 900), np.zeros(900))
    parts = examples.take(np.arange(900) < 700), examples.take(np.arange(900) >= 700)
    sparse = regressor.fit(*parts, 0)(table)
    for module in ("blocks", "trees"):
        monkeypatch.setattr(f"prespec_core.{module}.FEWEST_SPARSE_COLUMNS", 1000)
    np.testing.assert_allclose(sparse, regressor.fit(*parts, 0)(table), atol=1e-8)


def test_loops_give_the_same_answer_interpreted_and_compiled(monkeypatch):
    random = np.random.default_rng(7)
    score, pool = random.normal(size=90).round(1), np.sort(random.normal(size=200).round(1))
    flags, group = random.random((2, 200)) < 0.7, np.zeros(200, np.int64)
    greedy = score, group[:90], np.searchsorted(pool, score) + 1, flags[0, :90], np.pad(pool, 1)
    calls = [
        (match_greedily, (*greedy, np.pad(group, 1, constant_values=-1), 0.2, 2)),
        (choose_suppliers, (pool, group, flags[0], flags[0])),
        (prune_to_stars, (np.arange(90), random.integers(90, size=90), 90)),
    ]
    monkeypatch.setattr("prespec_core.compiling.STEPS_WORTH_COMPILING", -1)
    for function, arguments in calls:
        assert np.array_equal(function(*arguments), function.__wrapped__(*arguments))


def test_a_design_that_is_refused_while_the_store_is_written_goes_on_record(here):
    data = cohort().with_columns(smoker=pl.col("drug"))
    assert "perfectly predicted" in here.run(data, expect=3).message
    assert [one["event"] for one in here.ask("log", "trial")["entries"]] == ["protocol", "registered", "refused"]


def test_running_out_of_memory_is_named_and_is_no_part_of_the_record(here, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(designing, "build_design", lambda *_: np.empty(2**55))
        assert "too little memory" in here.run(expect=2).message
    assert [one["event"] for one in here.ask("log", "trial")["entries"]] == ["protocol", "registered"]
    assert here.ask("run", "trial.yaml")["state"] == "analyzed"
