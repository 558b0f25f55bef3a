"""The groups that the owner lets agents write to. Every other group is refused."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from http import HTTPStatus

from recado_core.api.guard import AllowedGroup
from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.identifiers import is_group
from recado_guard import people
from recado_guard.context import AuditSubject, RequestContext
from recado_guard.gateway import GatewayClient
from recado_guard.readiness import bridge_is_down, check_connected
from recado_guard.violations import RuleViolation

_SIZE_TTL = timedelta(minutes=1)


@dataclass(frozen=True)
class _AllowedRow:
    jid: str
    allowed_at: datetime


def group_size(ctx: RequestContext, gateway: GatewayClient, jid: str) -> int:
    """Ask WhatsApp how many members the group has, and refuse if the owner cannot write there."""
    check_connected(ctx, gateway.head())
    now = ctx.clock.now()
    known: int | None = ctx.value(
        """SELECT group_size FROM preview WHERE jid = %(jid)s AND prepared_at BETWEEN %(since)s AND %(now)s
           ORDER BY prepared_at DESC""",
        jid=jid,
        since=now - _SIZE_TTL,
        now=now,
    )
    if known:
        return known
    try:
        facts = gateway.group(jid)
    except Refusal:
        raise bridge_is_down(ctx) from None
    if not facts.may_write:
        fact = _("This account cannot write in that group: it is not a member, or only admins may write there.")
        raise RuleViolation("not_in_group", fact, HTTPStatus.FORBIDDEN)
    return facts.size


def list_allowed(ctx: RequestContext) -> list[AllowedGroup]:
    rows = ctx.rows(_AllowedRow, "SELECT jid, allowed_at FROM allowed_group ORDER BY allowed_at DESC, jid")
    zone = ctx.preferences.zone
    return [
        AllowedGroup(jid=row.jid, title=people.describe(ctx, row.jid), allowed_at=row.allowed_at.astimezone(zone))
        for row in rows
    ]


def set_allowed(ctx: RequestContext, jid: str, is_allowed: bool) -> str:
    """Allow or deny one group, and return a sentence that says so."""
    title = people.describe(ctx, jid)
    if not is_group(jid):
        raise Refusal(_("{chat} is not a group. Name one group.").format(chat=title))
    ctx.subject = AuditSubject(jid=jid, aliases=[jid])
    statement = (
        "INSERT INTO allowed_group (jid) VALUES (%(jid)s) ON CONFLICT DO NOTHING RETURNING true"
        if is_allowed
        else "DELETE FROM allowed_group WHERE jid = %(jid)s RETURNING true"
    )
    with ctx.locked():
        if ctx.value(statement, jid=jid):
            ctx.record("group_allowed" if is_allowed else "group_denied")
    if is_allowed:
        return _("Agents may now prepare messages for {chat}. A person must approve each one.").format(chat=title)
    return _("Agents cannot write to {chat}.").format(chat=title)
