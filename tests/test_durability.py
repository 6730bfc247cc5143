import os
import shutil
import subprocess
import sys

import duckdb
import pytest

from studies import study
from studies.record import store
from tests import crashes
from tests.support import cohort

PRESPEC = [sys.executable, "-m", "prespec"]


def test_a_killed_run_leaves_a_store_that_verifies_and_finishes():
    assert crashes.survive(4).total() == 4


def test_the_unlock_is_on_record_before_any_estimate_exists(here, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(study, "run_analyses", lambda *_: sys.exit(9))
        here.run(expect=9)
    assert here.ask("log", "trial")["entries"][-1]["event"] == "unlocked"
    assert here.ask("run", "trial.yaml")["results"]["primary"]["prespecified"]


def test_a_busy_store_is_waited_for_and_then_named(here, monkeypatch):
    here.run()
    hold = "import duckdb, time; d = duckdb.connect('prespec.duckdb'); print(flush=True); input(); time.sleep(0.3)"
    with subprocess.Popen([sys.executable, "-c", hold], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with monkeypatch.context() as patch:
            patch.setattr(store, "SECONDS_TO_WAIT", 0.2)
            assert "is busy" in here.ask("status", "trial", expect=2).message
        holder.stdin.write(b"\n")
        holder.stdin.flush()
        assert here.ask("status", "trial")["state"] == "analyzed"


def test_two_processes_that_start_one_store_both_end_up_in_it(here):
    protocols = [here.write(cohort(seed=n), f"{n}.yaml", study=f"s{n}", data__source=f"{n}.csv") for n in range(2)]
    processes = [subprocess.Popen([*PRESPEC, "register", one], stdout=subprocess.DEVNULL) for one in protocols]
    assert [process.wait() for process in processes] == [0, 0]
    assert all(here.ask("run", one)["state"] == "analyzed" for one in protocols)


@pytest.mark.skipif(os.name != "posix", reason="limits on file size")
@pytest.mark.parametrize("registered", [False, True])
def test_a_full_disk_loses_nothing(here, registered):
    here.write(cohort(20_000))
    if registered:
        here.ask("register", "trial.yaml")
    limited = (
        "import resource, prespec.cli; resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)); prespec.cli.main()"
    )
    full = subprocess.run(
        [sys.executable, "-c", limited, "run", "trial.yaml"], capture_output=True, text=True, check=False
    )
    assert (full.returncode, "disk space" in full.stderr) == (2, True), full.stderr
    assert here.store.exists() == registered
    assert not list(here.folder.glob(".*"))
    assert here.ask("run", "trial.yaml")["state"] == "analyzed"
    here.ask("verify", "trial")


def test_a_lost_key_is_named_and_not_replaced(here):
    here.ask("register", here.write())
    shutil.move("prespec.duckdb.key", "mislaid")
    answer = here.ask("run", "trial.yaml", expect=3)
    assert "prespec.duckdb.key is missing" in answer.message and answer["state"] == "frozen"
    assert "is missing" in here.ask("register", here.edit("b.yaml", study="b"), expect=3).message
    shutil.move("mislaid", "prespec.duckdb.key")
    assert here.ask("run", "trial.yaml")["results"]["primary"]["prespecified"]


@pytest.mark.parametrize("name", ["cohort.csv", "empty", "other.duckdb"])
def test_a_file_that_is_not_a_store_is_left_alone(here, name):
    here.write()
    (here.folder / "empty").touch()
    with duckdb.connect("other.duckdb") as database:
        database.execute("CREATE TABLE mine AS SELECT 1")
    before = (here.folder / name).read_bytes()
    for command in ("run", "status", "verify"):
        assert "not a prespec store" in here.ask(command, "trial.yaml", "--store", name, expect=2).message
    assert (here.folder / name).read_bytes() == before


def test_a_store_from_a_newer_version_is_left_alone(here):
    here.run()
    here.sql("UPDATE store SET format = 99")
    before = here.store.read_bytes()
    assert "upgrade prespec" in here.ask("run", "trial.yaml", expect=2).message
    assert here.store.read_bytes() == before


def test_a_log_left_by_a_deleted_store_does_not_haunt_the_next(here):
    here.run()
    abandon = "import duckdb, os; d = duckdb.connect('prespec.duckdb'); d.execute('DELETE FROM ledger'); os._exit(0)"
    subprocess.run([sys.executable, "-c", abandon], check=True)
    assert (here.folder / "prespec.duckdb.wal").exists()
    here.store.unlink()
    here.ask("run", "trial.yaml")
    here.ask("verify", "trial")


def test_a_lack_of_memory_in_duckdb_is_not_called_damage_or_a_full_disk(here, monkeypatch):
    def exhausted(*_):
        raise duckdb.OutOfMemoryException("Out of Memory Error")

    here.ask("register", here.write())
    for name in ("quoted", "_write"):
        with monkeypatch.context() as patch:
            patch.setattr(store, name, exhausted)
            assert "too little memory" in here.ask("design", "trial", expect=2).message
