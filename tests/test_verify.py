"""Promise 5: any change to a store shows."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

from studies.record.ledger import ORIGIN, Entry

RELEASED = Path(__file__).parent / "released_stores"
ALTERED = {"VARCHAR": "{0} || ' '", "BLOB": "{0} || 'x'::BLOB", "DOUBLE": "coalesce({0}, 0) + 1e-12"}


@pytest.fixture
def finished(here):
    """With an abandoned design and a refusal, which are as much on record as the rest."""
    here.run(design__adjust={"method": "none"}, expect=3)
    here.ask("run", here.edit(design__adjust={"method": "stratification"}))
    here.ask("freeze", "trial", "-o", "receipt.json")
    shutil.copy(here.store, "intact")
    return here


def alterations(here):
    for (table,) in here.sql("SHOW TABLES"):
        last = f"WHERE rowid = (SELECT max(rowid) FROM {table})"
        for name, kind, *_ in here.sql(f"DESCRIBE {table}"):
            column = f'"{name}"'
            yield f"UPDATE {table} SET {column} = {ALTERED.get(kind, 'coalesce({0}, 0) + 1').format(column)} {last}"
        yield f"UPDATE {table} SET {column} = CASE WHEN {column} IS NULL THEN '1'::{kind} END WHERE rowid = 0"
        yield f"DELETE FROM {table} {last}"
        yield f"DELETE FROM {table} WHERE rowid = 0"
        yield f"INSERT INTO {table} FROM {table} LIMIT 1"
        yield f"ALTER TABLE {table} ADD COLUMN more INTEGER"
        yield f"ALTER TABLE {table} RENAME {column} TO other"
        yield f"DROP TABLE {table}"
        yield f"ALTER TABLE {table} RENAME TO real; CREATE VIEW {table} AS FROM real"
    yield "CREATE TABLE notes AS SELECT 1"
    yield "ALTER TABLE ledger ALTER position TYPE DECIMAL"
    yield f"DELETE FROM ledger; UPDATE store SET entries = 0, head = '{ORIGIN}'"
    yield f"ALTER TABLE {next(name for (name,) in here.sql('SHOW TABLES') if 'design' in name)} ALTER fate TYPE HUGEINT"


def test_every_alteration_of_every_table_fails_verification(finished):
    statements = list(alterations(finished))
    assert len(statements) > 70
    for statement in statements:
        shutil.copy("intact", finished.store)
        finished.sql(statement)
        answer = finished.ask("verify", "trial", expect=4)
        assert not answer["verified"]
        assert "table" in answer.message or "ledger" in answer.message or "view" in answer.message, statement


@pytest.mark.parametrize("kind", ["baseline", "vault", "design"])
def test_analyze_report_and_bundle_refuse_a_damaged_record(finished, kind):
    table = next(name for (name,) in finished.sql("SHOW TABLES") if name.startswith(kind))
    finished.sql(f"DELETE FROM {table} WHERE rowid = 0")
    for command in ("analyze", "report", "bundle", "run"):
        assert table in finished.ask(command, "trial.yaml", expect=4).message


def test_damaged_bytes_fail_verification(finished):
    content = finished.store.read_bytes()
    finished.store.write_bytes(content[:12288] + bytes(byte ^ 1 for byte in content[12288:]))
    assert "damaged" in finished.ask("verify", "trial", expect=4).message


def rebuild(here, change):
    """Rewrites the ledger as the store's owner could, with every hash made good."""
    entries = change([Entry(*row) for row in here.sql("FROM ledger ORDER BY position")])
    statements, previous = ["DELETE FROM ledger"], ORIGIN
    for position, entry in enumerate(entries, 1):
        entry = entry._replace(position=position, previous=previous)
        previous = entry.expected_hash
        cells = ", ".join("'" + str(cell).replace("'", "''") + "'" for cell in entry._replace(hash=previous))
        statements.append(f"INSERT INTO ledger VALUES ({cells})")
    here.sql(";".join([*statements, f"UPDATE store SET entries = {len(entries)}, head = '{previous}'"]))


def editing(event, change):
    def apply(entries):
        index = max(index for index, entry in enumerate(entries) if entry.event == event)
        body = json.loads(entries[index].body)
        change(body)
        return [*entries[:index], entries[index]._replace(body=json.dumps(body)), *entries[index + 1 :]]

    return apply


@pytest.mark.parametrize(
    ("change", "says"),
    [
        (lambda entries: [one for one in entries if one.event != "refused"], "place in the ledger"),
        (lambda entries: [one for one in entries if one.event != "frozen"], "cannot follow"),
        (editing("registered", lambda body: body["seal"].update(blinding="custodian")), "that the key signed"),
        (editing("unlocked", lambda body: body["token"]["release"].update(time="2001")), "not signed"),
    ],
)
def test_a_rebuilt_chain_is_caught_by_its_receipt_and_signatures(finished, change, says):
    rebuild(finished, change)
    assert says in finished.ask("verify", "trial", expect=4).message


def test_a_store_made_anew_does_not_continue_the_receipt(finished):
    finished.ask("verify", "trial", "--receipt", "receipt.json")
    finished.run(design__adjust={"method": "stratification"})
    finished.ask("verify", "trial")
    assert "does not continue" in finished.ask("verify", "trial", "--receipt", "receipt.json", expect=4).message


def test_a_receipt_survives_other_line_ends_but_no_edit(finished):
    receipt = finished.folder / "receipt.json"
    text = receipt.read_text()
    assert len(text) < 4000
    receipt.write_bytes(text.replace("\n", "\r\n").encode())
    finished.ask("verify", "trial", "--receipt", receipt)
    receipt.write_text(text.replace("stratification", "weighting"))
    assert "edited" in finished.ask("verify", "trial", "--receipt", receipt, expect=4).message


def test_a_forged_result_does_not_recompute(finished):
    rebuild(finished, editing("analyzed", lambda body: body["results"]["primary"].update(estimate=3.0)))
    message = finished.ask("verify", "trial", "--receipt", "receipt.json", "--recompute", expect=4).message
    assert "results.primary.estimate is 3.0 on record" in message


def test_a_post_hoc_result_cannot_be_relabelled(finished):
    finished.ask("amend", finished.edit(), "--reason", "Second thoughts")
    finished.ask("run", "trial.yaml")
    rebuild(finished, editing("analyzed", lambda body: body["results"]["primary"].update(prespecified=True)))
    assert "is post hoc" in finished.ask("verify", "trial", expect=4).message


def test_recompute_says_when_the_software_differs(finished):
    rebuild(finished, lambda entries: [*entries[:-1], entries[-1]._replace(software='{"numpy": "1.0"}')])
    assert "numpy was 1.0" in " ".join(finished.ask("verify", "trial", "--recompute")["findings"])


@pytest.mark.parametrize("folder", sorted(RELEASED.glob("format-*")), ids=lambda path: path.name)
def test_a_released_store_opens_whole_and_its_receipts_verify(here, folder):
    here.store.write_bytes(gzip.decompress((folder / "store.duckdb.gz").read_bytes()))
    for study, results in json.loads((folder / "results.json").read_text()).items():
        for receipt in folder.glob(f"{study}.*receipt.json"):
            here.ask("verify", study, "--receipt", receipt, "--recompute")
        here.ask("bundle", study, "--with-rows")
        found = here.ask("analyze", study, "--release", folder / f"{study}.token.json")["results"]
        assert {name: one["prespecified"] for name, one in found.items()} == {
            name: one[1] for name, one in results.items()
        }
        assert [one["estimate"] for one in found.values()] == pytest.approx([one[0] for one in results.values()])
