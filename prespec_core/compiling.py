"""Compiles loops with numba, which takes half a second to load and so is loaded only when it pays."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

STEPS_WORTH_COMPILING = 150_000  # of about 3 microseconds each, when they are interpreted
_interpreted_steps = 0


def compiled(function: Function) -> Function:
    """Import a module that uses this only where it is needed."""
    from numba import njit

    return cast(Function, njit(cache=True, nogil=True)(function))


def compiled_if_long(steps: Callable[..., int]) -> Callable[[Function], Function]:
    """For a loop that gives the same bits either way. `steps` takes its arguments, and says how long it is.

    Loops are interpreted until, together, they would have cost as much as loading numba.
    """

    def decorate(function: Function) -> Function:
        fast = cache(lambda: compiled(function))

        @wraps(function)
        def run(*arguments: Any) -> Any:
            global _interpreted_steps
            _interpreted_steps += steps(*arguments)
            return (fast() if _interpreted_steps > STEPS_WORTH_COMPILING else function)(*arguments)

        return cast(Function, run)

    return decorate
