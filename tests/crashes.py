"""Kills prespec at seeded points of a study's life: python -m tests.crashes [POINTS]

Each time the store must verify, and `run` must finish with the numbers of an undisturbed run.
"""

import collections
import contextlib
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support import Workspace, cohort

# The clock starts after the imports, so that the points fall within the study.
CHILD = """
import prespec.cli, prespec.workflow, prespec.views, reports.page, studies.steps.analyzing, studies.steps.freezing
print(flush=True)
prespec.cli.main()
"""


def run_until(folder, seconds):
    """Returns how long the process ran."""
    command = [sys.executable, "-c", CHILD, "run", "trial.yaml", "--store", "prespec.duckdb"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        started = time.monotonic()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(seconds)
        process.kill()
    return time.monotonic() - started


def survive(points, seed=0):
    """Returns how often each ledger event was the last one that a kill left."""
    shares, reached, lifetime, expected = random.Random(seed), collections.Counter(), None, None
    for point in range(points + 1):
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            here = Workspace(Path(folder))
            here.write(cohort(30_000))
            ran = run_until(folder, lifetime and lifetime * (point - shares.random()) / points)
            if lifetime and here.store.exists():
                here.ask("verify", "trial")
                reached[here.ask("log", "trial")["entries"][-1]["event"]] += 1
            elif lifetime:
                reached["nothing stored"] += 1
            finished = here.ask("run", "trial.yaml")
            lifetime, expected = lifetime or ran, expected or (finished["design"], finished["results"])
            assert (finished["design"], finished["results"]) == expected
            here.ask("verify", "trial", "--recompute")
    return reached


if __name__ == "__main__":
    print(dict(survive(int(sys.argv[1]) if len(sys.argv) > 1 else 100)))
