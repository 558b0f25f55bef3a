"""Every kind of job, the queue that runs it, and the priorities. A new kind needs a line here and a handler."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal


class Priority(IntEnum):
    """Within a queue the lowest goes first. Those after LIVE never take the last of several slots."""

    ON_DEMAND = 0  # someone is waiting for the answer
    LIVE = 3
    DEFERRED = 5  # it arrived live, and is less urgent than a voice note
    HISTORY = 6
    IDLE = 9


@dataclass(frozen=True)
class Queue:
    slots: int  # how many of its jobs may be under way; the worker has a thread for each
    runs_in: Literal["thread", "subprocess", "transcriber"] = "thread"
    window: int = 4  # how many jobs of one priority may wait in Redis, where none can overtake another


@dataclass(frozen=True)
class JobKind:
    queue: str
    # Its subject is a message's number or a file's hash. Such a job is dropped with that row.
    subject: Literal["message", "file"] | None = None
    every_seconds: float | None = None  # a periodic job, which also runs at each start


QUEUES = {
    "download": Queue(4),
    "extract": Queue(2),
    "transcribe": Queue(1000, "transcriber", window=1),  # bounded by how many transcribers there are
    "owner": Queue(3, "subprocess"),
    "embed": Queue(1, "subprocess"),
    "maintenance": Queue(2),
}

KINDS = {
    "download": JobKind("download", "message"),
    "extract": JobKind("extract", "file"),
    "render": JobKind("extract"),
    "transcribe": JobKind("transcribe", "file"),
    "import": JobKind("owner"),
    "undo_import": JobKind("owner"),
    "forget": JobKind("owner"),
    "embed": JobKind("embed"),
    "correct": JobKind("maintenance"),
    "erase": JobKind("maintenance"),
    "request_missing": JobKind("maintenance", every_seconds=60),
    "measure_backlog": JobKind("maintenance", every_seconds=60),
    "apply_retention": JobKind("maintenance", every_seconds=600),
    "remove_stray_files": JobKind("maintenance", every_seconds=3600),
    "expire": JobKind("maintenance", every_seconds=30),
    "expire_orphans": JobKind("maintenance", every_seconds=3600),
}
