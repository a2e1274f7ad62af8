"""A Triton kernel and its test. See docs/python.md."""

import numpy as np
import triton
import triton.language as tl


@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, i < n) + tl.load(y + i, i < n), i < n)


def test_add():
    x, y = np.random.default_rng(0).random((2, 1000), np.float32)
    out = np.empty_like(x)
    add[(4,)](x, y, out, 1000, BLOCK=256)
    assert np.array_equal(out, x + y)
