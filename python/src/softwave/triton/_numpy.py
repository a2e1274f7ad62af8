"""Lets Triton take NumPy's arrays and scalars. It has no hook for that, so some of its names are replaced. Other drivers see no change."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import triton
from triton._utils import type_canonicalisation_dict

from .. import ArgumentError, Error
from .._memory import Unfit
from ._launcher import pointee
from ._places import add_places_to_keys
from ._tensor import Tensor

jit: Any = importlib.import_module("triton.runtime.jit")


@functools.cache
def teach_triton() -> None:
    if not hasattr(jit, "native_specialize_impl"):
        raise Error(f"softwave needs Triton 3.6 or later, and this is {triton.__version__}")
    jit.create_function_from_signature = functools.partial(_create_binder, jit.create_function_from_signature)
    _intercept("pre_hook", _pre_hook)
    _intercept("post_hook", _post_hook)
    _intercept("cache", _cache)
    _intercept("cache_results", lambda *_: False)  # a card's driver would take the modelled times on disk for its own
    add_places_to_keys(_in_use)


def _in_use() -> bool:
    from .driver import Driver

    return isinstance(triton.runtime.driver.active, Driver)


@dataclass(slots=True)
class _StandIn:
    """Takes the place of an array while Triton picks the kernel that suits the arguments."""

    array: Any
    dtype: str
    address: int
    size: int

    def data_ptr(self) -> int:
        return self.address


class _Specializer:
    """Stands for AMD's back end, which imports PyTorch to learn whether an array is small enough for buffer instructions."""

    supports_native_tensor_specialization = False

    def __init__(self, backend: Any) -> None:
        self._backend = backend

    def __getattr__(self, name: str) -> Any:
        return getattr(self._backend, name)

    def get_tensor_specialization(self, arg: Any, align: bool = False) -> str:
        if isinstance(arg, _StandIn):
            small = arg.size < 1 << 31
        else:
            small = hasattr(arg, "ptr_range") and arg.ptr_range() < 1 << 31
        return "D" * (align and arg.data_ptr() % 16 == 0) + "S" * (small and triton.knobs.amd.use_buffer_ops)


def _each(function: Callable[[Any], Any], values: tuple[Any, ...]) -> tuple[Any, ...]:
    return getattr(values, "_make", tuple)(map(function, values))


def _stand_in(value: Any) -> Any:
    if type(value) in (int, float, bool, str):
        return value
    if isinstance(value, tuple):
        return _each(_stand_in, value)
    if isinstance(value, np.generic):
        return value.item()
    span = pointee(value)
    if span is None:
        return value
    dtype = str(value.dtype).split(".")[-1] if hasattr(value, "data_ptr") else span.dtype
    if dtype not in type_canonicalisation_dict:
        raise Unfit(f"is an array of {dtype}, for which Triton has no type")
    # A negative offset would be a huge one to a buffer instruction. For a tensor, the card's rule is the size of its storage.
    size = 1 << 31 if span.first != span.start else value.untyped_storage().size() if hasattr(value, "untyped_storage") else span.end - span.start
    return _StandIn(value, dtype, span.first, size)


def _original(value: Any) -> Any:
    if isinstance(value, _StandIn):
        return value.array
    return _each(_original, value) if isinstance(value, tuple) else value


def _create_binder(create: Callable[..., Any], signature: Any, parameters: Any, backend: Any) -> Any:
    """A binder gives a call's arguments by name, what the kernel is to be compiled for, and the options."""
    if not _in_use():
        return create(signature, parameters, backend)
    specializer = _Specializer(backend)
    bind = create(signature, parameters, specializer)

    def name_culprit(args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        given = dict(zip(signature.parameters, args, strict=False)) | kwargs
        for parameter in parameters:
            value = given.get(parameter.name)
            try:
                stand_in = _stand_in(value)
                if not parameter.is_constexpr:
                    jit.native_specialize_impl(specializer, stand_in, False, True, True)
            except Unfit as why:
                raise ArgumentError(f"argument {parameter.name} {why}") from None
            except OverflowError:
                raise ArgumentError(f"argument {parameter.name} is {value}, which does not fit in 64 bits") from None
            except TypeError:
                raise ArgumentError(
                    f"argument {parameter.name} cannot be a {type(value).__name__}; give an array, a number or a tuple of those"
                ) from None

    def bind_arrays(*args: Any, **kwargs: Any) -> Any:
        try:
            bound, specialization, options = bind(*map(_stand_in, args), **{name: _stand_in(value) for name, value in kwargs.items()})
        except (Unfit, TypeError, OverflowError):
            name_culprit(args, kwargs)
            raise
        return {name: _original(value) for name, value in bound.items()}, specialization, options

    return bind_arrays


def _intercept(name: str, view: Callable[[Any, Any], Any]) -> None:
    """Passes an attribute of every autotuner through a function. A property does so for those that exist already, too."""

    def read(tuner: Any) -> Any:
        return view(tuner, vars(tuner)[name]) if _in_use() else vars(tuner)[name]

    def write(tuner: Any, value: Any) -> None:
        vars(tuner)[name] = value

    setattr(triton.runtime.Autotuner, name, property(read, write))


def _on_tensors(hook: Callable[..., Any]) -> Callable[..., Any]:
    """The hooks of `reset_to_zero` and `restore_value` call a tensor's methods."""

    def call(arguments: dict[str, Any], *rest: Any, **options: Any) -> Any:
        return hook({name: Tensor(value) if isinstance(value, np.ndarray) else value for name, value in arguments.items()}, *rest, **options)

    return call


def _pre_hook(tuner: Any, hook: Any) -> Any:
    return hook if getattr(tuner, "user_defined_pre_hook", False) else _on_tensors(hook)


def _post_hook(tuner: Any, hook: Any) -> Any:
    return hook if getattr(tuner, "user_defined_post_hook", False) else _on_tensors(hook)


def _cache(tuner: Any, _: Any) -> Any:
    """Triton takes all of a process's GPUs to be alike, but the best configuration for one target may not even fit another."""
    return vars(tuner).setdefault("softwave_caches", {}).setdefault(triton.runtime.driver.active.get_current_device(), {})
