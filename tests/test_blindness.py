"""Promise 1: the design does not depend on the outcomes, and nothing stored gives them away."""

import re
import struct

import numpy as np
import polars as pl
import pytest

from prespec_core.model_matrix import BLOCK_ROWS
from tests.support import cohort
from tests.test_designs import METHODS

OUTCOMES = [{"column": "score", "type": "continuous", "missing": "weight"}, {"column": "event", "type": "binary"}]


def blind_view(here, data, store, **changes):
    here.ask("register", here.write(data, trial__outcomes=OUTCOMES, **changes), "--store", store)
    design = here.ask("design", "trial", "--store", store)["design"]
    here.ask("report", "trial", "--store", store)
    figures = re.findall("<svg.*?</svg>", (here.folder / "trial.html").read_text())
    vault = here.sql("SELECT table_name FROM duckdb_tables() WHERE table_name LIKE 'vault%'", store)[0][0]
    baseline = here.sql("SELECT table_name FROM duckdb_tables() WHERE table_name LIKE 'baseline%'", store)[0][0]
    return (
        design,
        figures,
        here.sql(f"FROM {baseline}", store),
        here.sql(f"SELECT octet_length(ciphertext) FROM {vault}", store),
    )


@pytest.mark.parametrize("has_id", [True, False])
@pytest.mark.parametrize(("seed", "method"), list(enumerate(METHODS)))
def test_other_outcomes_and_another_row_order_leave_all_the_same(here, seed, method, has_id):
    random = np.random.default_rng(seed)
    data = cohort(300, seed).with_columns(pl.col("age") // 10)  # ties are where an order could matter
    changes = {"trial__estimand": "ATT", "design__adjust": {"method": method}, "data__id": "person" if has_id else None}
    original = blind_view(here, data, "original.duckdb", **changes)
    replaced = pl.Series(
        np.where(random.random(300) < 0.3, np.nan, 1e6 * random.standard_cauchy(300)), nan_to_null=True
    )
    for name, other in {
        "replaced": data.with_columns(score=replaced, event=0),
        "permuted": data.with_columns(pl.col("score", "event").gather(random.permutation(300))),
        "shuffled": data[random.permutation(300)],
        "sorted": data.sort("score"),
    }.items():
        assert blind_view(here, other, f"{name}.duckdb", **changes) == original, name


def test_threads_and_the_file_format_do_not_change_the_design(here, monkeypatch):
    data, views = cohort(7 * BLOCK_ROWS), []
    for threads, source in ((1, "cohort.csv"), (3, "cohort.parquet")):
        monkeypatch.setenv("PRESPEC_THREADS", str(threads))
        views.append(blind_view(here, data, f"{threads}.duckdb", data__source=source)[0])
    assert views[0] == views[1]


def test_the_fingerprint_does_follow_the_design(here):
    prints = {
        here.run(**changes)["design"]["fingerprint"] for changes in ({}, {"trial__estimand": "ATT"}, {"title": "Other"})
    }
    assert len(prints) == 2


def spellings(value):
    return [
        struct.pack("<d", value),
        struct.pack(">d", value),
        struct.pack("<q", round(value * 1e6)),
        f"{value:.6f}"[:-1].encode(),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_no_outcome_value_is_in_any_file_or_message_before_the_unlock(here, seed, monkeypatch):
    random = np.random.default_rng(seed)
    secrets = {name: random.uniform(1e5, 1e6, 400).round(6) for name in ("score", "later", "consequence")}
    monkeypatch.setenv("TMPDIR", str(here.folder))
    here.write(
        cohort(400, seed).with_columns(**secrets),
        data__derive={"gain": "later - age", "twice": "2 * score"},
        trial__outcomes=[{"column": name, "type": "continuous"} for name in ("score", "gain")],
        covariates__consequence="numeric",
        dag="dag { {age smoker site} -> {drug score gain}; drug -> {score gain}; score -> consequence }",
    )
    seen = []

    def look(*_):
        files = [path for path in here.folder.rglob("*") if path.is_file() and path.name != "cohort.csv"]
        seen.extend(path.read_bytes() for path in files)

    # Looking just before the store closes also catches its write-ahead log.
    from studies.record.store import Store

    close = Store.close
    monkeypatch.setattr(Store, "close", lambda store: (look(), close(store)))
    for step in ("register", "design", "freeze", "report", "status", "log", "bundle"):
        seen.append(here.ask(step, "trial.yaml").out.encode())
    here.ask("export", "trial", "-o", "design.csv")
    look()
    for (table,) in here.sql("SELECT table_name FROM duckdb_tables()"):  # DuckDB compresses what it stores
        seen.append(repr(here.sql(f"FROM {table}")).encode())

    everything = b"".join(set(seen))
    values = [value for column in (*secrets.values(), 2 * secrets["score"]) for value in column[:25]]
    assert not [value for value in values if any(spelling in everything for spelling in spellings(value))]
    assert spellings(secrets["score"][0])[-1] in (here.folder / "cohort.csv").read_bytes()


def test_no_stored_digest_can_be_matched_by_trying_values(here):
    """Two stores of the very same file share no digest, except those of the protocol and the baseline."""
    digests = []
    for store in ("one.duckdb", "two.duckdb"):
        seal = (
            here.ask("register", here.write(), "--store", store)
            and here.ask("log", "trial", "--store", store)["entries"][1]["details"]["seal"]
        )
        digests.append(set(re.findall("[0-9a-f]{16,}", str(here.sql("FROM ledger", store)))))
    harmless = {seal["protocol_digest"], seal["baseline_digest"], seal["baseline_digest"][:16], "0" * 64}
    assert digests[0] & digests[1] == harmless


def test_without_an_id_the_files_order_does_not_reach_the_result(here):
    tied = {"data__id": None, "covariates": {"smoker": "numeric"}, "trial__estimand": "ATT"}
    matched = {**tied, "design__adjust": {"method": "nearest"}}
    assert here.run(cohort(), **matched).estimate == here.run(cohort().sort("score"), **matched).estimate
