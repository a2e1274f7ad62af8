"""Runs AMD GPU kernels on NumPy arrays and PyTorch's CPU tensors, with no GPU and no ROCm.

    kernel = softwave.GPU("gfx942", check=True).load("saxpy.co").kernel("saxpy")
    kernel.launch(2.0, x, y, len(x), grid=4, block=256)

Once this package is installed, Triton finds it by itself: see `softwave.triton`.
"""

from ._arguments import LDS, Parameter, Pointer
from ._current import current, use
from ._findings import collect_findings
from ._gpu import GPU, Module, Properties
from ._kernel import Kernel
from ._poison import empty, poison
from ._results import ArgumentError, Error, Fault, Finding, FindingsError, Frame, Result
from ._server import version
from ._sharing import share

__all__ = [
    "GPU",
    "LDS",
    "ArgumentError",
    "Error",
    "Fault",
    "Finding",
    "FindingsError",
    "Frame",
    "Kernel",
    "Module",
    "Parameter",
    "Pointer",
    "Properties",
    "Result",
    "collect_findings",
    "current",
    "empty",
    "poison",
    "share",
    "use",
    "version",
]
