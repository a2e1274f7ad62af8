"""What Triton asks of PyTorch, of which no build for ROCm is packaged. To import this makes Triton use it."""

import ctypes
import functools
import sys
import types

import numpy as np
import triton
from triton.backends.amd.driver import HIPDriver, HIPLauncher, HIPUtils

hip = ctypes.CDLL("libamdhip64.so.7")


class Event:
    def __init__(self, enable_timing):
        self.handle = ctypes.c_void_p()
        assert hip.hipEventCreate(ctypes.byref(self.handle)) == 0

    def record(self):
        assert hip.hipEventRecord(self.handle, None) == 0

    def elapsed_time(self, end):
        milliseconds = ctypes.c_float()
        assert hip.hipEventElapsedTime(ctypes.byref(milliseconds), self.handle, end.handle) == 0
        return milliseconds.value


class DriverWithoutTorch(HIPDriver):
    """Triton's own asks PyTorch for the device and the stream."""

    def __init__(self):
        self.utils = HIPUtils()
        self.launcher_cls = HIPLauncher

    def get_current_device(self):
        return 0

    def get_current_stream(self, device=None):
        return 0

    def get_device_interface(self):
        return types.SimpleNamespace(Event=Event, synchronize=hip.hipDeviceSynchronize)

    def get_empty_cache_for_benchmark(self):
        return self.cache

    @functools.cached_property
    def cache(self):
        return OnDevice(np.zeros(256 << 20, np.uint8))

    def clear_cache(self, cache):
        assert hip.hipMemsetAsync(cache.address, 0, ctypes.c_size_t(cache.host.nbytes), None) == 0


class OnDevice:
    """A copy of an array, with what Triton asks of a tensor."""

    def __init__(self, array):
        self.host = np.array(array, order="C")
        self.dtype = self.host.dtype.name
        self.address = ctypes.c_void_p()
        assert hip.hipMalloc(ctypes.byref(self.address), ctypes.c_size_t(self.host.nbytes)) == 0
        self.copy(self.address, self.host.ctypes)

    def copy(self, to, source):
        either_way = 4
        assert hip.hipMemcpy(to, source, ctypes.c_size_t(self.host.nbytes), either_way) == 0

    def data_ptr(self):
        return self.address.value

    def ptr_range(self):
        return self.host.nbytes

    def result(self):
        self.copy(self.host.ctypes, self.address)
        return self.host


sys.modules["torch"] = types.SimpleNamespace(Tensor=type("Tensor", (), {}))  # Triton imports it to test an argument's type
triton.runtime.driver.set_active(DriverWithoutTorch())
