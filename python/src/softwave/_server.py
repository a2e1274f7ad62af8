"""The process that runs the kernels: `softwave serve`. The Go package internal/tools/serve describes its messages."""

from __future__ import annotations

import atexit
import base64
import itertools
import json
import os
import subprocess
import sys
import threading
import warnings
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ._binary import find_binary
from ._results import Error
from ._staging import Staging, memory_file

PROTOCOL = 1

Message = dict[str, Any]


def encode(data: bytes) -> str:
    return base64.b64encode(data).decode()


def encode_path(path: str | os.PathLike[str]) -> str:
    """Makes the path absolute, because the server does not follow a change of folder."""
    return encode(os.fsencode(os.path.abspath(path)))


class Server:
    """It is for one thread at a time, which `connection` sees to."""

    def __init__(self) -> None:
        self.staging = Staging()
        self.unused: list[int] = []  # the IDs of what has been collected as garbage
        self.ended = False
        self._log = memory_file("softwave-log")
        self._unread = bytearray()
        self._awaited = False
        binary, memory = find_binary(), self.staging.file.fileno()
        self._process = subprocess.Popen(
            [binary, "serve", "--memory", str(memory)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            bufsize=0,
            pass_fds=[memory],
            start_new_session=True,  # Ctrl-C is for Python, which then cancels the launch
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._answers = self._process.stdin, self._process.stdout
        hello = self.value_of({"op": "hello"})
        self.version: str = hello["version"]
        if hello["protocol"] != PROTOCOL:
            self.stop()
            raise Error(f"{binary} is of release {self.version}, which does not suit this package; install both from one wheel")

    def value_of(self, request: Message) -> Any:
        answer = self.ask(request)
        if "error" in answer:
            raise Error(answer["error"])
        return answer.get("value")

    def ask(self, request: Message) -> Message:
        """Gives the answer, to which it adds the end of what was printed to stderr. An exception, such as Ctrl-C, cancels the request."""
        notices: list[str] = []
        line = json.dumps(request).encode() + b"\n"
        try:
            self._send(line)
            self._awaited = True
            answer = self._await_answer(notices)
        except BaseException:
            self._recover()
            raise
        for notice in notices:  # only now, because a warning may be set to raise
            warnings.warn(f"softwave: {notice}", RuntimeWarning, stacklevel=2)
        return answer

    def _await_answer(self, notices: list[str]) -> Message:
        complaint = ""
        while "event" in (message := self._receive()):
            text = base64.b64decode(message["text"] or "").decode(errors="backslashreplace")
            if message["event"] == "notice":
                notices.append(text)
            elif message["event"] == "stdout":
                print(text, end="")
            else:
                print(text, end="", file=sys.stderr)
                complaint = text
        self._awaited = False
        return message | {"complaint": complaint}

    def _recover(self) -> None:
        """Ends a request that was cut short. A second hello marks the place from which requests and answers are in step again."""
        if self.ended:
            return
        try:
            if not self._awaited:
                raise Error("the request may have been sent in part")
            self._send(b'{"op": "cancel"}\n{"op": "hello"}\n')
            while b'"protocol":' not in self._receive_line():
                pass
            self._awaited = False
        except BaseException:  # the caller raises the first exception
            self.stop()

    def _send(self, line: bytes) -> None:
        rest = memoryview(line)
        try:
            while rest:
                rest = rest[os.write(self._requests.fileno(), rest) :]
        except BrokenPipeError:
            raise self._lost() from None

    def _receive(self) -> Message:
        message: Message = json.loads(self._receive_line())
        return message

    def _receive_line(self) -> bytearray:
        while not (end := self._unread.find(b"\n") + 1):
            if not (more := self._answers.read(1 << 16)):
                raise self._lost()
            self._unread += more
        line = self._unread[:end]
        del self._unread[:end]
        return line

    def _lost(self) -> Error:
        said = os.pread(self._log.fileno(), 4000, 0).decode(errors="replace").strip()
        self.stop()
        return Error(
            said.removeprefix("softwave: ") or f"softwave's process ended with status {self._process.returncode}; the next launch starts another"
        )

    def let_go(self) -> None:
        """Closes this process's ends of the connection."""
        self.ended = True
        for file in self._requests, self._answers, self._log, self.staging:
            file.close()

    def stop(self) -> None:
        self.let_go()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        self._process.kill()
        self._process.wait()


_lock = threading.RLock()
_server: Server | None = None
_inherited: list[Server] = []  # kept, since a Popen that is collected would warn of a child that is not this process's


@contextmanager
def connection() -> Iterator[Server]:
    """Gives the process's one server, for this thread alone. It is started at first use, and again if it has ended."""
    global _server
    with _lock:
        if _server is None or _server.ended:
            _server = Server()
        while _server.unused:
            _server.value_of({"op": "close", "id": _server.unused.pop()})
        yield _server


def _leave_to_parent() -> None:
    global _lock
    _lock = threading.RLock()
    if _server is not None:
        _server.let_go()
        _inherited.append(_server)


@atexit.register
def _stop() -> None:
    if _server is not None and not _server.ended:
        _server.stop()


os.register_at_fork(after_in_child=_leave_to_parent)


def version() -> str:
    """Names the release and the commit of the executable that runs the kernels."""
    with connection() as server:
        return server.version


class Remote:
    """A GPU, a module or a kernel in the server. It is made again in a new server, such as that of a forked process."""

    _ids = itertools.count(1)

    def __init__(self, request: Message, owner: Remote | None = None) -> None:
        self._request, self._owner = request | {"id": next(self._ids)}, owner
        self._server: Server | None = None
        self._closed = False
        self.value: Any = None
        with connection() as server:
            self.id_in(server)

    def id_in(self, server: Server) -> int:
        own: int = self._request["id"]
        if self._closed:
            raise Error("the GPU or the module has been closed")
        owner = self._owner.id_in(server) if self._owner else 0
        if self._server is not server:
            self.value, self._server = server.value_of(self._request | {"of": owner}), server
            weakref.finalize(self, server.unused.append, own)
        return own

    def close(self) -> None:
        self._closed = True
        with _lock:
            if self._server is not None and not self._server.ended:
                self._server.value_of({"op": "close", "id": self._request["id"]})
