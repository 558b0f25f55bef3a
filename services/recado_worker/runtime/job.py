"""What a handler is given, and the ways it can end other than by returning.

Any job may be run again from its start, after a restart or a crash, so handlers are idempotent.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from recado_core import archive
from recado_core.config.settings import Settings
from recado_core.db.connection import Connection
from recado_core.jobs.kinds import Priority
from recado_core.jobs.leases import Lease


class TransientError(Exception):
    """A fault that will pass: the job is tried again after a growing wait, for as long as it takes."""


class WorkerCrashError(Exception):
    """A fault that may be the job's own: it is tried a few times, then given up. Unforeseen errors count as this."""


class Requeue(Exception):
    """Nothing is wrong with the job. It goes back in the queue, with no attempt spent."""

    def __init__(self, priority: Priority | None = None) -> None:
        self.priority = priority


class LeaseLost(Exception):
    """The job is no longer this worker's."""


@dataclass(frozen=True)
class Job:
    """One run of a job, with the settings and the connection to do it with."""

    settings: Settings
    connection: Connection
    lease: Lease

    @property
    def subject(self) -> str:
        return self.lease.subject

    @property
    def arguments(self) -> Mapping[str, Any]:
        return self.lease.arguments

    @property
    def priority(self) -> Priority:
        """The priority now, as someone may have asked for the job since it started."""
        priority = self.lease.current_priority(self.connection)
        return Priority(self.lease.priority if priority is None else priority)

    @property
    def sha256(self) -> bytes:
        """The hash of the file that the job is about."""
        return bytes.fromhex(self.subject)

    def report(self, **progress: Any) -> None:
        """Record progress for the owner to watch. Call it a few times a second at most."""
        self.lease.report(self.connection, progress)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the archive's lock, provided that no other worker has taken the job over."""
        with archive.writing(self.connection):
            if self.lease.current_priority(self.connection) is None:
                raise LeaseLost
            yield


@dataclass(frozen=True)
class Handler:
    run: Callable[[Job], Mapping[str, Any] | None]  # an owner's job returns its result, or raises a Refusal
    give_up: Callable[[Job], None] | None = None  # marks the subject as failed
