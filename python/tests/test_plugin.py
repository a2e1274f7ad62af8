"""Each test runs pytest in a process of its own."""

import pytest

KERNELS = """\
import numpy as np
import pytest
import softwave
import triton
import triton.language as tl

@triton.jit
def add(x, y):
    i = tl.arange(0, 64)
    tl.store(y + i, tl.load(y + i) + tl.load(x + i))

def ones(n=64):
    return np.ones(n, np.float32)
"""


@pytest.fixture
def run(pytester):
    def run(tests, *options):
        pytester.makepyfile(test_user=KERNELS + tests)
        return pytester.runpytest_subprocess("-rfEp", *options)

    return run


def test_each_test_runs_on_each_gpu_in_one_process(run):
    tests = """
import unittest
from pathlib import Path

def test_target(request, softwave_gpu):
    assert softwave_gpu.properties.target in request.node.name
    assert add[(1,)](ones(), ones()).metadata.arch == softwave_gpu.properties.target
    assert sum(len(path.read_text().split()) for path in Path("/proc/self/task").glob("*/children")) == 1

class Old(unittest.TestCase):
    def test_once(self):
        assert softwave.current().properties.target.startswith("gfx")
"""
    result = run(tests, "--softwave-gpu", "gfx90a, gfx1201", "--softwave-gpu=gfx950")
    result.assert_outcomes(passed=4, warnings=1)
    result.stdout.fnmatch_lines(["*cannot repeat test_once*"])


def test_a_finding_fails_the_test_that_caused_it(run):
    tests = """
import threading

def test_overrun():
    try:
        add[(1,)](ones(60), ones())
    except Exception:
        pass

def test_clean():
    add[(1,)](ones(), ones())

def test_race_in_a_thread():
    thread = threading.Thread(target=add[(2,)], args=[ones(), ones()])
    thread.start()
    thread.join()

def test_empty_on_a_gpu_of_its_own():
    with softwave.use(softwave.GPU("gfx942")):
        add[(1,)](ones(), np.empty(64, np.float32))
    pytest.skip()

def test_expected():
    with softwave.collect_findings() as found:
        add[(2,)](ones(), ones())
    assert found

@pytest.fixture
def spoiled():
    add[(2,)](ones(), ones())

def test_fixture(spoiled):
    pass
"""
    result = run(tests, "--softwave-check")
    result.assert_outcomes(passed=2, failed=3, errors=1)
    result.stdout.fnmatch_lines(
        ["*_ test_overrun _*", "softwave: out-of-bounds:*", "  at test_user.py:10 *", "  the buffer is argument x"]
        + ["*_ test_race_in_a_thread _*", "softwave: race:*", "*_ test_empty_on_a_gpu_of_its_own _*", "softwave: uninitialized:*"]
        + ["softwave: 6 launches were checked"]
    )


def test_a_finding_fails_the_import_that_caused_it(run):
    result = run("add[(2,)](ones(), ones())", "--softwave-check")
    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines(["softwave: race:*"])


def test_a_run_that_cannot_be_checked_is_refused(run, monkeypatch):
    assert "gfx9000" in run("", "--softwave-gpu=gfx9000").stderr.str()
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    assert run("", "--softwave-check").ret == pytest.ExitCode.USAGE_ERROR
