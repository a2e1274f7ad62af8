from collections import namedtuple

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import softwave
from softwave.triton import Tensor


@triton.jit
def copy(source, target, n, from_step, to_step, BLOCK: tl.constexpr = 64):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + i * to_step, tl.load(source + i * from_step, i < n), i < n)  # the copy


@triton.jit
def product(a, b, c, N: tl.constexpr):
    at = tl.arange(0, N)[:, None] * N + tl.arange(0, N)[None, :]
    tl.store(c + at, tl.dot(tl.load(a + at), tl.load(b + at)))


@pytest.mark.parametrize(("target", "instruction"), [("gfx942", "v_mfma"), ("gfx950", "v_mfma"), ("gfx1201", "v_wmma")])
def test_a_product_on_each_target(target, instruction):
    a, b = np.random.default_rng(0).integers(-4, 5, (2, 32, 32)).astype(np.float16)
    c = np.zeros((32, 32), np.float32)
    with softwave.use(target):
        assert triton.runtime.driver.active.get_current_target().backend == "hip"
        compiled = product[(1,)](a, b, c, 32)
    assert np.array_equal(c, a.astype(np.float32) @ b.astype(np.float32))
    assert target in compiled.asm["amdgcn"] and instruction in compiled.asm["amdgcn"]


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int64", "float16"])
def test_arrays_of_each_type(dtype):
    x, y = (np.arange(100) % 7).astype(dtype), np.zeros(100)
    copy[lambda meta: (triton.cdiv(len(meta["source"]), meta["BLOCK"]),)](x, target=y, n=np.int64(100), from_step=1, to_step=1)
    assert np.array_equal(y, x)


def test_an_array_may_hold_the_bits_of_a_type_that_numpy_lacks():
    y = np.zeros(2, np.float32)
    copy[(1,)](Tensor(np.array([0x3FC0, 0xC020], np.uint16), tl.bfloat16), y, 2, 1, 1)
    assert y.tolist() == [1.5, -2.5]
    with pytest.raises(softwave.ArgumentError, match="has 2 bytes"):
        Tensor(y, "bfloat16")


def test_strides_may_leave_gaps_or_be_negative_or_zero():
    x, y = np.arange(30, dtype=np.float32), np.zeros((10, 3), np.float32)
    copy[(1,)](x[::-3], y[:, 1], 10, -3, 3)
    copy[(1,)](np.broadcast_to(x[5:6], 10), y[:, 2], 10, 0, 3)
    assert np.array_equal(y, np.stack([np.zeros(10), x[::-3], np.full(10, 5)], 1))


def test_overlapping_arrays_are_one_memory_and_keep_their_alignment():
    @triton.jit
    def write_then_read(a, b, out):
        tl.store(a + 3, 7)
        tl.debug_barrier()
        tl.store(out, tl.load(b, volatile=True))
        tl.store(out + 1, b.to(tl.int64) % 16)

    x, out = np.zeros(16, np.int32), np.zeros(2, np.int64)
    write_then_read[(1,)](x[1:], x[4:], out)
    assert out.tolist() == [7, x[4:].ctypes.data % 16] and x.nonzero()[0].tolist() == [4]


def test_numbers_tuples_and_none():
    @triton.jit
    def spread(out, pair, flag, real, big, huge, half: tl.float16, brain: tl.bfloat16, exact: tl.float64, small: tl.int8, nothing):
        tl.static_assert(nothing is None)
        values = tl.load(pair.array + pair.steps[0] + pair.steps[1]), flag, real, big, huge, half, brain, exact, small
        for i in tl.static_range(9):
            tl.store(out + i, values[i].to(tl.float64))

    out, pair = np.zeros(9), namedtuple("Pair", "array steps")(np.arange(10.0), (1, np.int32(5)))
    numbers = [True, 0.25, -(2**40), 2**63, 1.5, -2.5, 0.1, -7]
    spread[(1,)](out, pair, *numbers, None)
    assert out.tolist() == [6, *numbers]
    with pytest.raises(softwave.ArgumentError, match="argument small of spread is a signed integer of 1 bytes, which cannot hold 200"):
        spread[(1,)](out, pair, *numbers[:-1], 200, None)


def test_an_empty_grid_or_array_is_no_error():
    y = np.ones(4, np.float32)
    copy[(0,)](np.zeros(4, np.float32), y, 4, 1, 1)
    copy[(1,)](np.zeros(0, np.float32), y, 0, 1, 1)
    assert np.all(y == 1)


