"""Runs kernels through Triton's JIT and HIP, and compares them with NumPy. The output is in the form of GoogleTest's."""

import itertools

import numpy as np
import triton
import triton.language as tl
from without_torch import OnDevice

random = np.random.default_rng(1)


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
    return all(np.array_equal(g.result(), w) for g, w in zip(got, want, strict=True))


for case, *choices in [
    (product, ["float16", "float32", "int8"], [(128, 128, 128), (70, 45, 99)], [32, 64]),
    (normalise, ["float16", "float32", "float64"], [33, 1500]),
    (order, ["int32", "int64", "float32"], [64, 256]),
]:
    for arguments in itertools.product(*choices):
        print("[       OK ]" if case(*arguments) else "[  FAILED  ]", case.__name__, *arguments, flush=True)
