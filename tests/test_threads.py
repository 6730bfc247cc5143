"""Process-wide and per-thread settings, which must not depend on how the work is shared out."""

import importlib
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest

from prespec_core.arrays import guarded_arithmetic
from prespec_core.errors import Refusal
from prespec_core.native_threads import reproducible_learning
from prespec_core.parallel import in_parallel, share_out


@pytest.mark.parametrize("threads", "12")
def test_an_overflow_is_refused_on_any_thread(threads, monkeypatch):
    monkeypatch.setenv("PRESPEC_THREADS", threads)
    with pytest.raises(Refusal, match="overflow"), guarded_arithmetic():
        list(in_parallel(np.exp, [1.0, 1000.0]))


def test_a_learner_that_finishes_leaves_the_settings_of_another():
    for module in (one := "sklearn.linear_model", other := "sklearn.neural_network"):
        importlib.import_module(module)  # which adds filters of its own
    before = list(warnings.filters)
    with ExitStack() as first:
        first.enter_context(reproducible_learning(one))
        with reproducible_learning(other):
            first.close()
            assert warnings.filters[0][0] == "ignore" and warnings.filters[0][2] is Warning
    assert warnings.filters == before


@pytest.mark.parametrize(("outcomes", "pools"), [(2, [8, 8]), (8, [2] * 8), (16, [])])
def test_tasks_that_share_their_own_work_out_divide_the_threads(monkeypatch, outcomes, pools):
    """Each of a placebo's runs holds a design, and each fold a table, so their number at once bounds the memory."""
    sizes = []
    monkeypatch.setenv("PRESPEC_THREADS", "8")
    monkeypatch.setattr(
        "prespec_core.parallel.ThreadPoolExecutor", lambda size: sizes.append(size) or ThreadPoolExecutor(size)
    )
    found = share_out(lambda _, base: share_out(pow, base, range(20), "Inner"), None, range(outcomes), "Outer")
    assert found == [[base**power for power in range(20)] for base in range(outcomes)]
    assert sizes[1:] == pools


def test_a_long_task_stops_when_its_pool_is_abandoned(monkeypatch):
    monkeypatch.setenv("PRESPEC_THREADS", "2")
    started, pieces = threading.Event(), []

    def task(number):
        if not number:
            started.wait()
            raise KeyboardInterrupt
        for _ in range(5000):
            started.set()
            pieces.extend(in_parallel(time.sleep, [0.001]))

    with pytest.raises(KeyboardInterrupt):
        list(in_parallel(task, range(2)))
    assert len(pieces) < 5000
