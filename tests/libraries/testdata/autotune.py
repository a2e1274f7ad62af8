"""Has Triton's autotuner pick a product's tiles by modelled time. The output is in the form of GoogleTest's."""

import functools

import numpy as np
import triton
import triton.language as tl
from without_torch import OnDevice

SIZE = 1024


# Tiles of 16 fetch each factor four times as often as tiles of 64, and tiles of 256 leave most compute units idle.
@triton.autotune(
    [triton.Config({"TILE": tile}) for tile in (16, 64, 256)], key=[], do_bench=functools.partial(triton.testing.do_bench, warmup=0, rep=0.3)
)
@triton.jit
def product(a, b, c, SIZE: tl.constexpr, TILE: tl.constexpr):
    i = tl.program_id(1) * TILE + tl.arange(0, TILE)[:, None]
    j = tl.program_id(0) * TILE + tl.arange(0, TILE)[None, :]
    sums = tl.zeros((TILE, TILE), tl.float32)
    for step in range(SIZE // 32):
        k = step * 32 + tl.arange(0, 32)
        sums = tl.dot(tl.load(a + i * SIZE + k[None, :]), tl.load(b + k[:, None] * SIZE + j), sums)
    tl.store(c + i * SIZE + j, sums)


a, b = np.random.default_rng(1).integers(-8, 9, (2, SIZE, SIZE)).astype(np.float32)
c = OnDevice(np.zeros_like(a))
product[lambda chosen: (SIZE // chosen["TILE"],) * 2](OnDevice(a.astype(np.float16)), OnDevice(b.astype(np.float16)), c, SIZE)
times = {config.kwargs["TILE"]: round(1000 * quantiles[0], 1) for config, quantiles in product.configs_timings.items()}
good = product.best_config.kwargs["TILE"] == 64 and np.array_equal(c.result(), a @ b)
print("[       OK ]" if good else "[  FAILED  ]", "microseconds by tile:", times)
