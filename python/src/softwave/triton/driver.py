"""What Triton asks of a driver. Each virtual GPU is a device, so that Triton keeps their kernels apart."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

import triton
from triton.backends import compiler, driver

from .. import GPU, Error, Kernel, current, use
from . import _timing
from ._launcher import Launcher

# Triton keeps facts by a device's number for as long as the process lasts, so no number is given twice.
_devices: list[GPU] = []
_lock = threading.Lock()


class Utils:
    def get_device_properties(self, device: int) -> dict[str, Any]:
        p = _devices[device].properties
        return {
            "arch": p.target,
            "warpSize": p.wave_size,
            "max_shared_mem": p.lds_per_group,
            "max_num_regs": 65536,
            "multiprocessor_count": p.compute_units,
            "max_threads_per_sm": p.threads_per_cu,
            "sm_clock_rate": p.engine_mhz * 1000,
            "mem_clock_rate": p.memory_mhz * 1000,
            "mem_bus_width": p.memory_bus_bits,
        }

    def load_binary(self, name: str, code: bytes, shared: int, device: int) -> tuple[object, Kernel, int, int, int]:
        module = _devices[device].load(code)
        kernel = module.kernel(name)
        return module, kernel, kernel.registers, kernel.spills, kernel.max_block

    def unload_module(self, module: object) -> None:
        """A module is unloaded when it is collected, which is safe at any moment and in any thread."""


class Driver(driver.DriverBase):
    def __init__(self) -> None:
        if "amd" not in triton.backends.backends:
            raise Error("this build of Triton has no back end for AMD; install one that has, such as conda-forge's")
        from . import _numpy  # which needs all of Triton

        _numpy.teach_triton()
        self.utils, self.launcher_cls = Utils(), Launcher

    @classmethod
    def is_active(cls) -> bool:
        return not any(backend.driver.is_active() for backend in triton.backends.backends.values() if backend.driver is not cls)

    def get_current_device(self) -> int:
        gpu = current()
        with _lock:
            if gpu not in _devices:
                _devices.append(gpu)
            return _devices.index(gpu)

    def set_current_device(self, device: int) -> None:
        use(_devices[device])

    def get_current_stream(self, device: int | None = None) -> int:
        return 0

    def get_current_target(self) -> Any:
        p = current().properties
        return compiler.GPUTarget("hip", triton.knobs.runtime.override_arch or p.target, p.wave_size)

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cpu")

    def map_python_to_cpp_type(self, ty: str) -> Any:
        from triton.backends.amd.driver import ty_to_cpp

        return ty_to_cpp(ty)

    def get_benchmarker(self) -> Callable[..., Any]:
        return _timing.modelled_milliseconds

    def get_device_interface(self) -> Any:
        return _timing

    def get_empty_cache_for_benchmark(self) -> None:
        """A launch starts from copies of its arrays, so there is no cache to clear."""

    def clear_cache(self, cache: None) -> None:
        pass
