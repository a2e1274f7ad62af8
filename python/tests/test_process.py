"""The one process that runs the kernels."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import softwave


def servers():
    children = [pid for path in Path("/proc/self/task").glob("*/children") for pid in path.read_text().split()]
    return [int(pid) for pid in children if b"serve" in Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")]


def add_twice(module, start=0):
    x, y = np.arange(start, start + 64, dtype=np.float32), np.zeros(64, np.float32)
    module.kernel("saxpy").launch(2.0, x, y, 64, grid=1, block=64)
    assert np.array_equal(y, 2 * x)


def test_all_gpus_and_threads_share_one_process(bundle, module):
    other = softwave.GPU("gfx1201").load(bundle)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_twice, [module, other] * 20, range(40)))
    assert len(servers()) == 1


def test_a_timeout_stops_a_kernel(module):
    n = np.zeros(1, np.uint64)
    with pytest.raises(softwave.Fault) as caught:
        module.kernel("count_forever").launch(n, grid=1, block=1, timeout=0.2)
    assert caught.value.kind == "stopped"
    add_twice(module)


def test_ctrl_c_cancels_a_launch_and_keeps_the_process(module):
    forever, before = module.kernel("count_forever"), servers()
    threading.Timer(0.5, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        forever.launch(np.zeros(1, np.uint64), grid=1, block=1)
    add_twice(module)
    assert servers() == before


def test_a_killed_process_is_reported_and_replaced(module):
    forever = module.kernel("count_forever")
    threading.Timer(0.2, os.kill, [servers()[0], signal.SIGKILL]).start()
    with pytest.raises(softwave.Error, match="ended with status -9"):
        forever.launch(np.zeros(1, np.uint64), grid=1, block=1)
    add_twice(module)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_gets_a_process_of_its_own(module):
    child = multiprocessing.get_context("fork").Process(target=add_twice, args=[module])
    child.start()
    add_twice(module, 5)
    child.join()
    assert child.exitcode == 0


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("SOFTWAVE_BINARY", "/absent", "SOFTWAVE_BINARY is /absent, which is not an executable"),
        ("SOFTWAVE_ENGINE", "sse", 'there is no engine "sse"'),
        ("SOFTWAVE_CHECK", "maybe", "set it to 1 or 0"),
    ],
)
def test_a_wrong_variable_is_named(variable, value, message):
    ended = subprocess.run([sys.executable, "-c", "import softwave; softwave.GPU()"], env=os.environ | {variable: value}, capture_output=True)
    assert message in ended.stderr.decode().splitlines()[-1]
