"""The bridge's state, in a sentence that says since when, and what to do."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Self
from zoneinfo import ZoneInfo

from recado_core.api.heartbeat import HEARTBEAT_SECONDS, PAIRABLE, SESSION_FILE, State
from recado_core.db.connection import Connection
from recado_core.i18n import N_, _
from recado_core.text.formatting import format_time, local_time

DEAD_AFTER = timedelta(seconds=4 * HEARTBEAT_SECONDS)
_NEXT_PHASE_WITHIN = timedelta(minutes=10)  # a phone that sends no full history does not say so
NEEDS_A_PERSON: frozenset[State] = frozenset(
    {
        "unpaired",
        "logged_out",
        "replaced",
        "outdated",
        "restricted",
        "disk_full",
        "other_account",
        "misconfigured",
        "damaged",
    }
)

_SENTENCES: dict[State, str] = {
    "unpaired": N_("Not paired with a phone since {since}. Pair one in the console."),
    "connecting": N_("Connecting to WhatsApp since {since}. This usually takes a few seconds."),
    "connected": N_("Connected to WhatsApp since {since}."),
    "network_down": N_(
        "Network down: WhatsApp has been unreachable since {since}. Recado reconnects by itself when the network is "
        "back, and the waiting messages then arrive. If this lasts, check the server's internet connection."
    ),
    "logged_out": N_(
        "Logged out of WhatsApp since {since}: this device was unlinked. To receive messages, pair again in the "
        "console. The archive is kept."
    ),
    "replaced": N_(
        "Replaced by another client that uses this same session, since {since}. Stop the other copy, then reconnect "
        "in the console."
    ),
    "outdated": N_(
        "WhatsApp has refused Recado's client version as outdated since {since}. Recado looks for a newer version now"
        " and then. If this lasts, upgrade Recado, set RECADO_WHATSAPP_VERSION to the version that WhatsApp Web "
        "shows, or use Evolution API as the backend."
    ),
    "restricted": N_(
        "Restricted by WhatsApp since {since}. Send nothing, and open WhatsApp on the phone to see why. If the "
        "restriction has an end, the bridge reconnects by itself then."
    ),
    "disk_full": N_(
        "Disconnected since {since}, because the server's disk is nearly full; WhatsApp keeps the messages meanwhile."
        " Free some space, and Recado reconnects by itself."
    ),
    "other_account": N_(
        "Paused since {since}: the paired number is not the one that this archive belongs to. In the console, accept "
        "the new number or pair the old one again."
    ),
    "misconfigured": N_(
        "Not connected since {since}, because of a setting. Correct the setting and start Recado again."
    ),
    "damaged": N_("Stopped receiving since {since}, because of a damaged file; WhatsApp keeps the messages meanwhile."),
    "process_dead": N_(
        "The process that connects to WhatsApp (the gateway) has not been running since {since}. It normally restarts"
        " by itself within a minute; if this lasts, restart Recado and read its log."
    ),
}
_INGEST_DEAD = N_(
    "The process that stores messages (ingest) has not been running since {since}, so new messages wait on disk. It "
    "normally restarts by itself within a minute; if this lasts, restart Recado and read its log."
)
_FILE_UNUSABLE = N_(
    "The file {file} in Recado's data folder cannot be read or written. Recado rebuilds it if it can; if this lasts, "
    "check the disk and the file's permissions."
)
_SESSION_UNUSABLE = N_(
    "The file {file} in Recado's data folder holds the keys of the link to the phone, and cannot be used. Check its "
    "permissions, or pair again, which replaces it and keeps the archive; then remove the old device on the phone."
)
_DATABASE_DAMAGE = {
    "indexes": N_(
        "An index of the Postgres database was damaged, and Recado is rebuilding it. Nothing is lost, and new "
        "messages wait on disk."
    ),
    "tables": N_(
        "A table of the Postgres database is damaged, and cannot be rebuilt; the log names it. Check the disk, and "
        "restore a backup into a new installation. Messages that cannot be stored wait on disk."
    ),
}
_HISTORY_MISSING = N_(
    "Part of the history has not been downloaded from WhatsApp yet, so older messages are missing. Recado keeps trying."
)
_HISTORY_LOST = N_(
    "Part of the history was lost before it could be stored, so older messages may be missing. To get it, pair again "
    "or import the chats."
)


@dataclass(frozen=True)
class Health:
    state: State
    since: datetime
    detail: str
    until: datetime | None
    backend: str
    ingest_is_dead: bool
    catching_up: bool
    live_waiting: int
    history_waiting: int
    history_missing: int
    history_lost: int
    database_damage: str | None
    history_percent: int | None
    account_phone: str | None
    account_name: str

    @classmethod
    def of(cls, bridge: Any) -> Self:
        """Build it from the row of `bridge`."""
        now = datetime.now(UTC)
        is_dead = now - bridge.beat_at > DEAD_AFTER
        return cls(
            state="damaged" if bridge.database_damage else "process_dead" if is_dead else bridge.state,
            since=bridge.beat_at if is_dead else bridge.since,
            detail="" if is_dead else bridge.detail,
            until=None if is_dead else bridge.until,
            backend=bridge.backend,
            ingest_is_dead=now - bridge.ingest_at > DEAD_AFTER - timedelta(seconds=HEARTBEAT_SECONDS * 2),
            catching_up=bridge.catching_up,
            live_waiting=bridge.live_waiting,
            history_waiting=bridge.history_waiting,
            history_missing=bridge.history_missing,
            history_lost=bridge.history_lost,
            database_damage=bridge.database_damage,
            history_percent=_history_percent(bridge, now),
            account_phone=bridge.account_phone,
            account_name=bridge.account_name,
        )

    def sentence(self, zone: ZoneInfo, *, for_owner: bool = False) -> str:
        """Describe the state. The owner reads it in the console or in an alert, so theirs names no command."""
        if self.database_damage:
            return _(_DATABASE_DAMAGE[self.database_damage])
        format_moment = format_time if for_owner else local_time
        template = _INGEST_DEAD if self.state == "process_dead" and self.ingest_is_dead else _SENTENCES[self.state]
        parts = [_(template).format(since=format_moment(self.since, zone))]
        if self.until:
            parts.append(_("It ends at {time}.").format(time=format_moment(self.until, zone)))
        if self.detail:
            parts.append(explain(self.state, self.detail))
        if not for_owner and self.state in PAIRABLE:
            parts.append(_("On the server, `recado pair` does the same."))
        return " ".join(parts)

    def history_warnings(self) -> list[str]:
        """Say which parts of the history the phone announced and the archive lacks."""
        return [
            _(warning)
            for warning, count in ((_HISTORY_MISSING, self.history_missing), (_HISTORY_LOST, self.history_lost))
            if count
        ]


def _history_percent(bridge: Any, now: datetime) -> int | None:
    """Combine the phases' progress. It is 100 only when no more is expected."""
    recent, full = bridge.history_recent_percent, bridge.history_percent
    if full is None and bridge.history_at is None:
        return None
    is_over = full == 100 or (full is None and now - bridge.history_at > _NEXT_PHASE_WITHIN)
    if is_over and recent in (None, 100) and not bridge.history_missing:
        return 100
    return min(int(((full or 0) + (recent if recent is not None else full or 0)) / 2), 99)


def explain(state: State, detail: str) -> str:
    """Turn a state's detail into a sentence."""
    if state == "damaged":
        return _(_SESSION_UNUSABLE if detail == SESSION_FILE else _FILE_UNUSABLE).format(file=detail)
    return _(detail) if detail.endswith(".") else f"({_(detail)})"


def load_health(connection: Connection) -> Health:
    return Health.of(connection.execute("SELECT * FROM bridge").fetchone())
