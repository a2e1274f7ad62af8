import ctypes
import json
import re

import numpy as np
import pytest

import softwave


def operands(n=100):
    return np.arange(n, dtype=np.float32), np.ones(n, np.float32)


@pytest.mark.parametrize("name", ["gfx90a", "gfx1201"])
def test_a_kernel_runs_from_a_path_and_from_bytes(bundle, name):
    with softwave.GPU(name) as gpu:
        for code in bundle, str(bundle), bundle.read_bytes():
            x, y = operands()
            gpu.load(code).kernel("saxpy").launch(2.5, x, y, 100, grid=2, block=(64, 1))
            assert np.array_equal(y, 1 + 2.5 * x)


def test_numbers_take_the_types_of_their_parameters(module):
    out = np.zeros(6)
    module.kernel("numbers").launch(out, -128, 65535, -(2**40), 3, True, 0.5, grid=1, block=1)
    assert out.tolist() == [-128, 65535, -(2**40), 3, 1, 0.5]


@pytest.mark.parametrize(
    ("index", "value", "message"),
    [
        (0, np.float64(2), "argument 1 (a) of saxpy is a number of 4 bytes (f32), but 8 bytes were given"),
        (0, np.int32(2), "argument 1 (a) of saxpy is a number of 4 bytes (f32), but a number of type i32 was given"),
        (0, "2", "argument 1 (a) of saxpy cannot be a str"),
        (0, np.ones(1, np.float32), "argument 1 (a) of saxpy is a number of 4 bytes (f32), but a pointer was given"),
        (1, np.ones(100), "argument 2 (x) of saxpy is a pointer to f32, but the buffer holds f64"),
        (1, np.ones(400, bool), "argument 2 (x) of saxpy is a pointer to f32, but the buffer holds i8"),
        (1, [1.0], "argument 2 (x) of saxpy cannot be a list"),
        (1, 7, "argument 2 (x) of saxpy is a pointer, but the int 7 was given"),
        (1, np.ones(100, ">f4"), "argument 2 (x) of saxpy is a big-endian array"),
        (1, np.array([None]), "argument 2 (x) of saxpy is an array of Python objects"),
        (2, np.ones(200, np.float32)[::2], "argument 3 (y) of saxpy is not contiguous"),
        (3, 2**31, "argument 4 (n) of saxpy is a signed integer of 4 bytes, which cannot hold 2147483648"),
        (3, 1.5, "argument 4 (n) of saxpy is a number of type i32, but the float 1.5 was given"),
    ],
)
def test_a_wrong_argument_is_named(module, index, value, message):
    args = [2.0, *operands(), 100]
    args[index] = value
    with pytest.raises(softwave.ArgumentError, match=re.escape(message)):
        module.kernel("saxpy").launch(*args, grid=2, block=64)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"grid": 0}, "each dimension of grid must be an integer from 1"),
        ({"grid": (1, 0)}, "each dimension of grid"),
        ({"grid": 1.5}, "not 1.5"),
        ({"block": (1, 1, 1, 1)}, "block must have one, two or three dimensions"),
        ({"block": 2048}, "the block has 2048 threads"),
        ({"lds": -1}, "lds must be an integer"),
        ({"timeout": -1}, "timeout must be a positive number"),
        ({"cluster": 2}, "has no clusters"),
    ],
)
def test_a_wrong_geometry_is_refused(module, options, message):
    with pytest.raises(softwave.Error, match=message):
        module.kernel("saxpy").launch(2.0, *operands(), 100, **{"grid": 2, "block": 64} | options)


def test_what_does_not_exist_is_named(bundle, module, tmp_path):
    for attempt, message in [
        (lambda: softwave.GPU("gfx9000"), "gfx9000"),
        (lambda: softwave.GPU(arithmetic="exact"), "give fast or hardware"),
        (lambda: softwave.GPU(check=True, tools=["races"]), "races"),
        (lambda: softwave.GPU(check=True, tools=[]), "no kind of finding"),
        (lambda: module.gpu.load(tmp_path / "absent.co"), "absent.co"),
        (lambda: module.gpu.load(b"text"), "not|no GPU code"),
        (lambda: softwave.GPU("gfx1100").load(bundle), "no code for gfx1100"),
        (lambda: module.kernel("daxpy"), 'no kernel "daxpy"'),
        (lambda: module.kernel("saxpy").launch(grid=1, block=1), "takes 4 arguments, not 0"),
    ]:
        with pytest.raises(softwave.Error, match=message):
            attempt()


