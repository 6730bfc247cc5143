"""Times every design, estimator, strategy and command on cohorts of several shapes and sizes, with no peer.

Each cell has the seconds of a whole command, then those of the same call from Python in a process that has already run
a small study. A job is a whole `run`. The other commands are timed in turn, on one study by weighting.
"""

import argparse
import contextlib
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import prespec
from benchmarks.cohorts import SHAPES, write_cohort
from benchmarks.jobs import JOBS, further_columns, write_job

MOST_GROWTH = 1.2
# Each command's arguments, and its call from Python.
RUN = {"run": ([], lambda study: study.run())}
STEPS = {
    "register": ([], lambda study: study.register()),
    "design": ([], lambda study: study.design()),
    "rehearse": (["--runs", "10"], lambda study: study.rehearse(runs=10)),
    "freeze": ([], lambda study: study.freeze()),
    "analyze": ([], lambda study: study.analyze()),
    "report": ([], lambda study: study.report()),
    "export": (["-o", "design.parquet"], lambda study: study.export("design.parquet")),
    "bundle": ([], lambda study: study.bundle()),
    "verify": (["--recompute"], lambda study: study.verify(recompute=True)),
}


def by_command(protocol, name, timeout):
    words = [sys.executable, "-m", "prespec", name, protocol, *(RUN | STEPS)[name][0]]
    subprocess.run(words, check=True, capture_output=True, timeout=timeout)


def by_call(protocol, name, _):
    (RUN | STEPS)[name][1](prespec.Study(protocol))


def timed(protocol, commands, how, timeout):
    """In a new store. Nothing is run after a command that fails."""
    cells = dict.fromkeys(commands, "")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name in commands:
            started = time.perf_counter()
            try:
                how(protocol, name, timeout)
            except subprocess.TimeoutExpired:
                return cells | {name: f"over {timeout:g}"}
            except subprocess.CalledProcessError as error:
                print(protocol, error.stderr.decode()[-400:], file=sys.stderr)
                return cells | {name: "refused" if error.returncode > 1 else "failed"}
            cells[name] = f"{time.perf_counter() - started:.1f}"
    return cells


def cells_of(protocol, commands, asked):
    whole = timed(protocol, commands, by_command, asked.timeout)
    if asked.no_api or not all(cell[:1].isdigit() for cell in whole.values()):
        return whole
    return {name: f"{whole[name]} / {call}" for name, call in timed(protocol, commands, by_call, None).items()}


def cohort_in(scratch, rows, shape):
    folder = Path(tempfile.mkdtemp(dir=scratch))
    return folder, write_cohort(folder, rows, shape, further_columns)


def steep_growth(label, columns, cells):
    """Says where a command takes more than 1.2 times as long a row as it did on the next smaller cohort."""
    timed_cells = [
        (*column, cell.split()[0]) for column, cell in zip(columns, cells, strict=True) if cell[:1].isdigit()
    ]
    for (rows, shape, seconds), (more, same, longer) in pairwise(timed_cells):
        if shape == same and float(longer) / float(seconds) > MOST_GROWTH * more / rows:
            print(
                f"{label} on {shape} grows {float(longer) / float(seconds):.0f}-fold from {rows:,} rows",
                file=sys.stderr,
            )


def main():
    parser, jobs = argparse.ArgumentParser(description=__doc__), [*JOBS, "commands"]
    parser.add_argument("--rows", type=lambda text: int(float(text)), nargs="+", default=[2000, 100_000, 1_000_000])
    parser.add_argument("--shapes", choices=SHAPES, nargs="+", default=SHAPES)
    parser.add_argument("--only", choices=jobs, nargs="+", default=jobs)
    parser.add_argument("--timeout", type=float, default=120)
    parser.add_argument("--no-api", action="store_true")
    asked = parser.parse_args()
    columns = [(rows, shape) for shape in asked.shapes for rows in asked.rows]
    print("| job | " + " | ".join(f"{shape}, {rows:,}" for rows, shape in columns) + " |")
    print("| --- " * (1 + len(columns)) + "|")
    with tempfile.TemporaryDirectory() as scratch:
        small, cohorts = cohort_in(scratch, 2000, "claims"), [cohort_in(scratch, *column) for column in columns]
        for job in asked.only:
            study, commands = ("weighting", STEPS) if job == "commands" else (job, RUN)
            if not asked.no_api:  # loads the job's libraries here
                timed(write_job(*small, study), RUN, by_call, None)
            found = [cells_of(write_job(*cohort, study), commands, asked) for cohort in cohorts]
            for name in commands:
                label = f"`{name}`" if job == "commands" else job
                print(f"| {label} | " + " | ".join(cells[name] for cells in found) + " |", flush=True)
                steep_growth(label, columns, [cells[name] for cells in found])


if __name__ == "__main__":
    main()
