"""A NumPy array, as Triton expects a tensor to be."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._results import ArgumentError


@dataclass(frozen=True)
class ElementType:
    name: str
    itemsize: int

    @property
    def is_floating_point(self) -> bool:
        return self.name.startswith(("f", "bf"))

    def __str__(self) -> str:
        return self.name


class Tensor:
    """Wraps an array, and shares its memory. A kernel takes a plain array too, but a `TensorDescriptor` does not.

    `dtype` is for a type that NumPy lacks, such as `tl.bfloat16` or "float8_e4m3fn". The array then holds the bits.
    """

    def __init__(self, array: NDArray[Any], dtype: Any = None) -> None:
        if not isinstance(array, np.ndarray):
            raise ArgumentError(f"a Tensor wraps a NumPy array, not a {type(array).__name__}")
        self.base, self.shape = array, array.shape
        self.dtype = ElementType(array.dtype.name if dtype is None else _name_of(dtype, array.itemsize), array.itemsize)

    def data_ptr(self) -> int:
        return self.base.ctypes.data

    def element_size(self) -> int:
        return self.base.itemsize

    def numel(self) -> int:
        return self.base.size

    def stride(self, dimension: int | None = None) -> Any:
        """Counts elements, where NumPy counts bytes."""
        strides = tuple(stride // self.base.itemsize for stride in self.base.strides)
        return strides if dimension is None else strides[dimension]

    def zero_(self) -> None:
        self.base[...] = 0

    def clone(self) -> Tensor:
        return Tensor(self.base.copy(), self.dtype)

    def copy_(self, other: Tensor) -> None:
        self.base[...] = other.base


def _name_of(dtype: Any, size: int) -> str:
    from triton._utils import BITWIDTH_DICT

    name = np.dtype(dtype).name if isinstance(dtype, type) else str(dtype).split(".")[-1]
    if name not in BITWIDTH_DICT:
        raise ArgumentError(f"Triton has no type {name}")
    if (wanted := (BITWIDTH_DICT[name] + 7) // 8) != size:
        raise ArgumentError(f"a {name} has {wanted} bytes, but the array's elements have {size}")
    return name
