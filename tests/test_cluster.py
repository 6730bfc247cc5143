"""Work on a loopback Dask cluster gives the same numbers, survives a lost worker, and is sent no secret."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from prespec import cluster
from tests.support import cohort

distributed = pytest.importorskip("distributed")
pytestmark = [pytest.mark.xdist_group("cluster"), pytest.mark.filterwarnings("ignore::ResourceWarning")]

RESAMPLED = {"name": "primary", "estimator": "difference", "variance": "bootstrap"}


@pytest.fixture(scope="module")
def loopback():
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **settings) as started:
        yield started


def whole_study(here, store, *options):
    for step in (("register",), ("rehearse", "--runs", 10, *options), ("run", *options)):
        answer = here.ask(step[0], "trial.yaml", *step[1:], "--store", store)
    return answer["design"], answer["rehearsal"], answer["results"]


@pytest.mark.parametrize(
    "changes",
    [
        {
            "design__search": "auto",
            "trial__outcomes": [{"column": "score", "type": "continuous"}, {"column": "event", "type": "binary"}],
            "analyses": [{"name": "a", "estimator": "aipw"}, {"name": "b", "estimator": "tmle", "outcome": "event"}],
        },
        {"design__propensity": {"model": "lasso"}, "analyses": [{"name": "a", "estimator": "dml", "model": "linear"}]},
    ],
)
def test_a_cluster_gives_the_same_numbers(here, loopback, changes):
    here.write(**changes)
    assert whole_study(here, "far.duckdb", "--scheduler", loopback.scheduler_address) == whole_study(
        here, "near.duckdb"
    )


def test_data_go_once_no_key_goes_and_no_outcome_before_the_unlock(here, loopback, monkeypatch):
    sent, held = {}, cluster._Cluster._held

    def spy(self, content):
        future = held(self, content)
        sent.setdefault(future.key, (bytes(content), set()))[1].add(id(future))
        return future

    monkeypatch.setattr(cluster._Cluster, "_held", spy)
    data, far = cohort(2500), ("--scheduler", loopback.scheduler_address)
    here.ask("register", here.write(data, analyses=[{**RESAMPLED, "resamples": 50}]))
    here.ask("rehearse", "trial", "--runs", 10, *far)
    assert all(len(futures) == 1 for _, futures in sent.values())
    here.ask("freeze", "trial", *far)

    def holds(secret):
        return any(secret in content for content, _ in sent.values())

    assert holds(np.float64(data["age"][0]).tobytes()) and not holds(np.float64(data["score"][0]).tobytes())
    here.ask("analyze", "trial", *far)
    assert holds(np.float64(data["score"][0]).tobytes())
    secret = json.loads((here.folder / "prespec.duckdb.key").read_text().splitlines()[0])["secret"]
    token = json.loads(here.sql("SELECT body FROM ledger WHERE event = 'unlocked'")[0][0])["token"]
    for key in (secret, *token["release"]["keys"].values()):
        assert not holds(key.encode()) and not holds(bytes.fromhex(key))


def wait_until_busy(loopback):
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        for worker in list(loopback.scheduler.workers.values()):
            if any("run_batch" in str(task.key) for task in list(worker.processing)):
                return worker.address
        time.sleep(0.005)
    raise AssertionError("No work reached the cluster.")


def test_a_worker_killed_midway_changes_nothing(here, loopback):
    here.write(analyses=[{**RESAMPLED, "resamples": 300}])
    near, killed = here.ask("run", "trial.yaml", "--store", "near.duckdb")["results"], []
    here.ask("register", "trial.yaml"), here.ask("design", "trial"), here.ask("freeze", "trial")

    def kill():
        address = wait_until_busy(loopback)
        killed.extend(nanny.pid for nanny in loopback.workers.values() if nanny.worker_address == address)
        os.kill(killed[0], signal.SIGKILL)

    (killer := threading.Thread(target=kill)).start()
    far = here.ask("analyze", "trial", "--scheduler", loopback.scheduler_address)["results"]
    killer.join()
    assert killed and far == near


@pytest.mark.parametrize("on_cluster", [False, True])
def test_an_interrupt_stops_long_work_and_leaves_the_store_whole(here, loopback, on_cluster):
    here.ask("register", here.write(analyses=[{**RESAMPLED, "resamples": 100_000}]))
    here.ask("design", "trial"), here.ask("freeze", "trial")
    far = ["--scheduler", loopback.scheduler_address] * on_cluster
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parent.parent)}
    with subprocess.Popen(
        [sys.executable, "-m", "prespec", "analyze", "trial", *far], stderr=subprocess.PIPE, text=True, env=environment
    ) as running:
        if on_cluster:
            wait_until_busy(loopback)
        else:
            next(line for line in running.stderr if "Resampling" in line)
        running.send_signal(signal.SIGINT)
        message = running.communicate(timeout=60)[1]
    assert running.returncode == 130 and "Traceback" not in message
    assert here.ask("verify", "trial")["state"] == "frozen"
