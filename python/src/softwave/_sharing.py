"""Arrays that kernels reach through addresses, such as those in a table of pointers or in a struct."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ._memory import Span, Unfit, span_of
from ._results import ArgumentError

_shared: dict[object, list[tuple[str, Span]]] = {}


@contextmanager
def share(*arrays: Any) -> Iterator[None]:
    """Within the block, each launch sees these arrays at the addresses that `x.ctypes.data` and `x.data_ptr()` give."""
    spans = []
    for i, array in enumerate(arrays, 1):
        try:
            if (span := span_of(array)) is None:
                raise Unfit(f"must be an array or a CPU tensor, not a {type(array).__name__}")
        except Unfit as why:
            raise ArgumentError(f"argument {i} of share {why}") from None
        if span.end > span.start:
            spans.append((f"shared array {i}", replace(span, in_place=True)))
    _shared[key := object()] = spans
    try:
        yield
    finally:
        del _shared[key]


def shared_spans() -> list[tuple[str, Span]]:
    return [named for spans in list(_shared.values()) for named in spans]
