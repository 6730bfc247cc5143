"""Holds BLAS and OpenMP to one thread: they split sums by their thread count, which changes their rounding."""

import importlib
import threading
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

_lock, _holders, _undo = threading.Lock(), Counter[str](), dict[str, ExitStack]()


@cache
def _pools(module: str) -> Any:
    from threadpoolctl import ThreadpoolController

    importlib.import_module(module)  # the controller only finds libraries that are loaded
    return ThreadpoolController()


@contextmanager
def _held(module: str, *, quiet: bool) -> Iterator[None]:
    """These settings are the whole process's, so the first thread in makes them and the last one out undoes them."""
    with _lock:
        if not _holders[module]:
            undo = _undo[module] = ExitStack()
            undo.enter_context(_pools(module).limit(limits=1, user_api="blas"))
            if quiet:  # scikit-learn resets the filters in passing, so also record
                undo.enter_context(warnings.catch_warnings(record=True))
                warnings.simplefilter("ignore")
        _holders[module] += 1
    try:
        yield
    finally:
        with _lock:
            _holders[module] -= 1
            if not _holders[module]:
                _undo.pop(module).close()


@contextmanager
def reproducible_arithmetic() -> Iterator[None]:
    with _held("numpy", quiet=False):
        yield


@contextmanager
def reproducible_learning(module: str | None) -> Iterator[None]:
    """Also for the pools of a learner's module, whose warnings about stopping at a fixed number of steps are hushed."""
    with reproducible_arithmetic(), ExitStack() as stack:
        if module:
            stack.enter_context(_held(module, quiet=True))
            # Unlike BLAS's, this limit belongs to the thread that sets it.
            stack.enter_context(_pools(module).select(user_api="openmp").limit(limits=1))
        yield
