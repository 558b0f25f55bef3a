"""Reading the audit log."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal
from zoneinfo import ZoneInfo

from recado_core.api.guard import AuditEvent, AuditRow, Decider
from recado_core.i18n import N_, _
from recado_core.text.formatting import format_time
from recado_guard import people
from recado_guard.attachments import KIND_NAMES
from recado_guard.context import RequestContext
from recado_guard.invisible_chars import visible
from recado_guard.rows import KnownName, columns
from recado_guard.violations import RULES_IN_WORDS, Rule

_EVENTS: dict[AuditEvent, str] = {
    "sending": N_("being sent"),
    "sent": N_("sent"),
    "failed": N_("failed"),
    "unknown": N_("outcome unknown"),
    "refused": N_("refused"),
    "declined": N_("declined"),
    "scheduled": N_("scheduled"),
    "group_allowed": N_("group allowed"),
    "group_denied": N_("group no longer allowed"),
    "blocked": N_("added to the do-not-contact list"),
    "unblocked": N_("removed from the do-not-contact list"),
}
_DECIDERS = {
    "client": N_("decided in the client"),
    "owner": N_("decided by the owner"),
    "relay": N_("relayed by the agent"),
    "automatic": N_("automatic"),
}


@dataclass(frozen=True)
class _LogRow(KnownName):
    id: int
    at: datetime
    event: AuditEvent
    token_name: str
    code: str
    jid: str
    text: str
    rule: Rule | Literal[""]
    decided_by: Decider | Literal[""]
    error_code: int | None
    kind: str
    target: int | None
    edited: bool
    send_at: datetime | None


def read_log(ctx: RequestContext, limit: int, before: int) -> list[AuditRow]:
    """Return a page of the log, newest first. Names are today's, since the log stores none."""
    rows = ctx.rows(
        _LogRow,
        f"""SELECT {columns(_LogRow)} FROM audit LEFT JOIN known_address USING (jid)
           WHERE (at, id) < (coalesce((SELECT at FROM audit WHERE id = %(before)s), 'infinity'), %(before)s)
           ORDER BY at DESC, id DESC LIMIT %(limit)s""",
        before=before,
        limit=limit,
    )
    return [
        AuditRow(
            id=row.id,
            at=row.at.astimezone(ctx.preferences.zone),
            event=row.event,
            summary=_summary(row, ctx.preferences.zone),
            token=row.token_name,
            code=row.code,
            jid=row.jid,
            recipient=people.title_of(row.jid, row) if row.jid else "",
            text=visible(row.text),
            rule=row.rule,
            decided_by=row.decided_by,
            kind=row.kind,
            target=row.target,
            edited=row.edited,
        )
        for row in rows
    ]


def _summary(row: _LogRow, zone: ZoneInfo) -> str:
    carried = _("reaction to #{number}") if row.kind == "reaction" else _("{kind} from #{number}")
    details = (
        carried.format(kind=_(KIND_NAMES.get(row.kind, "")), number=row.target) if row.target else "",
        _("for {time}").format(time=format_time(row.send_at, zone)) if row.send_at else "",
        _("edited by the owner") if row.edited else "",
        _(RULES_IN_WORDS[row.rule]) if row.rule else "",
        _("WhatsApp's error {code}").format(code=row.error_code) if row.error_code else "",
        _(_DECIDERS[row.decided_by]) if row.decided_by else "",
    )
    return _(_EVENTS[row.event]) + (f" ({', '.join(filter(None, details))})" if any(details) else "")
