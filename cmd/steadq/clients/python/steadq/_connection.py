"""One `steadq rpc` process, and the calls that are open on it."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from typing import IO, Any, cast

from ._errors import Error, NotCommittedError, UnknownOutcomeError, from_answer
from ._values import to_line

_PROTOCOL = 1

# Held while a process is started, and across a fork, so that a child inherits no pipe that is not in _live.
starting = threading.RLock()
_live: set[Connection] = set()


def _after_fork_in_child() -> None:
    for connection in _live:
        connection.disown()
    _live.clear()
    starting.release()


os.register_at_fork(before=starting.acquire, after_in_parent=starting.release, after_in_child=_after_fork_in_child)


class Connection:
    """Any thread may call. A thread of its own reads the answers. Make one while holding `starting`."""

    def __init__(self, command: Sequence[str], cwd: str | None) -> None:
        try:
            # In a session of its own it misses Ctrl-C, so that the program can still use it as it winds up.
            self._process = subprocess.Popen(
                command, cwd=cwd, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
            )
        except OSError as cause:
            raise NotCommittedError(f"cannot run {command[0]}: {cause}; install it, or give `command`") from cause
        # The pipes are unbuffered, since a buffer's lock could be held for ever in a forked child.
        self._requests = cast(IO[bytes], self._process.stdin)
        self._answers = cast(IO[bytes], self._process.stdout)
        self._owner = os.getpid()
        self._ids = itertools.count(1)
        self._writing = threading.Lock()
        self._state = threading.Lock()  # guards the next two
        self._open: dict[int, Future[Any]] = {}
        self._ended = False
        self._hello: Future[Any] = Future()
        _live.add(self)
        self._write(to_line({"jsonrpc": "2.0", "id": 0, "method": "hello"}))
        self._reader = threading.Thread(target=self._read, name="steadq rpc", daemon=True)
        self._reader.start()

    def usable(self) -> bool:
        # A server that forks in C may not run the hook above.
        return self._owner == os.getpid() and not self._ended

    def call(self, method: str, params: Mapping[str, Any]) -> Any:
        limit = self._hello.result()["max_line_bytes"]
        answer: Future[Any] = Future()
        with self._state:
            call_id = next(self._ids)
        line = to_line({"jsonrpc": "2.0", "id": call_id, "method": method, "params": params})
        if len(line) > limit:
            raise NotCommittedError(f"a call takes up to {limit >> 20} MiB; `steadq put` takes any size", "too_large")
        with self._state:
            if self._ended:
                raise NotCommittedError("steadq rpc ended before the call was sent", "closed")
            self._open[call_id] = answer
        self._write(line)
        return answer.result()

    def close(self) -> None:
        """Ends the calls that are waiting, and lets the others finish."""
        if self.usable():
            with contextlib.suppress(Error):
                self.call("shutdown", {})
            self._reader.join()

    def hang_up(self) -> None:
        """Has the process end, when no call is open. It takes no lock, so a finalizer may call it."""
        self._requests.close()

    def disown(self) -> None:
        """Leaves the process to the parent, after a fork."""
        self._requests.close()
        self._answers.close()
        self._process.returncode = 0  # it is not ours to wait for

    def _write(self, line: bytes) -> None:
        rest = memoryview(b"\n" + line)  # this ends any line that a KeyboardInterrupt cut short
        with self._writing, contextlib.suppress(BrokenPipeError):  # the reader learns of the death too
            while rest and not self._requests.closed:
                rest = rest[self._requests.write(rest) :]

    def _lines(self) -> Iterator[bytes]:
        parts: list[bytes] = []
        while chunk := self._answers.read(1 << 16):
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                yield b"".join([*parts, end])
                parts.clear()
            parts.append(rest)

    def _read(self) -> None:
        how = ""
        try:
            for line in self._lines():
                self._deliver(json.loads(line))
        except (ValueError, LookupError, TypeError) as cause:
            how = f"wrote something that is no answer ({cause})"
            self._process.kill()
        with self._state:
            self._ended = True
        status = self._process.wait()
        self._end(how or (f"was killed by signal {-status}" if status < 0 else f"exited with {status}"))

    def _deliver(self, message: dict[str, Any]) -> None:
        error = from_answer(message["error"]) if "error" in message else None
        result = None if error else message["result"]
        answer: Future[Any] | None = self._hello
        if self._hello.done():
            with self._state:
                answer = self._open.pop(message["id"], None)
        elif error or message["result"]["protocol"] != _PROTOCOL:
            error = error or NotCommittedError("steadq rpc speaks another version; update this package")
            with self._state:
                self._ended = True
            self.hang_up()
        if answer and error:
            answer.set_exception(error)
        elif answer:
            answer.set_result(result)

    def _end(self, how: str) -> None:
        if not self._hello.done():
            self._hello.set_exception(NotCommittedError(f"steadq rpc {how} before it was ready"))
        for answer in self._open.values():
            answer.set_exception(UnknownOutcomeError(f"outcome unknown: steadq rpc {how} during the call"))
        with self._writing, starting:
            self._requests.close()
            self._answers.close()
            _live.discard(self)
