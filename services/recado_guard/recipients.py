"""From what the agent typed to the one person whom WhatsApp will deliver to."""

import re
from datetime import timedelta
from http import HTTPStatus

from recado_core.api.gateway import SpoolPosition
from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.identifiers import is_lid, is_person, is_phone, parse_jid, parse_phone
from recado_core.people.lookup import AmbiguousChat, NoSuchChat, find_chat
from recado_core.people.names import ChatRef
from recado_core.text.folding import fold
from recado_guard import people
from recado_guard.context import RequestContext
from recado_guard.gateway import Gateway
from recado_guard.readiness import bridge_is_down, check_connected
from recado_guard.throttles import HOUR
from recado_guard.violations import Rule, RuleViolation

LOOK_UPS_PER_CHAT = 4  # strangers' numbers asked about in an hour, for each chat that may be written to
_ANSWER_LASTS = timedelta(minutes=50)
_LIST = re.compile(r"\S\s*(?:[,;|\n&/]|\s(?:and|e|y)\s|(?<=\d)\s+(?=\+))\s*\S|@\S+\s+\S+@|\d{10}\s+\d{10}")


def find_address(visit: RequestContext, typed: str) -> str:
    """The address of one person. A whole number is taken as typed, whatever look-alikes the archive has."""
    try:
        jid = parse_jid(typed) or parse_phone(typed, visit.preferences.region) or _by_name(visit, typed)
    except RuleViolation:
        raise
    except Refusal as refusal:
        if _LIST.search(typed[:1000]):
            raise _many_chats() from None
        rule: Rule = "ambiguous" if isinstance(refusal, AmbiguousChat) else "no_such_chat"
        raise RuleViolation(rule, str(refusal), refusal.status) from None
    visit.subject.jid, visit.subject.aliases = jid, [jid]
    if not is_person(jid):
        sentence = _(
            "Only one person can be written to: never a group, channel, broadcast list or status, nor an imported "
            "chat that has no number. Name one person, or leave the message to the owner."
        )
        raise RuleViolation("not_a_person", sentence)
    return jid


def find_recipient(visit: RequestContext, gateway: Gateway, head: SpoolPosition | None, jid: str) -> list[str]:
    """Their aliases, with the one to write to first. Nobody is looked up who could be refused without it."""
    chats = people.chats_of(visit, [jid])
    if is_lid(jid) and not chats:
        raise RuleViolation("no_such_chat", str(NoSuchChat(jid)), HTTPStatus.NOT_FOUND)
    check_connected(visit, head)
    people.check_allowed(visit, people.every_address(visit, [jid]))
    people.check_not_blocked(visit, [jid])

    stored = visit.rows("SELECT jid FROM known_address WHERE chat_id = ANY (%(ids)s)", ids=[c.id for c in chats])
    aliases = [*(chat.jid for chat in chats), jid, *(row.jid for row in stored)]
    is_stranger = not any(chat.message_count for chat in chats)
    # A missing alias matters: it may be the one under which this person was hidden or blocked.
    if is_stranger or not (any(map(is_phone, aliases)) and any(map(is_lid, aliases))):
        found = _look_up(visit, gateway, aliases[0], is_stranger)
        if not found and is_phone(aliases[0]):
            raise people.out_of_reach(visit, exists=False)
        aliases = found + aliases
    visit.subject.jid, visit.subject.aliases = aliases[0], list(dict.fromkeys(aliases))
    people.check_contactable(visit, aliases)
    return list(visit.subject.aliases)


def _by_name(visit: RequestContext, typed: str) -> str:
    try:
        party = find_chat(visit.connection, typed, visit.preferences.region)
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


def _look_up(visit: RequestContext, gateway: Gateway, jid: str, is_stranger: bool) -> list[str]:
    """The account's addresses as WhatsApp knows them, or none."""
    now = visit.clock.now()
    known: list[str] | None = visit.value(
        "SELECT aliases FROM look_up WHERE jid = %(jid)s AND at > %(since)s AND aliases IS NOT NULL ORDER BY at DESC",
        jid=jid,
        since=now - _ANSWER_LASTS,
    )
    if known:
        return known
    with visit.locked():
        most = LOOK_UPS_PER_CHAT * visit.preferences.max_chats_per_hour
        asked = visit.value("SELECT count(*) FROM look_up WHERE is_stranger AND at > %(since)s", since=now - HOUR)
        if is_stranger and asked >= most:
            sentence = _(
                "{count} new numbers were already checked with WhatsApp this hour, and checking many gets an account "
                "banned. Try again in an hour; existing conversations are not affected."
            )
            raise RuleViolation("too_many_requests", sentence.format(count=most), HTTPStatus.TOO_MANY_REQUESTS)
        visit.run("INSERT INTO look_up VALUES (%(at)s, %(jid)s, %(new)s)", at=now, jid=jid, new=is_stranger)
    try:
        found = gateway.look_up(jid)
    except Refusal:
        raise bridge_is_down(visit) from None
    if not found.on_whatsapp:
        return []
    jids = [address for address in (found.phone or jid, found.lid) if address]
    if found.phone:
        visit.run(
            "UPDATE look_up SET aliases = %(jids)s WHERE jid = %(jid)s AND at = %(at)s", jids=jids, jid=jid, at=now
        )
    return jids
