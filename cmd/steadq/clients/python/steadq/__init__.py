"""Client for SteadQ, a crash-safe job queue in a directory.

    job = steadq.Queue("jobs").put({"n": 21})
    print(job.result(timeout=30))

A Queue talks to a child process, `steadq rpc`. The other side is a program that calls serve(), run as
`steadq work jobs --persistent -- python handler.py`.
"""

from ._errors import Error, NotCommittedError, PartialError, UnknownOutcomeError, WaitTimeoutError
from ._queue import Job, Lease, Queue
from ._serve import Permanent, Retry, Snooze, Task, serve
from ._values import Duration, JobOptions, NewJob

__all__ = [
    "Duration",
    "Error",
    "Job",
    "JobOptions",
    "Lease",
    "NewJob",
    "NotCommittedError",
    "PartialError",
    "Permanent",
    "Queue",
    "Retry",
    "Snooze",
    "Task",
    "UnknownOutcomeError",
    "WaitTimeoutError",
    "serve",
]
