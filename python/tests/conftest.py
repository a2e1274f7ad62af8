import os
import shutil
import subprocess
from pathlib import Path

import pytest

import softwave

SOURCE = Path(__file__).with_name("kernels.hip")


@pytest.fixture(scope="session", autouse=True)
def triton_cache(tmp_path_factory):
    """The tests neither read the user's cache nor fill it."""
    path = tmp_path_factory.mktemp("triton")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRITON_CACHE_DIR", str(path))
        yield path


@pytest.fixture(scope="session")
def bundle(tmp_path_factory):
    """The path of kernels.hip, compiled for gfx90a and gfx1201."""
    if not shutil.which("clang++-22"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("clang++-22 is missing; install clang-22")
    path = tmp_path_factory.mktemp("code") / "kernels é.co"
    options = "-O2 -g --offload-arch=gfx90a --offload-arch=gfx1201 --cuda-device-only -nogpuinc -nogpulib -x hip".split()
    subprocess.run(["clang++-22", *options, SOURCE, "-o", path], check=True)
    return path


@pytest.fixture(scope="session")
def module(bundle):
    return softwave.GPU("gfx90a").load(bundle)


@pytest.fixture
def line_of():
    """Finds the line of a file that ends in a comment."""
    return lambda path, comment: next(i for i, line in enumerate(Path(path).read_text().splitlines(), 1) if line.endswith(" " + comment))


@pytest.fixture
def checked():
    with softwave.use(softwave.GPU(check=True)) as gpu:
        yield gpu
