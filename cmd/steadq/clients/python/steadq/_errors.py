from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._queue import Job


class Error(Exception):
    """A call failed. `kind` is a fixed word for the cause, such as "lease_lost"."""

    def __init__(self, message: str, kind: str = "other") -> None:
        super().__init__(message)
        self.kind = kind


class NotCommittedError(Error):
    """The call changed nothing, so it is safe to repeat."""


class WaitTimeoutError(NotCommittedError, TimeoutError):
    """The job was not finished in time. It stays in the queue."""


class UnknownOutcomeError(Error):
    """The change may have been made. Pass `ticket`, if there is one, to Queue.resolve()."""

    def __init__(self, message: str, ticket: str | None = None) -> None:
        super().__init__(message, "unknown_outcome")
        self.ticket = ticket


class PartialError(Error):
    """The jobs of put_many() did not all succeed. `results` has a Job or an Error for each."""

    def __init__(self, message: str, results: Sequence[Job | Error] = ()) -> None:
        super().__init__(message, "partial")
        self.results = results


def from_answer(error: dict[str, Any]) -> Error:
    message, data = error["message"], error["data"]
    if data["outcome"] != "not_committed":
        return UnknownOutcomeError(message, data.get("ticket"))
    if data["kind"] == "timeout":
        return WaitTimeoutError(message, "timeout")
    return NotCommittedError(message, data["kind"])
