"""The notes that tell a reader when messages may be missing."""

from datetime import datetime, timedelta
from typing import Any

from recado_core.db.connection import Connection
from recado_core.i18n import N_, _
from recado_core.search.timeline import MessageFilter, earliest
from recado_core.status.bridge import Health
from recado_core.text.formatting import local_time
from recado_mcp.definition import Call

OUTAGES_SHOWN = 3
_A_BLINK = timedelta(seconds=30)  # WhatsApp keeps messages through a reconnection
_THIN_ARCHIVE, _NEAR_THE_EDGE = timedelta(90), timedelta(30)
_OUTAGE = N_(
    "Outage: the bridge was down from {start} to {end}. WhatsApp normally delivers such messages afterwards, "
    "but some may be missing."
)
_LOSSY_OUTAGES = {
    "logged_out": N_(
        "Outage: the bridge was logged out from {start} to {end}, so messages of that time may be missing."
    ),
    "interrupted": N_(
        "Outage: the bridge was stopped abruptly or met a damaged file, so messages from {start} to {end} may be "
        "missing."
    ),
    "restored": N_("Outage: the archive was restored from a backup, so messages from {start} to {end} may be missing."),
}


def bridge_notes(call: Call) -> list[str]:
    health = call.request_state.health
    if health.state != "connected":
        notes = [f"{health.sentence(call.zone)} {_('Messages since then are missing from this answer.')}"]
        notes += health.history_warnings()
    else:
        notes = ([_(health.detail)] if health.detail else []) + lag_notes(health)
    if call.request_state.is_withholding:
        notes.append(
            _("Some new chats are left out until WhatsApp has confirmed who they are from. That usually takes seconds.")
        )
    return notes


def lag_notes(health: Health) -> list[str]:
    notes = []
    if health.catching_up or health.live_waiting:
        notes.append(_("The bridge is behind: it is still catching up, so the newest messages may be missing."))
    if health.history_waiting:
        notes.append(_("History is still arriving from the phone, so older messages may be missing."))
    return notes + health.history_warnings()


def outage_notes(
    call: Call, connection: Connection, start: datetime | None, end: datetime | None, shortest: timedelta = _A_BLINK
) -> list[str]:
    """Describe the past outages that touch this period. The one in progress is in `bridge_notes`."""
    last = call.request_state.last_outage
    if last is None or (start and last <= start):
        return []
    outages = connection.execute(
        f"""SELECT *, count(*) OVER () AS total FROM outage
            WHERE ended_at > coalesce(%(start)s::timestamptz, '-infinity')
                AND started_at < coalesce(%(end)s::timestamptz, 'infinity')
                AND (ended_at - started_at >= %(shortest)s OR state = ANY (%(lossy)s))
            ORDER BY state = ANY (%(lossy)s) DESC, started_at DESC LIMIT {OUTAGES_SHOWN}""",
        {"start": start, "end": end, "shortest": shortest, "lossy": list(_LOSSY_OUTAGES)},
    ).fetchall()
    notes = [_outage_note(call, outage) for outage in outages]
    if outages and outages[0].total > len(outages):
        notes.append(_("There were {count} outages in this period in all.").format(count=outages[0].total))
    return notes


def start_notes(call: Call, connection: Connection, selection: MessageFilter) -> list[str]:
    """Say where the archive starts, if the read reaches back further, and advise an import if that could help."""
    first = earliest(connection, MessageFilter(selection.chat_ids), 1)
    if first and selection.after and first[0].at <= selection.after:
        return []
    start = first[0].at if first else None
    if start:
        fact = _("The archive starts at {time} here.").format(time=local_time(start, call.zone))
    else:
        fact = _("The archive holds no messages here.")
    if not _may_lack_history(call, connection, selection, start):
        return [fact]
    return [f"{fact} {_('Older ones may be on the phone: the owner can add them with `recado import`.')}"]


def _may_lack_history(call: Call, connection: Connection, selection: MessageFilter, start: datetime | None) -> bool:
    """Whether the read reaches the edge of all that is stored. A chat that starts well after it simply began then."""
    span: Any = connection.execute("SELECT min(first_at) AS first, max(last_at) AS last FROM chat").fetchone()
    if not (span.first and span.last):
        return True
    edge: datetime = span.first
    if asked := selection.after or selection.before:
        if asked <= edge:
            return True
        if selection.after:
            return False
    if span.last - edge < _THIN_ARCHIVE:
        return True
    return start is not None and selection.chat_ids != call.token.chat_ids and start - edge < _NEAR_THE_EDGE


def _outage_note(call: Call, outage: Any) -> str:
    start, end = (local_time(moment, call.zone) for moment in (outage.started_at, outage.ended_at))
    return _(_LOSSY_OUTAGES.get(outage.state, _OUTAGE)).format(start=start, end=end)
