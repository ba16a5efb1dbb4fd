"""The handler's side of `steadq work --persistent`."""

from __future__ import annotations

import builtins
import json
import os
import sys
import threading
import traceback
from collections.abc import Awaitable, Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Callable

from ._values import Attempt, result_members, to_line

if TYPE_CHECKING:
    import asyncio


class Permanent(Exception):
    """Raised by a handler, it makes the job dead, whatever attempts it has left."""


class Retry(Exception):
    """Raised by a handler, it fails the attempt, and has the next wait `delay` seconds in place of the backoff."""

    def __init__(self, message: str, *, delay: float | timedelta) -> None:
        super().__init__(message)
        self.delay = _seconds(delay)


class Snooze(Exception):
    """Raised by a handler, it puts the job off for `delay` seconds. The attempt does not count."""

    def __init__(self, delay: float | timedelta) -> None:
        super().__init__("snoozed")
        self.delay = _seconds(delay)


def _seconds(value: float | timedelta) -> float:
    return value.total_seconds() if isinstance(value, timedelta) else float(value)


class Task(Attempt):
    """A job under serve(). It is valid until the handler returns. The values in `meta` are all text.

    `queue` is the absolute path of its queue. `traceparent` and `tracestate` are its W3C trace context, if any.
    `payload_file` is the file that holds a large payload, for a handler that would rather stream it.
    """

    def __init__(self, message: Mapping[str, Any], send: Callable[[Mapping[str, Any]], None]) -> None:
        super().__init__(message)
        self.queue: str = message["queue"]
        self.traceparent: str | None = message.get("traceparent")
        self.tracestate: str | None = message.get("tracestate")
        self.payload_file: str | None = message.get("payload_file")
        self._send = send
        self._turn = threading.Lock()
        self._answered = False

    def bytes(self) -> builtins.bytes:
        if self.payload_file is None:
            return super().bytes()
        with open(self.payload_file, "rb") as file:
            return file.read()

    def progress(self, fraction: float, text: str = "") -> None:
        """Says how far the job has got, from 0 to 1. Any thread may call it."""
        with self._turn:
            if not self._answered:  # or it would be taken for the next job's
                self._send({"progress": fraction, "text": text})

    def _answer(self, answer: Mapping[str, Any]) -> None:
        with self._turn:
            self._answered = True
            self._send({"job_id": self.id, **answer})


def serve(handler: Callable[[Task], object]) -> None:
    """Runs `handler`, which may be async, on each job from `steadq work --persistent`, until there are no more.

    What it returns is the job's result: bytes as they are, and any other value but None as JSON. If it raises,
    the attempt fails; see Permanent, Retry and Snooze. From this call on, whatever this process or its children
    print goes to stderr, and their stdin is empty.
    """
    _Server(handler).run()


class _Server:
    def __init__(self, handler: Callable[[Task], object]) -> None:
        self._handler = handler
        self._loop: asyncio.AbstractEventLoop | None = None
        self._jobs = os.fdopen(os.dup(0), "rb")
        self._answers = os.fdopen(os.dup(1), "wb")
        with open(os.devnull, "rb") as empty:
            os.dup2(empty.fileno(), 0)
        os.dup2(2, 1)  # before any flush, which also catches what was printed during the imports

    def run(self) -> None:
        with self._jobs, self._answers:
            for line in self._jobs:
                task = Task(json.loads(line), self._send)
                answer = self._attempt(task)
                sys.stdout.flush()  # so that the output is kept with this job
                sys.stderr.flush()
                task._answer(answer)

    def _send(self, message: Mapping[str, Any]) -> None:
        self._answers.write(to_line(message))
        self._answers.flush()

    def _attempt(self, task: Task) -> dict[str, Any]:
        try:
            result = self._handler(task)
            if isinstance(result, Awaitable):
                result = self._await(result)
            return {"ok": True, **result_members(result)}
        except Snooze as snooze:
            return {"ok": False, "snooze": snooze.delay}
        except Retry as retry:
            return {"ok": False, "error": str(retry), "retry_after": retry.delay}
        except Permanent as permanent:
            return {"ok": False, "error": str(permanent), "permanent": True}
        except Exception as error:
            traceback.print_exc()
            return {"ok": False, "error": f"{type(error).__name__}: {error}"}

    def _await(self, result: Awaitable[object]) -> object:
        import asyncio  # only here, since it takes longer to load than all the rest

        self._loop = self._loop or asyncio.new_event_loop()  # one for all jobs, so that they can share connections
        return self._loop.run_until_complete(result)
