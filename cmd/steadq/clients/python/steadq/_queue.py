from __future__ import annotations

import builtins
import json
import os
import weakref
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ._connection import Connection, starting
from ._errors import Error, NotCommittedError, PartialError, from_answer
from ._values import Attempt, Duration, JobOptions, NewJob, body, duration, job_members, result_members

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Queue:
    """A queue that `steadq init` has made. It is safe for many threads, and across a fork.

    The first call starts `COMMAND rpc PATH`, and so does the first after that process has ended.
    """

    def __init__(self, path: str | os.PathLike[str], *, command: Sequence[str] = ("steadq",)) -> None:
        if isinstance(command, str):
            command = [command]
        self._command = [*command, "rpc", "--", os.fspath(path)]
        self._cwd = None if os.path.isabs(path) else os.getcwd()
        self._connection: Connection | None = None

    def put(self, payload: Any, **options: Unpack[JobOptions]) -> Job:
        """Adds a job, durably. Bytes and text are stored as they are, and any other value as JSON."""
        answer = self._call("put", **job_members(payload, options))
        return Job(self, answer["job_id"], answer["duplicate"])

    def put_many(self, jobs: Iterable[NewJob], *, atomic: bool = False) -> list[Job]:
        """Adds jobs under shared barriers; with `atomic`, all of them or none. See PartialError."""
        members = [job_members(job["payload"], {**job, "payload": None}) for job in jobs]
        results = [
            from_answer(answer["error"]) if "error" in answer else Job(self, answer["job_id"], answer["duplicate"])
            for answer in self._call("put_many", jobs=members, atomic=atomic)["jobs"]
        ]
        errors = [result for result in results if isinstance(result, Error)]
        if errors:
            raise PartialError(f"{len(errors)} of {len(results)} jobs failed or are in doubt: {errors[0]}", results)
        return [result for result in results if isinstance(result, Job)]

    def lease(self, *, duration: Duration | None = None, wait: Duration | None = None) -> Lease | None:
        """Takes the next job for `duration`, or returns None if there is none within `wait`."""
        answer = self._call("lease", **_durations(duration=duration, wait=wait))
        return None if answer is None else Lease(self, answer)

    def job(self, job_id: str) -> Job:
        """Stands for a job that was put earlier, or elsewhere."""
        return Job(self, job_id)

    def stats(self) -> dict[str, Any]:
        """What `steadq stats --json` prints."""
        return dict(self._call("stats"))

    def resolve(self, ticket: str) -> str:
        """Finds out how an unknown outcome ended: "destination" means that the change was made."""
        return str(self._call("resolve", ticket=ticket)["observed"])

    def close(self) -> None:
        """Ends the child process, and with it the calls that are waiting. Leases stay in force."""
        with starting:
            connection, self._connection = self._connection, None
        if connection:
            connection.close()

    def __enter__(self) -> Queue:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_connection": None}  # so that multiprocessing can pass it on

    def _call(self, method: str, /, **params: Any) -> Any:
        connection = self._connection
        if not (connection and connection.usable()):
            connection = self._connect()
        return connection.call(method, params)

    def _connect(self) -> Connection:
        with starting:
            if not (self._connection and self._connection.usable()):
                self._connection = Connection(self._command, self._cwd)
                weakref.finalize(self, self._connection.hang_up).atexit = False
            return self._connection


def _durations(**values: Duration | None) -> dict[str, str | None]:
    return {name: duration(value) for name, value in values.items()}


class Job:
    """A job in a queue. `duplicate` says that the put added nothing, because this job had its key."""

    def __init__(self, queue: Queue, job_id: str, duplicate: bool = False) -> None:
        self._queue = queue
        self.id = job_id
        self.duplicate = duplicate

    def wait(self, timeout: Duration | None = None) -> str:
        """Waits until the job is finished, and returns "acked", "dead" or "quarantine"."""
        return str(self._queue._call("wait", job_id=self.id, timeout=duration(timeout))["state"])

    def result(self, timeout: Duration | None = None) -> Any:
        """Waits for the result, and reads it as JSON. A job that ends without one raises NotCommittedError."""
        result = self.result_bytes(timeout)
        try:
            return json.loads(result)
        except ValueError as cause:
            raise NotCommittedError(
                f"the result of job {self.id} is not JSON; use result_bytes()", "invalid"
            ) from cause

    def result_bytes(self, timeout: Duration | None = None) -> bytes:
        """Like result(), for one that is not JSON, such as a command's output."""
        return body(self._queue._call("result", job_id=self.id, timeout=duration(timeout)), "result")

    def inspect(self) -> dict[str, Any]:
        """What `steadq inspect --json` prints."""
        return dict(self._queue._call("inspect", job_id=self.id))

    def __repr__(self) -> str:
        return f"<steadq.Job {self.id}>"


class Lease(Attempt):
    """The right to settle one job, by ack, retry, bury or release. Nothing renews it but renew()."""

    def __init__(self, queue: Queue, message: Mapping[str, Any]) -> None:
        super().__init__(message)
        self._queue = queue
        self._handle: str = message["handle"]

    def bytes(self) -> builtins.bytes:
        if "payload" not in self._message and "payload_base64" not in self._message:
            raise NotCommittedError(f"job {self.id} is too large for rpc; `steadq cat` prints it", "too_large")
        return super().bytes()

    def renew(self, duration: Duration | None = None) -> None:
        """Makes the lease end `duration` from now."""
        self._handle = self._queue._call("renew", handle=self._handle, **_durations(duration=duration))["handle"]

    def ack(self, result: Any = None) -> None:
        """Marks the job as done, and keeps `result`: bytes as they are, and any other value as JSON."""
        self._queue._call("ack", handle=self._handle, **result_members(result))

    def retry(self, *, delay: Duration | None = None, error: str | None = None) -> None:
        """Fails this attempt. `error` goes into the job's history."""
        self._queue._call("retry", handle=self._handle, delay=duration(delay), error=error)

    def bury(self, *, reason: str | int | None = None, error: str | None = None) -> None:
        """Makes the job dead, whatever attempts it has left. `steadq help bury` lists the reasons."""
        self._queue._call("bury", handle=self._handle, reason=reason, error=error)

    def release(self) -> None:
        """Hands the job back. The attempt does not count."""
        self._queue._call("release", handle=self._handle)
