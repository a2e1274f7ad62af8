"""The file through which arrays reach the server and come back."""

from __future__ import annotations

import ctypes
import io
import mmap
import os
from collections.abc import Sequence
from dataclasses import dataclass

from ._memory import Span

# Triton compiles a kernel for whether each pointer is a multiple of this.
_ALIGNMENT = 16
# The file's memory beyond this is given back after each launch.
_KEPT = 256 << 20

_libc = ctypes.CDLL(None, use_errno=True)
_libc.memcmp.argtypes = ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t


def memory_file(name: str) -> io.FileIO:
    """Is `os.memfd_create`, which conda's builds of Python lack."""
    close_on_exec = 1
    if (descriptor := _libc.memfd_create(name.encode(), close_on_exec)) < 0:
        raise OSError(ctypes.get_errno(), f"softwave cannot make a file in memory: {os.strerror(ctypes.get_errno())}")
    return io.FileIO(descriptor, "r+")


@dataclass(slots=True)
class Buffer:
    """One or more arrays that overlap, and so must be one piece of memory for the kernel too."""

    start: int
    end: int
    read_only: bool
    names: list[str]
    in_place: bool = False
    lead: int = 0  # bytes before the start, which keep the alignment of pointers into the buffer
    at: int = 0  # its place in the file

    @property
    def size(self) -> int:
        return self.lead + self.end - self.start

    def describe(self) -> dict[str, object]:
        name, address = " and ".join(dict.fromkeys(self.names)), self.start if self.in_place else 0
        return {"at": self.at, "size": self.size, "read_only": self.read_only, "name": name, "address": address}


def gather(spans: Sequence[tuple[str, Span]]) -> tuple[list[Buffer], list[tuple[int, int]]]:
    """Joins named spans into buffers. It also gives, for each span, its buffer's index and the offset of its first element."""
    buffers: list[Buffer] = []
    indices = [0] * len(spans)
    for i in sorted(range(len(spans)), key=lambda i: (spans[i][1].start == spans[i][1].end, spans[i][1].start)):
        name, span = spans[i]
        if not buffers or span.start == span.end or span.start >= buffers[-1].end:
            buffers.append(Buffer(span.start, span.end, True, []))
        buffer, indices[i] = buffers[-1], len(buffers) - 1
        buffer.end, buffer.read_only = max(buffer.end, span.end), buffer.read_only and span.read_only
        buffer.names.append(name)
        buffer.in_place |= span.in_place
        if buffer.in_place:
            buffer.lead = 0
        elif span.first != buffer.start:
            buffer.lead = buffer.start % _ALIGNMENT
    return buffers, [(i, buffers[i].lead + span.first - buffers[i].start) for i, (_, span) in zip(indices, spans, strict=True)]


class Staging:
    def __init__(self) -> None:
        self.file = memory_file("softwave-arrays")
        self._map(1 << 20)

    def _map(self, size: int) -> None:
        self.file.truncate(size)
        self._mapping, self.size = mmap.mmap(self.file.fileno(), size), size
        self._base = ctypes.addressof(ctypes.c_char.from_buffer(self._mapping))

    def fill(self, buffers: Sequence[Buffer]) -> None:
        """Gives each buffer a place, and copies it there."""
        used = 0
        for buffer in buffers:
            buffer.at = used + (buffer.start % 256 if buffer.in_place else 0)  # the host's atomics need the alignment that the GPU sees
            used = (buffer.at + buffer.size + 255) // 256 * 256
        if used > self.size:
            self._map(1 << used.bit_length())
        for buffer in buffers:
            ctypes.memset(self._base + buffer.at, 0, buffer.lead)
            ctypes.memmove(self._base + buffer.at + buffer.lead, buffer.start, buffer.end - buffer.start)

    def drain(self, buffers: Sequence[Buffer]) -> None:
        """Copies back those that have changed. The others may lie in pages that cannot be written, which PyTorch does not say."""
        for buffer in buffers:
            copy, size = self._base + buffer.at + buffer.lead, buffer.end - buffer.start
            if not buffer.read_only and _libc.memcmp(buffer.start, copy, size):
                ctypes.memmove(buffer.start, copy, size)
        if buffers and buffers[-1].at + buffers[-1].size > _KEPT:
            self._mapping.madvise(mmap.MADV_REMOVE, _KEPT, self.size - _KEPT)

    def close(self) -> None:
        """The mapping stays until this is collected, since another thread may be copying as Python exits."""
        self.file.close()
