"""Runs kernels through Triton's JIT and HIP, and compares them with NumPy. The output is in the form of GoogleTest's."""

import ctypes
import itertools
import sys
import types

import numpy as np
import triton
import triton.language as tl
from triton.backends.amd.driver import HIPDriver, HIPLauncher, HIPUtils

hip = ctypes.CDLL("libamdhip64.so.7")
random = np.random.default_rng(1)


class DriverWithoutTorch(HIPDriver):
    """Triton's own asks PyTorch for the device and the stream."""

    def __init__(self):
        self.utils = HIPUtils()
        self.launcher_cls = HIPLauncher

    def get_current_device(self):
        return 0

    def get_current_stream(self, device=None):
        return 0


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


@triton.jit
def product_kernel(a, b, c, rows, columns, depth, TILE: tl.constexpr):
    i = tl.program_id(1) * TILE + tl.arange(0, TILE)[:, None]
    j = tl.program_id(0) * TILE + tl.arange(0, TILE)[None, :]
    sums = tl.zeros((TILE, TILE), c.dtype.element_ty)
    for step in range(tl.cdiv(depth, 32)):
        k = step * 32 + tl.arange(0, 32)
        left = tl.load(a + i * depth + k[None, :], mask=(i < rows) & (k[None, :] < depth), other=0)
        right = tl.load(b + k[:, None] * columns + j, mask=(j < columns) & (k[:, None] < depth), other=0)
        sums = tl.dot(left, right, sums, input_precision="ieee", out_dtype=sums.dtype)
    tl.store(c + i * columns + j, sums, mask=(i < rows) & (j < columns))


def product(dtype, shape, tile):
    rows, columns, depth = shape
    a, b = random.integers(-8, 9, (rows, depth)), random.integers(-8, 9, (depth, columns))  # so that all is exact
    c = OnDevice(np.zeros((rows, columns), np.int32 if dtype == "int8" else np.float32))
    grid = (triton.cdiv(columns, tile), triton.cdiv(rows, tile))
    product_kernel[grid](OnDevice(a.astype(dtype)), OnDevice(b.astype(dtype)), c, rows, columns, depth, tile)
    return np.array_equal(c.result(), a @ b)


@triton.jit
def normalise_kernel(x, y, width, BLOCK: tl.constexpr):
    inside = tl.arange(0, BLOCK) < width
    at = (tl.program_id(2) * tl.num_programs(1) + tl.program_id(1)) * width + tl.arange(0, BLOCK)
    row = tl.load(x + at, mask=inside, other=0).to(tl.float32)
    centred = tl.where(inside, row - tl.sum(row) / width, 0)
    tl.store(y + at, tl.sigmoid(centred * tl.rsqrt(tl.sum(centred * centred) / width)), mask=inside)


def normalise(dtype, width):
    x = random.normal(size=(3, 5, width)).astype(dtype)
    y = OnDevice(np.zeros(x.shape, np.float32))
    normalise_kernel[1, 5, 3](OnDevice(x), y, width, triton.next_power_of_2(width))
    x = x.astype(np.float64)
    scores = (x - x.mean(2, keepdims=True)) / x.std(2, keepdims=True)
    return np.allclose(y.result(), 1 / (1 + np.exp(-scores)), rtol=1e-5)


@triton.jit
def order_kernel(x, ordered, running, largest, counts, totals, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    row = tl.load(x + at)
    tl.store(ordered + at, tl.sort(row, descending=True))
    tl.store(running + at, tl.cumsum(row))
    tl.store(largest + tl.program_id(0), tl.argmax(row, 0))
    tl.atomic_add(counts + tl.arange(0, 16), tl.histogram(row.to(tl.int32) & 15, 16))
    tl.atomic_add(totals + tl.arange(0, BLOCK), row)


def order(dtype, width):
    x = random.integers(0, 1000, (6, width)).astype(dtype)
    want = [-np.sort(-x), x.cumsum(1, dtype), x.argmax(1).astype(np.int32), np.bincount(x.astype(int).ravel() & 15).astype(np.int32), x.sum(0, dtype)]
    got = [OnDevice(np.zeros_like(w)) for w in want]
    order_kernel[(6,)](OnDevice(x), *got, width)
    return all(np.array_equal(g.result(), w) for g, w in zip(got, want))


sys.modules["torch"] = types.SimpleNamespace(Tensor=type("Tensor", (), {}))  # Triton imports it to test an argument's type
triton.runtime.driver.set_active(DriverWithoutTorch())
for case, *choices in [
    (product, ["float16", "float32", "int8"], [(128, 128, 128), (70, 45, 99)], [32, 64]),
    (normalise, ["float16", "float32", "float64"], [33, 1500]),
    (order, ["int32", "int64", "float32"], [64, 256]),
]:
    for arguments in itertools.product(*choices):
        print("[       OK ]" if case(*arguments) else "[  FAILED  ]", case.__name__, *arguments, flush=True)
