"""Launches a kernel that Triton has compiled, with the arguments that its AMD back end would pass."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from .._arguments import Argument, Value, integer, real
from .._kernel import Kernel, configure
from .._memory import Span, Unfit, span_of
from .._results import ArgumentError, Error
from ._timing import tuning


def pointee(value: Any) -> Span | None:
    """Also knows Triton's wrappers, which have their tensor as a base, and what gives its size by `ptr_range`."""
    if (span := span_of(value)) or not hasattr(value, "data_ptr"):
        return span
    if span := pointee(getattr(value, "base", None)):
        return replace(span, dtype="")
    if hasattr(value, "ptr_range") and (start := value.data_ptr()):
        return Span(start, start + value.ptr_range(), start, "", 1, False, True, value)
    return None


class Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        self._metadata = metadata
        self._signature: list[tuple[str, Any]] = [(str(name), typ) for name, typ in source.signature.items()]
        if names := getattr(getattr(source, "fn", None), "arg_names", None):  # a signature that was written by hand may be in any order
            self._signature = [(name, source.signature.get(name, "constexpr")) for name in names]

    def __call__(
        self, x: int, y: int, z: int, stream: int, kernel: Kernel, packed: Any, description: Any, enter: Any, leave: Any, *args: Any
    ) -> None:
        __tracebackhide__ = True
        m = self._metadata
        if getattr(m, "tensordesc_meta", None):
            raise Error(f"{m.name} takes a descriptor for gfx1250's tensor instructions, which this driver cannot make; make it in the kernel")
        if getattr(m, "profile_scratch_size", 0):
            raise Error(f"{m.name} was instrumented for Proton, which this driver does not serve; use softwave.GPU(profile=True)")
        arguments = self._convert(args)
        arguments += [("Triton's scratch", None)] * (len(kernel.parameters) - len(arguments))
        if enter is not None:
            enter(description)
        if 0 not in (x, y, z):
            cluster = m.num_ctas if m.num_ctas > 1 else None
            kernel._run(arguments, configure((x * m.num_ctas, y, z), m.num_warps * m.warp_size, m.shared, cluster), tuning.measures)
        if leave is not None:
            leave(description)

    def _convert(self, args: tuple[Any, ...]) -> list[tuple[str, Argument]]:
        if len(args) != len(self._signature):
            raise ArgumentError(f"{self._metadata.name} takes {len(self._signature)} arguments, with its constants, not {len(args)}")
        arguments: list[tuple[str, Argument]] = []
        for (name, typ), value in zip(self._signature, args, strict=True):
            try:
                for part, part_type, part_value in _flatten(name, typ, value):
                    arguments.append((f"argument {part}", _argument(part_type, part_value)))
            except Unfit as why:
                raise ArgumentError(f"argument {name} of {self._metadata.name} {why}") from None
        return arguments


def _flatten(name: str, typ: Any, value: Any) -> Iterator[tuple[str, str, Any]]:
    """Gives the pointers and numbers that an argument stands for."""
    if isinstance(typ, tuple):
        if not isinstance(value, tuple | list) or len(value) != len(typ):
            raise Unfit(f"must be a tuple of {len(typ)}")
        for i, part in enumerate(value):
            yield from _flatten(f"{name}[{i}]", typ[i], part)
    elif typ.startswith("tensordesc"):
        if not hasattr(value, "block_shape"):
            raise Unfit(f"must be a TensorDescriptor, not a {type(value).__name__}")
        yield name, "*", value.base
        yield from ((name, "i64", n) for n in (*value.shape, *value.strides))
        yield name, "u1", value.padding == "nan"
        yield from ((name, "i32", n) for n in value.shape)
        yield from ((name, "i64", n) for n in value.strides)
    elif typ != "constexpr":
        yield name, typ, value


def _argument(typ: str, value: Any) -> Argument:
    if typ.startswith("*"):
        return _pointer(typ.lstrip("*k"), value)
    bits = int(typ.lstrip("iubfp"))
    try:
        if typ[0] in "iu":
            number = operator.index(value.item() if hasattr(value, "item") else value)
            return Value(integer(number, math.ceil(bits / 8), typ[0] == "i"))
        if isinstance(value, str | bytes):
            raise TypeError
        # AMD's launcher cuts a bfloat16 from a float32, and does not round it.
        return Value(real(float(value), 4)[2:] if typ == "bf16" else real(float(value), bits // 8))
    except (TypeError, ValueError):
        raise Unfit(f"is a number of type {typ}, but a {type(value).__name__} was given") from None


def _pointer(element: str, value: Any) -> Argument:
    if value is None:
        return None
    if type(value) is int:  # the address of a shared array
        return Value(integer(value, 8, False))
    span = pointee(value)
    if span is None:
        raise Unfit(f"is a pointer, but a {type(value).__name__} was given, whose size softwave cannot tell; give an array or a CPU tensor")
    if span.dtype and element and span.item_size > 1 and not _agree(span, element):
        raise Unfit(f"is a pointer to {element}, but the array holds {span.dtype}")
    return span


def _agree(span: Span, element: str) -> bool:
    """A signature that was written by hand may differ from the array. Signs do not count, and integers may hold the bits of a small float."""
    from triton._utils import BITWIDTH_DICT, type_canonicalisation_dict

    given, bits = type_canonicalisation_dict.get(span.dtype, ""), BITWIDTH_DICT.get(element, 0)
    return bits <= 8 or given == element or given[:1] in ("i", "u") and bits == 8 * span.item_size and (element[0] in "iu" or bits == 16)
