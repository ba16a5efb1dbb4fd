"""How Python's values are written in both protocols."""

from __future__ import annotations

import base64
import builtins
import json
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any, TypedDict, Union

Duration = Union[float, timedelta, str]
"""Seconds, a timedelta, or text as on the command line, such as "1h30m"."""


class JobOptions(TypedDict, total=False):
    """The flags of `steadq put` that describe a job. `steadq help put` explains them."""

    priority: int
    delay: Duration
    at: Union[datetime, str]  # noqa: UP007 (readers of a TypedDict evaluate this, on 3.9 too)
    max_attempts: int
    timeout: Duration
    content_type: str
    meta: Mapping[str, Union[str, int, bool]]  # noqa: UP007
    producer_id: str
    trace_context: str
    key: str
    unique: bool
    key_ttl: Duration
    limit_key: str
    limit: int
    key_until: str
    order_key: str
    rate_key: str
    rate: str
    expire: Duration
    group: str
    after: str
    result: bool


class NewJob(JobOptions):
    """One job for Queue.put_many()."""

    payload: Any


_DURATIONS = {name for name, hint in JobOptions.__annotations__.items() if "Duration" in str(hint)}
_BINARY = (bytes, bytearray, memoryview)


def duration(value: Duration | None) -> str | None:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if value is None or isinstance(value, str):
        return value
    return f"{value:.6f}s"


def to_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def to_line(message: Mapping[str, Any]) -> bytes:
    # Escaped, half a surrogate pair reaches the other side, which says what is wrong with it.
    return json.dumps(message, allow_nan=False).encode() + b"\n"


def job_members(payload: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """Bytes and text are stored as they are, and any other payload as JSON."""
    members = {name: _option(name, value) for name, value in options.items() if value is not None}
    if isinstance(payload, _BINARY):
        return {**members, "payload_base64": base64.b64encode(payload).decode()}
    if isinstance(payload, str):
        return {**members, "payload": payload}
    return {"content_type": "application/json", **members, "payload": to_json(payload)}


def _option(name: str, value: Any) -> Any:
    if name in _DURATIONS:
        return duration(value)
    if isinstance(value, datetime):
        return value.astimezone().isoformat()
    return dict(value) if isinstance(value, Mapping) else value


def result_members(result: Any) -> dict[str, str]:
    """Bytes are stored as they are, and any other result as JSON, so that it comes back as it was."""
    if result is None:
        return {}
    if isinstance(result, _BINARY):
        return {"result_base64": base64.b64encode(result).decode()}
    text = to_json(result)
    text.encode()  # half a surrogate pair fails here, and is not stored as U+FFFD
    return {"result": text}


def body(message: Mapping[str, Any], name: str) -> bytes:
    """Returns the payload or the result in a message."""
    if name in message:
        text: str = message[name]
        return text.encode()
    return base64.b64decode(message[name + "_base64"])


class Attempt:
    """A job that this process has in hand.

    It has `id`, `attempt`, `max_attempts`, `content_type` and `meta`. `after` is the group that it waited for.
    `schedule` names the schedule that made it, and `scheduled_for` is its time, as RFC 3339 text in that
    schedule's zone. These three are None where they do not apply.
    """

    def __init__(self, message: Mapping[str, Any]) -> None:
        self._message = message
        self.id: str = message["job_id"]
        self.attempt: int = message["attempt"]
        self.max_attempts: int = message["max_attempts"]
        self.meta: dict[str, Any] = message.get("meta") or {}
        self.content_type: str = message["content_type"]
        self.after: str | None = message.get("after")
        self.schedule: str | None = message.get("schedule")
        self.scheduled_for: str | None = message.get("scheduled_for")

    def bytes(self) -> builtins.bytes:
        """The payload."""
        return body(self._message, "payload")

    def text(self) -> str:
        """The payload, read as UTF-8."""
        return self.bytes().decode()

    def json(self) -> Any:
        """The payload, read as JSON."""
        return json.loads(self.bytes())
