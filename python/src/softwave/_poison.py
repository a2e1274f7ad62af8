"""Marks arrays as uninitialized. A checked launch takes each word that holds one pattern to have no value."""

from __future__ import annotations

import ctypes
import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, TypeVar

import numpy as np
from numpy import empty as _numpy_empty
from numpy.typing import DTypeLike, NDArray

from ._memory import Unfit, span_of
from ._results import ArgumentError

_PATTERN = 0xFFD5A7C3  # a NaN, and the same as the Go package's

Array = TypeVar("Array")


def poison(array: Array) -> Array:
    """Fills an array or a CPU tensor with the pattern, and gives it back."""
    try:
        span = span_of(array)
        if span is None or span.read_only or span.end - span.start > np.prod(getattr(array, "shape", ()), dtype=int) * span.item_size:
            raise Unfit("must be an array that can be written, with no gaps between its elements")
    except Unfit as why:
        raise ArgumentError(f"the argument of poison {why}") from None
    _fill(span.start, span.end - span.start)
    return array


def _fill(address: int, size: int) -> None:
    done = min(size, 4)
    ctypes.memmove(address, _PATTERN.to_bytes(4, "little"), done)
    while done < size:
        ctypes.memmove(address + done, address, step := min(done, size - done))
        done += step


def empty(shape: int | tuple[int, ...], dtype: DTypeLike = float) -> NDArray[Any]:
    """Is `numpy.empty`, for an array whose use before it is written is a finding."""
    return poison(_numpy_empty(shape, dtype))


def _poisoning(allocate: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(allocate)
    def allocate_poisoned(*args: Any, **kwargs: Any) -> Any:
        array = allocate(*args, **kwargs)
        # Objects, other devices' tensors and those that are only being traced have no memory that a kernel could be given.
        with suppress(Unfit, RuntimeError):
            if kwargs.get("out") is None and (span := span_of(array)) and span.dtype.startswith(("int", "uint", "float", "bfloat", "complex")):
                _fill(span.start, span.end - span.start)
        return array

    return allocate_poisoned


@contextmanager
def poisoning_empty_arrays() -> Iterator[None]:
    """Makes NumPy's `empty` and its kin give poisoned arrays, and PyTorch's too if that has been imported."""
    functions: list[tuple[Any, str]] = [(np, "empty"), (np, "empty_like")]
    if torch := sys.modules.get("torch"):
        functions += [(torch, "empty"), (torch, "empty_like"), (torch, "empty_strided"), (torch.Tensor, "new_empty")]
    with ExitStack() as undo:
        for owner, name in functions:
            allocate = getattr(owner, name)
            undo.callback(setattr, owner, name, allocate)
            setattr(owner, name, _poisoning(allocate))
        yield
