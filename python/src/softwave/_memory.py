"""Where an array lies in this process's memory."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


class Unfit(Exception):
    """A value will not do as an argument. The message follows the argument's name."""


@dataclass(slots=True)
class Span:
    """The bytes from an array's lowest element to the end of its highest. An array with no elements has none."""

    start: int
    end: int
    first: int  # the address of the element whose indices are all zero
    dtype: str  # by NumPy's and PyTorch's names, such as float32
    item_size: int
    read_only: bool
    dense: bool  # in C order, with no gaps
    owner: object  # which keeps the memory alive
    in_place: bool = False  # kernels see it at the address that this process does


def span_of(value: Any) -> Span | None:
    """Gives None for what is no array."""
    if isinstance(value, np.ndarray):
        return _of_numpy(value)
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor):
        return _of_torch(value)
    if hasattr(value, "__array_interface__") and not isinstance(value, np.generic):
        return _of_numpy(np.asarray(value))
    return None


def _of_numpy(array: np.ndarray[Any, Any]) -> Span:
    dtype, flags = array.dtype, array.flags
    if dtype.hasobject:
        raise Unfit("is an array of Python objects; give it a numeric dtype")
    if not dtype.isnative:
        raise Unfit("is a big-endian array; convert it with x.astype(x.dtype.newbyteorder())")
    first, size = array.ctypes.data, dtype.itemsize
    start, end = (first, first + array.nbytes) if flags.c_contiguous else _reach(first, array.shape, array.strides, size)
    return Span(start, end, first, dtype.name, size, not flags.writeable, flags.c_contiguous, array)


def _of_torch(tensor: Any) -> Span:
    if tensor.device.type != "cpu" or str(tensor.layout) != "torch.strided":
        raise Unfit(f"is a {tensor.layout} tensor on the device {tensor.device}; give a dense one on the CPU")
    first, size = tensor.data_ptr(), tensor.element_size()
    start, end = _reach(first, tensor.shape, [stride * size for stride in tensor.stride()], size)
    if end > start and not 0 < first <= end <= tensor.untyped_storage().data_ptr() + tensor.untyped_storage().nbytes():
        raise Unfit("is a tensor that has no storage for its elements")
    return Span(start, end, first, str(tensor.dtype).removeprefix("torch."), size, False, tensor.is_contiguous(), tensor)


def _reach(first: int, shape: Sequence[int], strides: Sequence[int], item_size: int) -> tuple[int, int]:
    if 0 in shape:
        return first, first
    steps = [(length - 1) * stride for length, stride in zip(shape, strides, strict=True)]
    return first + sum(step for step in steps if step < 0), first + sum(step for step in steps if step > 0) + item_size
