"""Times whole processes, side by side."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Measured:
    seconds: float
    gigabytes: float
    output: str


def run_once(command: Sequence[object]) -> Measured:
    """In a new folder, so that prespec starts from a fresh store."""
    words = [str(word) for word in command]
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(words, cwd=folder, stdout=subprocess.PIPE, stderr=errors, text=True)
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            errors.seek(0)
            raise SystemExit(f"{command} failed:\n{errors.read()}")
    return Measured(seconds, usage.ru_maxrss / 1e6, output)


def side_by_side(commands: Mapping[str, Sequence[object]], runs: int) -> dict[str, Measured]:
    """Medians of alternating runs, so that a drift in the machine's speed falls on every side."""
    rounds = [{name: run_once(command) for name, command in commands.items()} for _ in range(runs)]
    return {
        name: Measured(
            statistics.median(one[name].seconds for one in rounds),
            statistics.median(one[name].gigabytes for one in rounds),
            rounds[-1][name].output,
        )
        for name in commands
    }
