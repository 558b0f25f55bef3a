"""Resolves what the agent typed to the one recipient whom WhatsApp will deliver to."""

import re
from datetime import timedelta
from http import HTTPStatus

from recado_core.api.gateway import SpoolPosition
from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.identifiers import is_group, is_lid, is_person, is_phone, parse_jid, parse_phone
from recado_core.people.lookup import AmbiguousChat, NoSuchChat, find_chat
from recado_core.people.names import ChatRef
from recado_core.text.folding import fold
from recado_guard import people
from recado_guard.context import RequestContext
from recado_guard.gateway import GatewayClient
from recado_guard.readiness import bridge_is_down, check_connected
from recado_guard.throttles import count_this_hour
from recado_guard.violations import Rule, RuleViolation

LOOK_UPS_PER_CHAT = 4  # strangers' numbers asked about in an hour, for each chat that may be written to
_LOOK_UP_TTL = timedelta(minutes=50)
_LIST = re.compile(r"\S\s*(?:[,;|\n&/]|\s(?:and|e|y)\s|(?<=\d)\s+(?=\+))\s*\S|@\S+\s+\S+@|\d{10}\s+\d{10}")


def find_address(ctx: RequestContext, typed: str) -> str:
    """Return one chat's address. A whole number is taken as typed, whatever look-alikes the archive has."""
    try:
        jid = parse_jid(typed) or parse_phone(typed, ctx.preferences.region) or _by_name(ctx, typed)
    except RuleViolation:
        raise
    except Refusal as refusal:
        if _LIST.search(typed[:1000]):
            raise _many_chats() from None
        rule: Rule = "ambiguous" if isinstance(refusal, AmbiguousChat) else "no_such_chat"
        violation = RuleViolation(rule, str(refusal), refusal.status)
        violation.fields = refusal.fields
        raise violation from None
    ctx.subject.jid, ctx.subject.aliases = jid, [jid]
    if not (is_person(jid) or is_group(jid)):
        raise people.not_a_person()
    return jid


def find_recipient(ctx: RequestContext, gateway: GatewayClient, head: SpoolPosition | None, jid: str) -> list[str]:
    """Return their aliases, the one to write to first. Nobody is looked up who could be refused without it."""
    chats = people.chats_of(ctx, [jid])
    if is_lid(jid) and not chats:
        raise RuleViolation("no_such_chat", str(NoSuchChat(jid)), HTTPStatus.NOT_FOUND)
    check_connected(ctx, head)
    people.check_allowed(ctx, people.every_address(ctx, [jid]))
    people.check_not_blocked(ctx, [jid])

    stored = ctx.strings("SELECT jid FROM known_address WHERE chat_id = ANY (%(ids)s)", ids=[c.id for c in chats])
    aliases = [*(chat.jid for chat in chats), jid, *stored]
    is_stranger = not any(chat.message_count for chat in chats)
    # A missing alias matters: it may be the one under which this person was hidden or blocked.
    if is_stranger or not (any(map(is_phone, aliases)) and any(map(is_lid, aliases))):
        found = _look_up(ctx, gateway, aliases[0], is_stranger)
        if not found and is_phone(aliases[0]):
            raise people.out_of_reach(ctx, exists=False)
        aliases = found + aliases
    ctx.subject.jid, ctx.subject.aliases = aliases[0], list(dict.fromkeys(aliases))
    people.check_contactable(ctx, aliases)
    return list(ctx.subject.aliases)


def _by_name(ctx: RequestContext, typed: str) -> str:
    try:
        party = find_chat(ctx.connection, typed, ctx.preferences.region, for_agent=True)
    except NoSuchChat as missing:
        if missing.jid is None or _LIST.search(typed):
            raise
        return missing.jid
    if _LIST.search(typed) and not _is_part_of_name(typed, party):
        raise _many_chats()
    return party.jid


def _is_part_of_name(typed: str, party: ChatRef) -> bool:
    """`Souza, Ana` may be how someone is saved, but `Ana, Maria` does not mean Ana Maria."""
    return typed.strip() == party.title or fold(" ".join(typed.split())).lstrip("~") in fold(party.name)


def _many_chats() -> RuleViolation:
    return RuleViolation("many_chats", _("One message goes to one person: a list of chats is refused. Name one chat."))


def _look_up(ctx: RequestContext, gateway: GatewayClient, jid: str, is_stranger: bool) -> list[str]:
    """Return the account's addresses as WhatsApp knows them, or none."""
    now = ctx.clock.now()
    known: list[str] | None = ctx.value(
        "SELECT aliases FROM look_up WHERE jid = %(jid)s AND at BETWEEN %(since)s AND %(now)s AND aliases IS NOT NULL",
        now=now,
        jid=jid,
        since=now - _LOOK_UP_TTL,
    )
    if known:
        return known
    with ctx.locked():
        most = LOOK_UPS_PER_CHAT * ctx.preferences.max_chats_per_hour
        asked = count_this_hour(ctx, "look_up WHERE is_stranger", "at")
        if is_stranger and asked >= most:
            sentence = _(
                "{count} new numbers were already checked with WhatsApp this hour, and checking many gets an account "
                "banned. Try again in an hour; existing conversations are not affected."
            )
            raise RuleViolation("too_many_requests", sentence.format(count=most), HTTPStatus.TOO_MANY_REQUESTS)
        ctx.run("INSERT INTO look_up VALUES (%(at)s, %(jid)s, %(new)s)", at=now, jid=jid, new=is_stranger)
    try:
        found = gateway.look_up(jid)
    except Refusal:
        raise bridge_is_down(ctx) from None
    if not found.on_whatsapp:
        return []
    jids = [address for address in (found.phone or jid, found.lid) if address]
    if found.phone:
        ctx.run("UPDATE look_up SET aliases = %(jids)s WHERE jid = %(jid)s AND at = %(at)s", jids=jids, jid=jid, at=now)
    return jids
