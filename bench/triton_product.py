"""Times Triton's f16 product with f32 sums, and checks it. usage: triton_product.py SIZE"""
import ctypes
import sys
import time
import types

import numpy as np
import triton
import triton.language as tl
from triton.backends.amd import driver

hip = ctypes.CDLL(driver._get_path_to_hip_runtime_dylib(), ctypes.RTLD_GLOBAL)
TILE, DEPTH = 128, 64


def must(failed):
    if failed:
        sys.exit(f"HIP failed with {failed}")


class WithoutTorch(driver.HIPDriver):
    """Triton's own driver asks PyTorch for the device and the stream."""

    def __init__(self):
        self.utils, self.launcher_cls = driver.HIPUtils(), driver.HIPLauncher

    def get_current_device(self):
        return 0

    def get_current_stream(self, device=0):
        return 0


class OnDevice:
    """A copy of an array, with what Triton asks of a tensor."""

    def __init__(self, host):
        self.dtype, self.size, self.address = str(host.dtype), ctypes.c_size_t(host.nbytes), ctypes.c_void_p()
        must(hip.hipMalloc(ctypes.byref(self.address), self.size))
        must(hip.hipMemcpyHtoD(self.address, ctypes.c_void_p(host.ctypes.data), self.size))

    def data_ptr(self):
        return self.address.value

    def ptr_range(self):
        return self.size.value

    def copy_to(self, host):
        must(hip.hipMemcpyDtoH(ctypes.c_void_p(host.ctypes.data), self.address, self.size))


@triton.jit
def multiply(a, b, c, n, TILE: tl.constexpr, DEPTH: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)
    sums = tl.zeros((TILE, TILE), tl.float32)
    for first in range(0, n, DEPTH):
        k = first + tl.arange(0, DEPTH)
        left = tl.load(a + rows[:, None] * n + k[None, :], (rows[:, None] < n) & (k[None, :] < n), 0)
        right = tl.load(b + k[:, None] * n + columns[None, :], (k[:, None] < n) & (columns[None, :] < n), 0)
        sums = tl.dot(left, right, sums)
    tl.store(c + rows[:, None] * n + columns[None, :], sums.to(tl.float16), (rows[:, None] < n) & (columns[None, :] < n))


def main():
    n = int(sys.argv[1])
    sys.modules["torch"] = types.SimpleNamespace(Tensor=type("Tensor", (), {}))  # Triton imports it to test an argument's type
    triton.runtime.driver.set_active(WithoutTorch())
    # Small integers: every order of summing gives the same product.
    a, b, c = np.random.default_rng(1).integers(-1, 2, (3, n, n)).astype(np.float16)
    on_device = [OnDevice(x) for x in (a, b, c)]
    times = []
    for _ in range(4):
        start = time.perf_counter()
        multiply[(triton.cdiv(n, TILE),) * 2](*on_device, n, TILE, DEPTH)
        must(hip.hipDeviceSynchronize())
        times.append(time.perf_counter() - start)
    print(f"triton-f16 {min(times[1:]):.9f}")
    on_device[2].copy_to(c)
    if not np.array_equal(c, a.astype(np.float32) @ b.astype(np.float32)):
        sys.exit("the product is wrong")


main()
