"""Kernels, and their launches."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from . import _findings
from ._arguments import LDS, TYPES, Argument, Parameter, Value, convert, whole
from ._memory import Span, Unfit
from ._results import ArgumentError, Error, Result, read_fault, read_result
from ._server import Message, Remote, connection, encode
from ._sharing import shared_spans
from ._staging import Buffer, gather

if TYPE_CHECKING:
    from ._gpu import GPU

Size = int | Sequence[int]

# softwave gives a GPU's memory addresses below this, and Linux gives a process addresses above it.
_FIRST_HOST_ADDRESS = 0x2000_0000_0000


class Kernel:
    """A kernel of a module. `Module.kernel` gives one."""

    def __init__(self, gpu: GPU, remote: Remote) -> None:
        self.gpu, self._remote = gpu, remote
        self.name: str = remote.value["name"]
        self.parameters = tuple(Parameter(**fields) for fields in remote.value["parameters"] or ())
        self.registers: int = remote.value["registers"]
        self.spills: int = remote.value["spills"]
        self.max_block: int = remote.value["max_block"]

    def __repr__(self) -> str:
        return f"<Kernel {self.name} on {self.gpu.properties.target}>"

    def launch(
        self,
        *args: Any,
        grid: Size,
        block: Size,
        lds: int = 0,
        cluster: Size | None = None,
        stack: int = 0,
        measure: bool = False,
        timeout: float | None = None,
    ) -> Result:
        """Runs the kernel to its end, and changes its arrays in place.

        An argument is an array, a CPU tensor, a `Pointer`, None, a Python or NumPy number, bytes, a ctypes structure or an `LDS`.
        `grid` counts groups, as in HIP. `lds` is the bytes of dynamic shared memory. `measure` asks for counters and a modelled time.
        It raises `ArgumentError`, `Fault`, or, if the GPU checks its launches, `FindingsError`.
        """
        __tracebackhide__ = True
        if self.parameters and len(args) != len(self.parameters):
            raise ArgumentError(f"{self.name} takes {len(self.parameters)} arguments, not {len(args)}; its `parameters` lists them")
        arguments = []
        for i, value in enumerate(args):
            parameter = self.parameters[i] if self.parameters else None
            label = f"argument {i + 1}" + (f" ({parameter.name})" if parameter and parameter.name else "")
            try:
                arguments.append((label, convert(value, parameter)))
            except Unfit as why:
                raise ArgumentError(f"{label} of {self.name} {why}") from None
        return self._run(arguments, configure(grid, block, lds, cluster, stack), measure, timeout)

    def _run(self, arguments: Sequence[tuple[str, Argument]], config: Message, measure: bool = False, timeout: float | None = None) -> Result:
        """Launches with arguments that have been converted, each with the name by which findings call it."""
        __tracebackhide__ = True
        buffers, encoded = _encode(arguments)
        request = {"op": "launch", "args": encoded, "timeout": seconds(timeout) or self.gpu.timeout}
        request["config"] = config | {"measure": bool(measure) or self.gpu.model_clock}
        with connection() as server:
            request["id"] = self._remote.id_in(server)
            server.staging.fill(buffers)
            request["memory"] = server.staging.size
            request["buffers"] = [buffer.describe() for buffer in buffers]
            answer = server.ask(request)
            server.staging.drain(buffers)
            result = read_result(answer["value"])
            self.gpu.modelled_seconds += result.modelled_seconds or 0
            tally["checked" if answer.get("checked") else "unchecked"] += "fault" in answer or "error" not in answer
        if "fault" in answer:
            # The exception stands for the finding of the fault itself.
            others = [finding for finding in result.findings if finding.kind not in ("fault", "deadlock")]
            texts = [] if _findings.collected(others) else [finding.text for finding in others]
            raise read_fault(answer["fault"], _notes(answer) + texts)
        if "error" in answer:
            raise (ArgumentError if "argument" in answer else Error)(answer["error"])
        _findings.deliver(result.findings)
        return result


# How many kernels this process has started.
tally = {"checked": 0, "unchecked": 0}


def configure(grid: Size, block: Size, lds: int = 0, cluster: Size | None = None, stack: int = 0) -> Message:
    try:
        sizes = {"grid": _size(grid, "grid"), "block": _size(block, "block"), "cluster": cluster is not None and _size(cluster, "cluster") or None}
        return sizes | {"lds": whole(lds, 0, "lds"), "stack": whole(stack, 0, "stack")}
    except Unfit as why:
        raise ArgumentError(str(why)) from None


def _size(size: Any, name: str) -> list[int]:
    lengths = list(size) if isinstance(size, Sequence) else [size]
    if not 1 <= len(lengths) <= 3:
        raise Unfit(f"{name} must have one, two or three dimensions, not {len(lengths)}")
    return [whole(length, 1, f"each dimension of {name}") for length in lengths]


def seconds(timeout: float | None) -> float:
    """Gives zero for no limit."""
    if timeout is None:
        return 0
    if not isinstance(timeout, int | float) or not timeout > 0:
        raise ArgumentError(f"timeout must be a positive number of seconds, or None, not {timeout!r}")
    return min(max(timeout, 1e-9), 1e9)


def _encode(arguments: Sequence[tuple[str, Argument]]) -> tuple[list[Buffer], list[Message]]:
    buffers, places = gather([(name, argument) for name, argument in arguments if isinstance(argument, Span)] + shared_spans())
    encoded: list[Message] = []
    for _, argument in arguments:
        if isinstance(argument, Span):
            buffer, offset = places.pop(0)
            encoded.append({"buffer": buffer, "offset": offset, "type": TYPES.get(argument.dtype, "")})
        elif isinstance(argument, Value):
            encoded.append({"value": encode(argument.data), "type": argument.type})
        else:
            encoded.append({"lds": argument.size} if isinstance(argument, LDS) else {})
    return buffers, encoded


def _notes(answer: Message) -> list[str]:
    fault = answer["fault"]
    if fault["kind"] == "trap" and answer["complaint"].strip():
        return ["it printed: " + answer["complaint"].strip()]
    if fault["kind"] == "memory" and fault["address"] >= _FIRST_HOST_ADDRESS:
        return ["if that is the address of an array, launch within `with softwave.share(array):`"]
    return []