def test_a_tensor_descriptor():
    @triton.jit
    def corner(descriptor, out):
        tl.store(out + tl.arange(0, 8)[:, None] * 8 + tl.arange(0, 8)[None, :], descriptor.load([8, 8]))

    x, out = np.arange(144, dtype=np.float32).reshape(12, 12), np.ones((8, 8), np.float32)
    corner[(1,)](TensorDescriptor.from_tensor(Tensor(x), [8, 8]), out)
    assert np.array_equal(out, np.pad(x[8:, 8:], (0, 4)))


def test_a_table_of_pointers(checked):
    @triton.jit
    def number(table):
        array = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.int32))
        tl.store(array + tl.arange(0, 4), tl.program_id(0) + 1)

    arrays = [np.zeros(4, np.int32), np.zeros(5, np.int32)[1:]]
    table = np.array([array.ctypes.data for array in arrays])
    with softwave.share(*arrays):
        number[(2,)](table)
    assert np.array_equal(arrays, [[1] * 4, [2] * 4])


def test_a_kernel_that_was_compiled_ahead():
    signature = {"a": "*fp16", "b": "*fp16", "c": "*fp32", "N": "constexpr"}
    compiled = triton.compile(triton.compiler.ASTSource(product, signature, {"N": 16}))
    a, c = np.eye(16, dtype=np.float16), np.zeros((16, 16), np.float32)
    compiled[1, 1, 1](a, 2 * a, c, 16)
    assert np.array_equal(c, 2 * a)
    with pytest.raises(softwave.ArgumentError, match="argument b of product is a pointer to fp16, but the array holds float32"):
        compiled[1, 1, 1](a, c, c, 16)


@pytest.mark.parametrize(
    ("value", "message"),
    [([1.0], "cannot be a list"), (np.zeros(4, complex), "is an array of complex128"), (np.zeros(4, ">f4"), "is a big-endian"), (2**70, "is 1180")],
)
def test_a_wrong_argument_is_named(value, message):
    with pytest.raises(softwave.ArgumentError, match=f"argument target {message}"):
        copy[(1,)](np.zeros(4, np.float32), value, 4, 1, 1)


def test_a_fault_has_its_python_line_and_the_next_launch_works(line_of):
    x, y = np.arange(10, dtype=np.float32), np.zeros(11, np.float32)
    with pytest.raises(softwave.Fault, match="# the copy") as caught:
        copy[(1,)](x, y, 11, 1, 1)
    assert (caught.value.file, caught.value.line) == (__file__, line_of(__file__, "# the copy"))
    copy[(1,)](x, y, 10, 1, 1)
    assert np.array_equal(y[:10], x)


def test_device_print_and_assert(capsys, line_of):
    @triton.jit(debug=True)
    def inspect(x):
        value = tl.load(x + tl.arange(0, 2))
        tl.device_print("value", value)
        tl.device_assert(value > 0, "not positive")  # the assertion

    inspect[(1,)](np.array([17, 42], np.int32), num_warps=1)
    assert {line.split()[-1] for line in capsys.readouterr().out.splitlines()} == {"17", "42"}
    with pytest.raises(softwave.Fault, match="not positive") as caught:
        inspect[(1,)](np.array([17, -1], np.int32), num_warps=1)
    assert (caught.value.kind, caught.value.line) == ("trap", line_of(__file__, "# the assertion"))


def test_the_autotuner_resets_arrays_and_tunes_each_gpu_by_modelled_time(checked):
    @triton.autotune([triton.Config({"ROUNDS": n}) for n in (300, 1, 100)], key=[], reset_to_zero=["total"], restore_value=["x"])
    @triton.jit
    def accumulate(x, total, ROUNDS: tl.constexpr):
        i = tl.arange(0, 256)
        for _ in range(ROUNDS):
            tl.atomic_add(total + i, 1)
        tl.store(x + i, tl.load(x + i) + 1)

    for gpu in checked, softwave.GPU("gfx1201"):
        x, total = np.zeros((2, 256), np.int32)
        with softwave.use(gpu):
            accumulate[(1,)](x, total)
        assert accumulate.best_config.kwargs == {"ROUNDS": 1} and gpu.modelled_seconds > 0
        assert np.all(x == 1) and np.all(total == 1)


def test_do_bench_reads_the_gpus_clock():
    x, y = np.zeros((2, 64), np.float32)
    assert triton.testing.do_bench(lambda: copy[(1,)](x, y, 64, 1, 1), warmup=1, rep=1) > 0
    with softwave.use(softwave.GPU(clock="model")) as gpu:
        copy[(1,)](x, y, 64, 1, 1)
        once = gpu.modelled_seconds * 1e3
        assert triton.testing.do_bench(lambda: copy[(1,)](x, y, 64, 1, 1), warmup=0, rep=0.05) == pytest.approx(once, rel=0.2)
