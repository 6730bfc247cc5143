"""Compiles loops. Import what uses this only where it is needed, because numba is slow to load."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    return cast(Function, njit(cache=True, nogil=True)(function))
