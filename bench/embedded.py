"""Times a small launch from Python, and a Triton product beside Triton's own interpreter. usage: embedded.py [SIZE]"""

import os
import statistics
import subprocess
import sys
import time

import numpy as np
import triton
import triton.language as tl

import softwave

TILE = 64
# The interpreter's products are of single tiles, which more threads only slow down.
INTERPRETED = {"TRITON_INTERPRET": "1", "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


@triton.jit
def add(x, y, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(y + i, tl.load(y + i) + tl.load(x + i))


@triton.jit
def multiply(a, b, c, n: tl.constexpr, TILE: tl.constexpr):
    rows = (tl.program_id(0) * TILE + tl.arange(0, TILE))[:, None]
    columns = (tl.program_id(1) * TILE + tl.arange(0, TILE))[None, :]
    sums = tl.zeros((TILE, TILE), tl.float32)
    for first in range(0, n, TILE):
        k = first + tl.arange(0, TILE)
        sums = tl.dot(tl.load(a + rows * n + k[None, :]), tl.load(b + k[:, None] * n + columns), sums)
    tl.store(c + rows * n + columns, sums)


def seconds(call, times):
    """The first call compiles, and does not count."""
    call()
    taken = []
    for _ in range(times):
        start = time.perf_counter()
        call()
        taken.append(time.perf_counter() - start)
    return taken


def product(n, dtype):
    import torch  # the interpreter takes only tensors

    # Small integers: every order of summing gives the same product.
    a, b = torch.randint(-2, 3, (2, n, n), generator=torch.Generator().manual_seed(1)).to(getattr(torch, dtype))
    c = torch.zeros(n, n)
    best = min(seconds(lambda: multiply[n // TILE, n // TILE](a, b, c, n, TILE), 2))
    if not torch.equal(c, a.float() @ b.float()):
        sys.exit("the product is wrong")
    return best


def main():
    n = int(sys.argv[1]) if sys.argv[1:] else 1024
    if os.environ.get("TRITON_INTERPRET"):
        return print(product(n, sys.argv[2]))
    x, y = np.ones((2, 256), np.float32)
    compiled = add[(1,)](x, y, 256)
    kernel = softwave.current().load(compiled.asm["hsaco"]).kernel("add")
    block = compiled.metadata.num_warps * compiled.metadata.warp_size
    for name, call in ("Kernel.launch", lambda: kernel.launch(x, y, None, None, grid=1, block=block)), ("Triton", lambda: add[(1,)](x, y, 256)):
        print(f"a small launch through {name}: {statistics.median(seconds(call, 2000)) * 1e6:.0f} µs, the median of 2000")
    for dtype in "float16", "float32":
        interpreted = float(subprocess.check_output([sys.executable, __file__, str(n), dtype], env=os.environ | INTERPRETED))
        for target in "gfx942", "gfx950", "gfx1201":
            with softwave.use(target):
                own = product(n, dtype)
            print(f"{dtype}, {n}³, {target}: {own * 1e3:.0f} ms; interpreted, {interpreted * 1e3:.0f} ms; ratio {interpreted / own:.1f}")


main()