def test_a_fault_has_its_line_and_the_next_launch_works(module, line_of):
    saxpy, (x, y) = module.kernel("saxpy"), operands()
    with pytest.raises(softwave.Fault) as caught:
        saxpy.launch(2.0, np.ones(101, np.float32), y, 101, grid=2, block=64)
    fault = caught.value
    assert (fault.kind, fault.group, fault.thread) == ("memory", (1, 0, 0), (36, 0, 0))
    assert fault.file.endswith("kernels.hip") and fault.line == line_of(fault.file, "// the sum")
    y[:] = 1
    saxpy.launch(2.0, x, y, 100, grid=2, block=64)
    assert np.array_equal(y, 1 + 2 * x)


def test_a_read_only_array_cannot_be_written(module):
    x, y = operands()
    x.flags.writeable = y.flags.writeable = False
    with pytest.raises(softwave.Fault) as caught:
        module.kernel("saxpy").launch(2.0, x, y, 100, grid=2, block=64)
    assert caught.value.write and np.all(y == 1)


def test_a_struct_may_point_to_a_shared_array(module):
    class Job(ctypes.Structure):
        _fields_ = [("out", ctypes.c_void_p), ("value", ctypes.c_int)]

    whole = np.zeros(10, np.int32)
    job, follow = Job(whole[1:].ctypes.data, 7), module.kernel("follow")
    with softwave.share(whole[1:9]):
        follow.launch(job, grid=1, block=8)
    assert whole.tolist() == [0] + [7] * 8 + [0]
    with pytest.raises(softwave.Fault, match="softwave.share"):
        follow.launch(job, grid=1, block=8)


def test_dynamic_lds_must_be_given(module):
    x, reverse = np.arange(64, dtype=np.int32), module.kernel("reverse")
    reverse.launch(x, grid=1, block=64, lds=256)
    assert x.tolist() == list(range(63, -1, -1))
    with pytest.raises(softwave.Error, match="dynamic LDS"):
        reverse.launch(x, grid=1, block=64)


def test_arrays_larger_than_the_shared_file_arrive_whole(module):
    x, y = operands(1 << 20)
    module.kernel("saxpy").launch(1.0, x, y, len(x), grid=len(x) // 64, block=64)
    assert np.array_equal(y, x + 1)


def test_a_finding_raises_unless_it_is_collected(bundle):
    saxpy = softwave.GPU("gfx90a", check=True).load(bundle).kernel("saxpy")
    x, y = operands()
    assert saxpy.launch(2.0, x, y, 100, grid=2, block=64).findings == ()
    with pytest.raises(softwave.FindingsError, match=r"the buffer is argument 2 \(x\)"):
        saxpy.launch(2.0, x[:99], y, 100, grid=2, block=64)
    with softwave.collect_findings() as found:
        saxpy.launch(2.0, x, softwave.empty(100, np.float32), 100, grid=2, block=64)
    assert [finding.kind for finding in found] == ["uninitialized"]


def test_counters_and_a_profile(bundle, tmp_path):
    gpu = softwave.GPU("gfx90a", profile=True)
    result = gpu.load(bundle).kernel("saxpy").launch(2.0, *operands(), 100, grid=2, block=64)
    assert result.counters["flops_f32"] == 200 and result.modelled_seconds > 0
    gpu.write_profile(tmp_path)
    assert len(json.loads((tmp_path / "profile.json").read_text())["dispatches"]) == 1


def test_code_for_another_target_is_translated_only_on_request(bundle):
    with pytest.raises(softwave.Error, match="would translate it"):
        softwave.GPU("gfx942").load(bundle)
    x, y = operands()
    softwave.GPU("gfx942", translate=True).load(bundle).kernel("saxpy").launch(2.0, x, y, 100, grid=2, block=64)
    assert np.array_equal(y, 1 + 2 * x)


def test_a_model_file_is_found_from_the_current_folder_and_hides_no_target(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "small.toml", "gfx942":
        (tmp_path / name).write_text('target = "gfx90a"')
    assert [softwave.GPU(name).properties.target for name in ("small.toml", "gfx942")] == ["gfx90a", "gfx942"]


def test_a_closed_gpu_refuses_its_kernels(bundle):
    with softwave.GPU("gfx90a") as gpu:
        saxpy = gpu.load(bundle).kernel("saxpy")
    with pytest.raises(softwave.Error, match="closed"):
        saxpy.launch(2.0, *operands(), 100, grid=2, block=64)
