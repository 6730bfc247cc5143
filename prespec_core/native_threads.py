"""Holds BLAS and OpenMP to one thread: they split sums by their thread count, which changes their rounding."""

import importlib
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

_lock = threading.Lock()


@cache
def _pools(module: str) -> Any:
    from threadpoolctl import ThreadpoolController

    importlib.import_module(module)  # the controller only finds libraries that are loaded
    return ThreadpoolController()


class _Hold:
    """These settings are the whole process's, so the first thread in makes them and the last one out undoes them."""

    def __init__(self, *, quiet: bool) -> None:
        self.quiet, self.holders, self.modules, self.undo = quiet, 0, set[str](), ExitStack()

    @contextmanager
    def of(self, module: str) -> Iterator[None]:
        with _lock:
            if module not in self.modules:
                self.undo.enter_context(_pools(module).limit(limits=1, user_api="blas"))
                self.modules.add(module)
                if self.quiet:  # scikit-learn resets the filters in passing, so also record
                    self.undo.enter_context(warnings.catch_warnings(record=True))
                    warnings.simplefilter("ignore")
            self.holders += 1
        try:
            yield
        finally:
            with _lock:
                self.holders -= 1
                if not self.holders:
                    self.modules.clear()
                    self.undo.close()


# Learners share their pools, so one that finishes must not undo the settings under another.
_arithmetic, _learning = _Hold(quiet=False), _Hold(quiet=True)


@contextmanager
def reproducible_arithmetic() -> Iterator[None]:
    with _arithmetic.of("numpy"):
        yield


@contextmanager
def reproducible_learning(module: str | None) -> Iterator[None]:
    """Also for the pools of a learner's module, whose warnings about stopping at a fixed number of steps are hushed."""
    with reproducible_arithmetic(), ExitStack() as stack:
        if module:
            stack.enter_context(_learning.of(module))
            # Unlike BLAS's, this limit belongs to the thread that sets it.
            stack.enter_context(_pools(module).select(user_api="openmp").limit(limits=1))
        yield
