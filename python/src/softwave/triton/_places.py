"""Keeps the lines of faults and findings true when Triton takes a kernel from its cache.

Triton's key has a function's text and the line of its first decorator. So a copy of a checkout would get code whose line table names the
original's files, and a kernel that gains a decorator would keep its old lines. The key that is made here also has the place of each function.
"""

from __future__ import annotations

import importlib
import inspect
from collections.abc import Callable, Iterable
from typing import Any

import triton

jit: Any = importlib.import_module("triton.runtime.jit")


def add_places_to_keys(wanted: Callable[[], bool]) -> None:
    compiler: Any = importlib.import_module("triton.compiler.compiler")
    key_of = compiler.get_cache_key

    def key(source: Any, *args: Any, **kwargs: Any) -> Any:
        plain = key_of(source, *args, **kwargs)
        return f"{plain}-{_places(source)}" if wanted() else plain

    compiler.get_cache_key = jit.get_cache_key = key


def _places(source: Any) -> list[Any]:
    """Triton's own place stands for the functions of its library."""
    if not hasattr(source, "fn"):  # a file of IR
        return [source.path]
    places: dict[int, Any] = {}
    _collect([source.fn, *source.constants.values()], places)
    return [triton.__file__, *places.values()]


def _collect(values: Iterable[Any], places: dict[int, Any]) -> None:
    """Adds the file and line of each value that is a function of Triton's, and of all that those call."""
    for value in values:
        if isinstance(value, triton.language.constexpr):
            _collect([value.value], places)
        elif isinstance(value, tuple | list):
            _collect(value, places)
        elif isinstance(value, jit.JITFunction) and id(value) not in places:
            places[id(value)] = jit.get_jit_fn_file_line(value)
            finder = _Names(value)
            finder.visit(value.parse())
            _collect(finder.found, places)


class _Names(jit.DependenciesFinder):
    """Finds what a function's names refer to."""

    def __init__(self, function: Any) -> None:
        super().__init__(function.__name__, function.__globals__, inspect.getclosurevars(function.fn).nonlocals, function.src)
        self.found: list[Any] = []

    def record_reference(self, value: Any, *_: Any) -> None:
        self.found += value.hash_attrs if getattr(value, "__triton_aggregate__", False) else [value]
