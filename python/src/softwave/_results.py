"""What a launch gives or raises."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Frame:
    """A place in the source."""

    function: str
    file: str
    line: int


@dataclass(frozen=True, repr=False)
class Finding:
    """A bug at one place, as it was first seen in a launch. With no debug information, `file` is empty and `line` is 0."""

    kind: str
    kernel: str
    message: str
    file: str
    line: int
    frames: tuple[Frame, ...]  # the instruction's place, and then the calls that led there
    group: tuple[int, ...]
    thread: tuple[int, ...]
    count: int
    text: str  # the lines that `softwave check` would print

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<Finding {self.kind} at {self.file}:{self.line}>"


@dataclass(frozen=True)
class Result:
    """What has been learned of a launch. The last two are None unless it was measured."""

    findings: tuple[Finding, ...]
    counters: dict[str, int] | None
    modelled_seconds: float | None


class Error(Exception):
    """Something that softwave could not do. All its exceptions are of this class."""


class ArgumentError(Error, TypeError):
    """An argument of a kernel has the wrong type or size. The message names it."""


class Fault(Error):
    """A kernel has not reached its end. Its arrays hold what it had written by then, and the GPU can be used again."""

    kind: str  # memory, trap, deadlock, stopped or unsupported
    kernel: str
    file: str
    line: int
    frames: tuple[Frame, ...]
    group: tuple[int, ...]
    thread: tuple[int, ...]
    address: int  # this and `write` describe the access of a memory fault
    write: bool


class FindingsError(Error):
    """Checking has found bugs in a launch."""

    def __init__(self, findings: Sequence[Finding]) -> None:
        super().__init__(findings)
        self.findings = tuple(findings)

    def __str__(self) -> str:
        return describe(self.findings)


def describe(findings: Sequence[Finding]) -> str:
    """Gives the text of the findings, once for each kind at each place."""
    texts: dict[object, str] = {}
    for f in findings:
        texts.setdefault((f.kind, f.kernel, f.frames or f.message), f.text)
    return "\n".join(texts.values())


def _with_place(fields: dict[str, Any]) -> dict[str, Any]:
    frames = tuple(Frame(**frame) for frame in fields["frames"] or ())
    return fields | {"frames": frames, "group": tuple(fields["group"]), "thread": tuple(fields["thread"])}


def read_result(fields: dict[str, Any]) -> Result:
    findings = tuple(Finding(**_with_place(finding)) for finding in fields["findings"] or ())
    return Result(findings, fields["counters"], fields["modelled_seconds"] if fields["counters"] else None)


def read_fault(fields: dict[str, Any], notes: Sequence[str]) -> Fault:
    fields = _with_place(fields)
    fault = Fault("\n  ".join([fields.pop("message"), *notes]))
    vars(fault).update(fields)
    return fault
