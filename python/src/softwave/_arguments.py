"""Turns Python's values into a kernel's arguments."""

from __future__ import annotations

import ctypes
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._memory import Span, Unfit, span_of

# softwave's names for types, by NumPy's. A byte has none, because it stands for anything, and a bfloat16 passes as its bits.
TYPES = {f"{kind}{bits}": f"{kind[0]}{bits}" for kind in ("int", "uint", "float") for bits in (16, 32, 64)}
TYPES |= {"int8": "i8", "bool": "i8", "bfloat16": "u16", "complex64": "f32", "complex128": "f64"}


@dataclass(frozen=True)
class Parameter:
    """What is known of one of a kernel's, from its metadata, its C++ name and its debug information."""

    name: str  # empty if it is not known
    type: str  # of a number or of what a pointer points to, such as f32; empty if it is neither, or not known
    size: int
    pointer: bool
    local: bool  # it is an OpenCL `__local` pointer, which takes an LDS


@dataclass(frozen=True)
class Pointer:
    """An argument that points to an array's first element, with the others where its strides put them."""

    array: Any


@dataclass(frozen=True)
class LDS:
    """The argument for an OpenCL `__local` pointer: so many bytes of each group's shared memory."""

    size: int


@dataclass(slots=True)
class Value:
    data: bytes
    type: str = ""


# None is a null pointer.
Argument = Span | Value | LDS | None


def convert(value: Any, parameter: Parameter | None) -> Argument:
    """The server compares the argument's type and size with the parameter's. Python's own numbers take theirs from it."""
    if value is None:
        return None
    if isinstance(value, LDS):
        return LDS(whole(value.size, 1, "has a size that"))
    if isinstance(value, np.generic) and not value.dtype.hasobject and value.dtype.kind not in "SU":
        return Value(value.tobytes(), "" if value.dtype.kind == "c" else TYPES.get(value.dtype.name, ""))
    if isinstance(value, bytes | bytearray | ctypes.Structure | ctypes.Union | ctypes.Array):
        return Value(bytes(value))
    if isinstance(value, int | float):
        return _number(value, parameter)
    span = span_of(value.array if isinstance(value, Pointer) else value)
    if span is None:
        raise Unfit(f"cannot be a {type(value).__name__}; give an array, a number, bytes or None")
    if not span.dense and not isinstance(value, Pointer):
        raise Unfit("is not contiguous in C order; give a copy that is, or softwave.Pointer(x) if the kernel follows its strides")
    return span


def whole(value: Any, least: int, what: str) -> int:
    """Gives an integer that fits in 32 bits."""
    try:
        if least <= (number := operator.index(value)) < 1 << 32:
            return number
    except TypeError:
        pass
    raise Unfit(f"{what} must be an integer from {least} to 2^32-1, not {value!r}")


def integer(value: int, size: int, signed: bool | None) -> bytes:
    """If it is not known whether the integer has a sign, either kind will do."""
    try:
        return value.to_bytes(size, "little", signed=value < 0 if signed is None else signed)
    except OverflowError:
        kind = {True: "a signed", False: "an unsigned", None: "an"}[signed]
        raise Unfit(f"is {kind} integer of {size} bytes, which cannot hold {value}") from None


def real(value: float, size: int) -> bytes:
    """Rounds as C does, so that a number which is too large becomes infinite."""
    with np.errstate(over="ignore"):
        return np.array(value, f"f{size}").tobytes()


def _number(value: float, parameter: Parameter | None) -> Value:
    given = type(value).__name__
    if parameter is None:
        raise Unfit(f"has no size that softwave knows, so a Python {given} will not do; give a NumPy scalar, such as np.int32(1)")
    if parameter.pointer:
        raise Unfit(f"is a pointer, but the {given} {value} was given; give an array or None")
    kind, size = parameter.type[:1], parameter.size
    if kind == "f" or not kind and isinstance(value, float) and size in (2, 4, 8):
        return Value(real(value, size))
    if isinstance(value, int) and size <= 8:
        return Value(integer(value, size, kind == "i" if kind else None))
    raise Unfit(f"is {f'a number of type {parameter.type}' if kind else f'a value of {size} bytes'}, but the {given} {value} was given")
