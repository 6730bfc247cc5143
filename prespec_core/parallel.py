"""Work on all cores whose result does not depend on how many there are."""

import math
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event
from typing import Any, TypeVar, cast

from prespec_core.errors import InputError
from prespec_core.progress import announce, listening

SECONDS_BETWEEN_COUNTS = 2

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")
Other = TypeVar("Other")
Cluster = Callable[[Callable[[Any, Any], Any], Any, Sequence[Any]], Iterator[Any]]
"""From a function, its shared data and the items, to the results in the items' order."""

_cluster: ContextVar[Cluster | None] = ContextVar("cluster", default=None)
_own_threads: ContextVar[int | None] = ContextVar("own_threads", default=None)  # of a task that runs beside others
_abandonments: ContextVar[tuple[Event, ...]] = ContextVar("abandonments", default=())  # of the pools that it runs in


def thread_count() -> int:
    setting = os.environ.get("PRESPEC_THREADS")
    if not setting:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not setting.isdecimal() or int(setting) < 1:
        raise InputError(f"PRESPEC_THREADS is `{setting}`. Set it to a whole number above 0, or unset it.")
    return int(setting)


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """The results in the order of the items, so that sums of them round the same way every time."""
    work = list(items)
    threads = min(_own_threads.get() or thread_count(), len(work))
    outer, abandoned = _abandonments.get(), Event()

    def unless_abandoned(item: Item) -> Result:
        if any(one.is_set() for one in outer):
            raise CancelledError
        return function(item)

    def on_a_thread(item: Item) -> Result:
        _abandonments.set((*outer, abandoned))
        return unless_abandoned(item)

    if threads <= 1:
        yield from map(unless_abandoned, work)
        return
    import numpy as np

    # A new thread would only warn of an overflow that the caller refuses, or ignores.
    pool, as_here = ThreadPoolExecutor(threads), np.errstate(**np.geterr())
    try:
        yield from pool.map(as_here(on_a_thread), work)
    finally:
        abandoned.set()  # after Ctrl-C or an error, long tasks stop at their own next piece of parallel work
        pool.shutdown(cancel_futures=True)


def at_once(first: Callable[[], Result], second: Callable[[], Other]) -> tuple[Result, Other]:
    """Two unlike tasks, neither of which keeps every core busy. If both fail, the first one's error is raised."""
    one, other = in_parallel(lambda task: task(), [first, second])
    return cast(Result, one), cast(Other, other)


@contextmanager
def working_on(cluster: Cluster) -> Iterator[None]:
    token = _cluster.set(cluster)
    try:
        yield
    finally:
        _cluster.reset(token)


def share_out(
    function: Callable[[Shared, Item], Result],
    shared: Shared,
    items: Iterable[Item],
    activity: str,
    *,
    one_at_a_time: bool = False,
) -> list[Result]:
    """Like tasks on the same data, on a cluster if there is one. Their own progress is hushed, and they are counted.

    `one_at_a_time` is for tasks that use all of this machine's cores, or much of its memory, by themselves.
    """
    work, results, cluster = list(items), list[Result](), _cluster.get()
    threads = _own_threads.get() or thread_count()
    if not one_at_a_time and work:
        # Twice its share keeps the cores busy. With all of them each, memory would grow with their square.
        threads = min(threads, math.ceil(2 * threads / len(work)))

    def hushed(item: Item) -> Result:
        token = _own_threads.set(threads)
        try:
            with listening(lambda _: None):
                return function(shared, item)
        finally:
            _own_threads.reset(token)

    if len(work) == 1:
        return [function(shared, work[0])]
    locally = map if one_at_a_time else in_parallel
    announce(activity)
    announced = time.monotonic()
    for result in cluster(function, shared, work) if cluster and work else locally(hushed, work):
        results.append(result)
        if time.monotonic() > announced + SECONDS_BETWEEN_COUNTS:
            announced = time.monotonic()
            announce(f"{activity}: {len(results):,} of {len(work):,} done")
    return results
