"""Times every design, estimator and command on cohorts of several shapes and sizes, with no peer.

Each cell has the seconds of a whole command, then those of the same call from Python in a process that has already run
a small study. A command other than `run` is timed on a study that has come as far as it needs.
"""

import argparse
import contextlib
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import prespec
from benchmarks.cohorts import SHAPES, write_cohort, write_protocol


def _matched(**adjust):
    return {"estimand": "ATT", "design": {"adjust": adjust}}


LEARNERS = ("gradient_boosting", "random_forest", "lasso", "neural_network")
STUDIES = {
    **{name: {"design": {"adjust": {"method": name}}} for name in ("weighting", "entropy_balancing", "cbps")},
    "stratification": {"design": {"adjust": {"method": "stratification"}}},
    "nearest": _matched(method="nearest", caliper=0.2),
    "replacement": _matched(method="nearest", replace=True),
    "mahalanobis": _matched(method="nearest", distance="mahalanobis", caliper=0.2),
    **{name: _matched(method=name) for name in ("optimal", "full")},
    **{name: {"design": {"propensity": {"model": name}}} for name in LEARNERS},
    "search": {"design": {"search": "auto"}},
    **{name: {"estimator": name} for name in ("regression", "standardization", "propensity_standardization", "aipw")},
    **{name: {"estimator": name} for name in ("tmle", "g_estimation", "dml", "t_learner", "dr_learner", "tarnet")},
    "msm": {"estimator": "msm", "modifiers": ["region"]},
    "subgroups": {"estimator": "aipw", "subgroups": ["region"]},
    "bootstrap": {"variance": "bootstrap", "resamples": 50},
    "sensitivity": {"sensitivity": ["e_value", "marginal"]},
}
# Each command's arguments, and its call from Python.
COMMANDS = {
    "run": ([], lambda study: study.run()),
    "rehearse": (["--runs", "10"], lambda study: study.rehearse(runs=10)),
    "report": ([], lambda study: study.report()),
    "export": (["-o", "design.parquet"], lambda study: study.export("design.parquet")),
    "verify": (["--recompute"], lambda study: study.verify(recompute=True)),
}


def _cpu_seconds():
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def timed(protocol, command, from_python, asked):
    arguments, call = COMMANDS[command]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        study = prespec.Study(protocol)
        try:
            if command != "run":
                study.register() if command == "rehearse" else study.run()
            clock = _cpu_seconds if asked.cpu else time.perf_counter
            started = clock()
            if from_python:
                call(study)
            else:
                words = [sys.executable, "-m", "prespec", command, protocol, *arguments]
                subprocess.run(words, check=True, capture_output=True, timeout=asked.timeout)
        except subprocess.TimeoutExpired:
            return f"over {asked.timeout:g}"
        except (subprocess.CalledProcessError, prespec.PrespecError) as error:
            print(getattr(error, "stderr", b"").decode()[-300:] or error, file=sys.stderr)
            return "refused"
    return f"{clock() - started:.1f}"


def cell(folder, plain, job, asked):
    protocol = write_protocol(folder / "speed.yaml", plain, **STUDIES.get(job, {}))
    command = job if job in COMMANDS else "run"
    whole = timed(protocol, command, False, asked)
    return whole if asked.no_api or not whole[0].isdigit() else f"{whole} / {timed(protocol, command, True, asked)}"


def main():
    parser, jobs = argparse.ArgumentParser(description=__doc__), [*STUDIES, *list(COMMANDS)[1:]]
    parser.add_argument("--rows", type=lambda text: int(float(text)), nargs="+", default=[2000, 100_000, 1_000_000])
    parser.add_argument("--shapes", choices=SHAPES, nargs="+", default=SHAPES)
    parser.add_argument("--only", choices=jobs, nargs="+", default=jobs)
    parser.add_argument("--timeout", type=float, default=120)
    parser.add_argument("--cpu", action="store_true", help="CPU seconds, for a busy machine")
    parser.add_argument("--no-api", action="store_true")
    asked = parser.parse_args()
    print(
        "| shape | job | "
        + " | ".join(f"{rows:,}" for rows in asked.rows)
        + " |\n"
        + "| --- " * (2 + len(asked.rows))
        + "|"
    )
    with tempfile.TemporaryDirectory() as scratch:
        small = write_cohort(Path(scratch), 2000)
        for shape in asked.shapes:
            folders = [Path(tempfile.mkdtemp(dir=scratch)) for _ in asked.rows]
            cohorts = [
                (folder, write_cohort(folder, rows, shape)) for folder, rows in zip(folders, asked.rows, strict=True)
            ]
            for job in asked.only:
                if not asked.no_api:  # loads the job's libraries here, and fills numba's cache
                    timed(
                        write_protocol(Path(scratch) / "speed.yaml", small, **STUDIES.get(job, {})), "run", True, asked
                    )
                print(
                    f"| {shape} | {job} | " + " | ".join(cell(*one, job, asked) for one in cohorts) + " |", flush=True
                )


if __name__ == "__main__":
    main()
