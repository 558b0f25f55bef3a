"""What a handler is given, and the ways it can end other than by returning.

Any job may be run again from its start, after a restart or a crash, so handlers are idempotent.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from psycopg.types.json import Jsonb

from recado_core import archive
from recado_core.config.settings import Settings
from recado_core.db.connection import Connection, scalar
from recado_core.jobs.queue import Priority


class TransientError(Exception):
    """It will mend itself: try again after a growing wait, for as long as it takes."""


class WorkerCrashError(Exception):
    """It may be passing, or the job's own fault: try a few times, then give up. Unforeseen errors count as this."""


class Requeue(Exception):
    """Nothing is wrong with the job. It goes to the back of a queue, with no attempt spent."""

    def __init__(self, priority: Priority | None = None) -> None:
        self.priority = priority


class Cancelled(Exception):
    """The job is no longer this worker's."""


@dataclass(frozen=True)
class Job:
    settings: Settings
    connection: Connection
    id: int
    turn: int
    kind: str
    subject: str
    priority: Priority
    arguments: Mapping[str, Any]

    @property
    def sha256(self) -> bytes:
        """Of the file that the job is about."""
        return bytes.fromhex(self.subject)

    def report(self, **progress: Any) -> None:
        """For the owner to watch. Call it a few times a second at most."""
        self.connection.execute(
            "UPDATE job SET progress = %s WHERE id = %s AND turn = %s", [Jsonb(progress), self.id, self.turn]
        )

    @contextmanager
    def writing(self) -> Iterator[None]:
        """The archive's lock, provided that no other worker has taken the job over."""
        with archive.writing(self.connection):
            if scalar(self.connection, "SELECT turn FROM job WHERE id = %s", [self.id]) != self.turn:
                raise Cancelled
            yield


@dataclass(frozen=True)
class Handler:
    run: Callable[[Job], Mapping[str, Any] | None]  # an owner's job returns its result, or raises a Refusal
    give_up: Callable[[Job], None] | None = None  # marks the subject as failed
    every_seconds: float | None = None  # for a chore, which also runs at each start
