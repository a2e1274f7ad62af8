import pytest
import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import softwave


@triton.jit
def copy(source, target, from_row, from_column, N: tl.constexpr):
    row, column = tl.arange(0, N)[:, None], tl.arange(0, N)[None, :]
    tl.store(target + row * N + column, tl.load(source + row * from_row + column * from_column).to(tl.float32))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2, torch.int16, torch.bool])
def test_a_view_of_each_type(dtype):
    x = (torch.rand(20, 20, device=triton.runtime.driver.active.get_active_torch_device()) * 9).to(dtype)[1:17:2, 3:11].T
    y = torch.zeros(8, 8)
    copy[(1,)](x, y, *x.stride(), 8)
    assert torch.equal(y, x.float())


def test_reinterpret_and_a_parameter():
    x, y = torch.rand(8, 8), torch.nn.Parameter(torch.zeros(8, 8))
    copy[(1,)](triton.reinterpret(x.view(torch.int32), tl.float32), y, 8, 1, 8)
    assert torch.equal(y, x)


def test_a_tensor_descriptor():
    @triton.jit
    def double(descriptor):
        descriptor.store([8, 0], descriptor.load([8, 0]) * 2)

    x = torch.ones(12, 8)
    double[(1,)](TensorDescriptor.from_tensor(x, [8, 8]))
    assert x[:, 0].tolist() == [1] * 8 + [2] * 4


def test_warmup_with_types_alone():
    assert "hsaco" in copy.warmup(torch.float16, torch.float32, 8, 1, 8, grid=(1,)).asm


@pytest.mark.parametrize("x", [torch.ones(8, 8, device="meta"), torch.ones(8, 8).to_sparse()])
def test_a_tensor_with_no_plain_memory_is_named(x):
    with pytest.raises(softwave.ArgumentError, match="argument source .* give a dense one on the CPU"):
        copy[(1,)](x, torch.zeros(8, 8), 8, 1, 8)


def test_the_plugin_takes_empty_to_be_uninitialized(pytester):
    pytester.makepyfile("""
        import pytest, torch, triton, triton.language as tl

        @triton.jit
        def count(x):
            tl.atomic_add(x, 1)

        @pytest.mark.parametrize("make", ["torch.empty(1)", "torch.empty_like(torch.ones(1))", "torch.ones(1).new_empty(1)", "torch.zeros(1)"])
        def test_count(make):
            count[(1,)](eval(make))
    """)
    pytester.runpytest_subprocess("--softwave-check").assert_outcomes(failed=3, passed=1)
