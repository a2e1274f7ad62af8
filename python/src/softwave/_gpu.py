"""GPUs, and the code that is loaded on them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ._kernel import Kernel, seconds
from ._results import ArgumentError
from ._server import Remote, connection, encode, encode_path

Path = str | os.PathLike[str]


@dataclass(frozen=True)
class Properties:
    name: str  # such as AMD Instinct MI300X
    target: str  # such as gfx942
    engine: str  # that runs its kernels: avx512, avx2 or interp
    wave_size: int
    compute_units: int
    threads_per_cu: int
    lds_per_group: int  # in bytes
    engine_mhz: int
    memory_mhz: int
    memory_bus_bits: int


class GPU:
    """A virtual card. Its name is a target (gfx942), a product (mi300x) or a model file; `softwave gpus` lists the first two.

    `check` looks for bugs in each launch, and `profile` keeps what `write_profile` needs. The other options are the flags of
    `softwave check` that have their names. One that is None is taken from its variable, such as SOFTWAVE_GPU or SOFTWAVE_CHECK.
    """

    def __init__(
        self,
        name: Path | None = None,
        *,
        check: bool | None = None,
        tools: Sequence[str] | None = None,
        suppress: Sequence[Path] = (),
        profile: bool = False,
        arithmetic: Literal["fast", "hardware"] | None = None,
        clock: Literal["host", "model"] | None = None,
        translate: bool | None = None,
        threads: int | None = None,
        seed: int | None = None,
        timeout: float | None = None,
    ) -> None:
        name = default_name() if name is None else os.fspath(name)
        self.check = checks_by_default() if check is None else bool(check)
        self.timeout = seconds(timeout)
        options = {
            "check": self.check,
            "tools": tools.split(",") if isinstance(tools, str) else None if tools is None else list(map(str, tools)),
            "suppress": [encode_path(path) for path in ([suppress] if isinstance(suppress, str | os.PathLike) else suppress)],
            "profile": bool(profile),
            "hardware": _choice("arithmetic", arithmetic, "fast", "hardware"),
            "model_clock": _choice("clock", clock, "host", "model"),
            "translate": None if translate is None else bool(translate),
            "threads": _count("threads", threads, 31),
            "seed": _count("seed", seed, 64),
        }
        is_file = "/" in name or "." in name
        self._remote = Remote({"op": "open", "name": os.path.abspath(name) if is_file else name, "options": options})
        self.properties = Properties(**self._remote.value["properties"])
        self.model_clock: bool = self._remote.value["model_clock"]
        self.modelled_seconds = 0.0  # of all its launches that have been measured

    def __repr__(self) -> str:
        return f"<GPU {self.properties.name} ({self.properties.target})>"

    def load(self, code: bytes | bytearray | memoryview | Path) -> Module:
        """Loads a code object, or the GPU's code from a bundle, a program or a library. Give its bytes or its path."""
        source = {"code": encode(bytes(code))} if isinstance(code, bytes | bytearray | memoryview) else {"path": encode_path(code)}
        return Module(self, Remote({"op": "load"} | source, self._remote))

    def write_profile(self, folder: Path) -> str:
        """Writes the files of `softwave profile` for the launches since it was last called, and gives a few lines about them."""
        with connection() as server:
            summary: str = server.value_of({"op": "profile", "id": self._remote.id_in(server), "path": encode_path(folder)})
        return summary

    def close(self) -> None:
        """Releases the GPU and its code. That also happens once nothing refers to them."""
        self._remote.close()

    def __enter__(self) -> GPU:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Module:
    """Code that is loaded on a GPU. Its kernels share its global variables."""

    def __init__(self, gpu: GPU, remote: Remote) -> None:
        self.gpu, self._remote = gpu, remote

    def kernel(self, name: str) -> Kernel:
        """Finds a kernel by its symbol, by its C++ name, or by that name without parameters if only one kernel has it."""
        return Kernel(self.gpu, Remote({"op": "kernel", "name": str(name)}, self._remote))

    def close(self) -> None:
        self._remote.close()


def default_name() -> str:
    return os.environ.get("SOFTWAVE_GPU") or "gfx942"


def checks_by_default() -> bool:
    value = os.environ.get("SOFTWAVE_CHECK", "")
    if value.lower() not in ("", "0", "false", "1", "true"):
        raise ArgumentError(f"SOFTWAVE_CHECK is {value!r}; set it to 1 or 0")
    return value.lower() in ("1", "true")


def _choice(option: str, value: str | None, no: str, yes: str) -> bool | None:
    if value not in (None, no, yes):
        raise ArgumentError(f"there is no {option} {value!r}; give {no} or {yes}")
    return None if value is None else value == yes


def _count(option: str, value: int | None, bits: int) -> int | None:
    if value is not None and not (isinstance(value, int) and 0 <= value < 1 << bits):
        raise ArgumentError(f"{option} must be an integer from 0 to 2^{bits}-1, not {value!r}")
    return value and int(value)
