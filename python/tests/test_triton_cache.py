"""Triton's cache on disk outlives a checkout, and is shared with a card's driver."""

import runpy

import numpy as np
import pytest
import triton
import triton.language as tl

import softwave

READ = """\
import triton
import triton.language as tl
@triton.jit{options}
def read(x):
    tl.store(x, tl.load(x + 1))  # the read
"""


@pytest.fixture
def define(tmp_path):
    def define(name, options=""):
        path = tmp_path / name
        path.write_text(READ.format(options=options))
        return runpy.run_path(str(path))["read"], str(path)

    return define


def itself(read, x):
    read[(1,)](x)


def called(read, x):
    @triton.jit
    def inner(x):
        read(x)

    @triton.jit
    def outer(x):
        inner(x)

    outer[(1,)](x)


def as_an_argument(read, x):
    @triton.jit
    def outer(x, functions: tl.constexpr):
        functions[0](x)

    outer[(1,)](x, (tl.constexpr(read),))


@pytest.mark.parametrize("launch", [itself, called, as_an_argument])
def test_a_function_that_has_moved_faults_at_its_new_place(define, line_of, launch):
    for name, options in ("a.py", ""), ("b.py", ""), ("b.py", "(\n\n)"):
        read, path = define(name, options)
        with pytest.raises(softwave.Fault) as caught:
            launch(read, np.zeros(1, np.int32))
        assert (caught.value.file, caught.value.line) == (path, line_of(path, "# the read"))


def test_a_function_that_has_not_moved_comes_from_the_cache(define, monkeypatch):
    hits = []
    monkeypatch.setattr(triton.knobs.compilation, "listener", lambda cache_hit, **_: hits.append(cache_hit))
    for _ in range(2):
        called(define("a.py")[0], np.zeros(2, np.int32))
    assert hits == [False, True]


def test_modelled_times_are_not_saved_where_a_card_would_read_them(triton_cache):
    @triton.autotune([triton.Config({"N": n}) for n in (1, 2)], key=[], cache_results=True)
    @triton.jit
    def clear(x, N: tl.constexpr):
        tl.store(x + tl.arange(0, N), 0)

    clear[(1,)](np.ones(2, np.int32))
    assert list(triton_cache.glob("*/clear.hsaco")) and not list(triton_cache.glob("*/*.autotune.json"))
