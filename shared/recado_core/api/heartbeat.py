"""The gateway's heartbeats, which carry its connection state to ingest and bypass the spool."""

from typing import Literal

from recado_core.events import Jid, Label, Model

HEARTBEAT_SECONDS = 5
HEARTBEATS = "recado:heartbeats"  # a stream, capped by its writer; the field `json` holds a Heartbeat
SESSION_FILE = "gateway/session.db"  # as the detail of the state `damaged`: the one file that cannot be made anew
State = Literal[
    "unpaired",
    "connecting",
    "connected",
    "network_down",
    "logged_out",
    "replaced",
    "outdated",
    "restricted",
    "disk_full",
    "other_account",
    "misconfigured",
    "damaged",
    "process_dead",
]
PAIRABLE: frozenset[State] = frozenset({"unpaired", "logged_out", "replaced"})  # the states that pairing ends


class Heartbeat(Model):
    """Sent every few seconds, and at once when the state changes."""

    state: State
    since: float
    at: float
    detail: Label = ""  # what WhatsApp or the backend said, such as a ban's code; for `damaged`, the file
    until: float | None = None  # when a restriction ends
    account: Jid | None = None
    backend: str = ""
    catching_up: bool = False  # WhatsApp is still delivering what it kept while we were away
    live_waiting: int = 0  # spool entries that Postgres lacks
    history_waiting: int = 0
    history_missing: int = 0  # parts that the phone announced, and that are not downloaded yet
    history_lost: int = 0  # parts that can no longer be downloaded
    loss_at: float | None = None  # when the gateway last found that acknowledged messages may have been lost
