"""What checking says of Triton's kernels, and of their correct twins."""

import numpy as np
import pytest
import triton
import triton.language as tl

import softwave


@pytest.fixture(params=["gfx942", "gfx1201"])
def found(request):
    with softwave.use(softwave.GPU(request.param, check=True)), softwave.collect_findings() as findings:
        yield findings


@triton.jit
def update(x, n, SHIFT: tl.constexpr, BLOCK: tl.constexpr):
    i = 1 + tl.arange(0, BLOCK)
    tl.store(x + i, tl.maximum(tl.load(x + i, i < n), 0) + tl.load(x + i + SHIFT, i < n), i < n)  # the update


@pytest.mark.parametrize(("block", "warps"), [(16, 4), (128, 8), (512, 4)])
def test_an_update_in_place_is_no_race_even_if_some_waves_are_spare(found, block, warps):
    x = np.ones(block + 2, np.float32)
    update[(1,)](x, block, 0, block, num_warps=warps)
    assert found == [] and np.all(x[1:block] == 2)


@pytest.mark.parametrize("shift", [-1, 1])
@pytest.mark.parametrize("warps", [4, 8])
def test_an_update_from_a_neighbour_is_a_race(found, line_of, shift, warps):
    update[(1,)](np.ones(130, np.float32), 128, shift, 128, num_warps=warps)
    assert {(f.kind, f.line) for f in found} == {("race", line_of(__file__, "# the update"))}


def test_a_spare_wave_that_uses_what_it_has_read_races(found):
    @triton.jit
    def swap_and_spread(x, out):
        i = tl.arange(0, 16)
        old = tl.load(x + i)
        tl.store(x + i, old + 1)
        tl.store(out + tl.arange(0, 16)[:, None] * 16 + i[None, :], old[None, :])

    swap_and_spread[(1,)](np.ones(16, np.float32), np.ones((16, 16), np.float32))
    assert {f.kind for f in found} == {"race"}


def test_uninitialized_values_outlast_a_launch(found):
    @triton.jit
    def fill(x):
        tl.store(x + tl.arange(0, 32), 1)

    @triton.jit
    def total(x, out, N: tl.constexpr):
        tl.store(out, tl.sum(tl.load(x + tl.arange(0, N))))

    x, out = softwave.empty(64, np.float32), softwave.empty(1, np.float32)
    fill[(1,)](x)
    total[(1,)](x, out, 32)
    assert found == [] and out[0] == 32
    total[(1,)](x, out, 64)
    assert {f.kind for f in found} == {"uninitialized"}
