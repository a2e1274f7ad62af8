"""A driver for Triton. AMD's back end compiles each kernel for the current GPU, and softwave runs it.

Triton finds this package by an entry point, and uses it unless another driver has a GPU. It imports the modules `compiler`
and `driver` in the middle of its own import, so those may use little of Triton until a driver is made.
"""

import triton

from ._tensor import Tensor

__all__ = ["Tensor", "activate"]


def activate() -> None:
    """Makes Triton use softwave, even on a machine that has a GPU."""
    from .driver import Driver

    triton.runtime.driver.set_active(Driver())
