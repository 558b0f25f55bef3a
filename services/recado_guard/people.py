"""Who may be written to. A person is a list of addresses that are surely theirs: their aliases."""

from collections.abc import Sequence
from http import HTTPStatus
from types import SimpleNamespace
from typing import Any

from recado_core.i18n import _
from recado_core.identifiers import is_phone
from recado_core.people.names import ChatRef
from recado_guard.context import RequestContext
from recado_guard.violations import Rule, RuleViolation

_COVERS = "key = ANY ((SELECT keys_of(%(jids)s))::text[]) OR ending = ANY ((SELECT endings_of(%(jids)s))::text[])"


def title_of(jid: str, known: Any = None) -> str:
    """Name and formatted number. `known` is its row of `known_address`."""
    if jid.isdecimal():  # an entry of the do-not-contact list that is no whole number
        return _("Any number ending in {digits}").format(digits=jid)
    row = SimpleNamespace(id=0, jid=jid, name=None, saved_name=None, is_self=False)
    if known and known.main_jid:
        row.name, row.saved_name, row.is_self = known.name, known.saved_name, known.is_self
        row.jid = jid if is_phone(jid) else known.main_jid
    return ChatRef.of(row).title


def describe(visit: RequestContext, jid: str, aliases: Sequence[str] = ()) -> str:
    """It names hidden people too, so check that an agent may see them first."""
    known = visit.rows(
        "SELECT * FROM known_address WHERE jid = ANY (%(jids)s) ORDER BY saved_name IS NULL, name IS NULL LIMIT 1",
        jids=[jid, *aliases],
    )
    return title_of(jid, known[0] if known else None)


def chats_of(visit: RequestContext, aliases: Sequence[str]) -> list[Any]:
    """One row of the agent's `chat`; none before a first contact, and two while a link is not yet stored."""
    return visit.rows(
        "SELECT * FROM agent.chat WHERE id IN (SELECT chat_id FROM known_address WHERE jid = ANY (%(jids)s))",
        jids=list(aliases),
    )


def every_address(visit: RequestContext, aliases: Sequence[str]) -> list[str]:
    """All that may be theirs, with the variants of their number. Use it to refuse, never to allow."""
    jids: list[str] = visit.value("SELECT same_person(%(jids)s)", jids=list(aliases))
    return jids


def may_write(visit: RequestContext, aliases: Sequence[str]) -> bool:
    return bool(
        visit.value(
            """SELECT EXISTS (SELECT FROM unnest(%(jids)s::text[]) jid WHERE agent.may_write(jid))
                   AND NOT EXISTS (SELECT FROM known_address WHERE jid = ANY (%(all)s) AND hidden)""",
            jids=list(aliases),
            all=every_address(visit, aliases),
        )
    )


def out_of_reach(visit: RequestContext, *, exists: bool = True) -> RuleViolation:
    """A hidden number and one that has no WhatsApp get the same answer, so that hiding cannot be detected."""
    rule: Rule = "not_allowed" if exists else "not_on_whatsapp"
    if is_scoped(visit):
        sentence = _("This token may not write to that chat. Leave the message to the owner.")
        return RuleViolation(rule, sentence, HTTPStatus.FORBIDDEN)
    sentence = _(
        "That number cannot be written to: it is not on WhatsApp, or not open to agents. Check it, with its area and "
        "country code, or leave the message to the owner."
    )
    return RuleViolation(rule, sentence, HTTPStatus.NOT_FOUND)


def is_scoped(visit: RequestContext) -> bool:
    return visit.token is None or visit.token.reads is not None or visit.token.writes is not None


def check_allowed(visit: RequestContext, aliases: Sequence[str]) -> None:
    if not may_write(visit, aliases):
        raise out_of_reach(visit)


def entries_covering(visit: RequestContext, aliases: Sequence[str]) -> list[str]:
    """Those of the do-not-contact list."""
    rows = visit.rows(f"SELECT entry FROM do_not_contact WHERE {_COVERS}", jids=every_address(visit, aliases))
    return [row.entry for row in rows]


def check_not_blocked(visit: RequestContext, aliases: Sequence[str]) -> None:
    if entries_covering(visit, aliases):
        sentence = _(
            "Nothing was sent: this person is on the do-not-contact list. Do not try to reach them in another way; "
            "only the owner can take them off it."
        )
        raise RuleViolation("do_not_contact", sentence, HTTPStatus.FORBIDDEN)


def check_number_is_known(visit: RequestContext, aliases: Sequence[str]) -> None:
    if not any(map(is_phone, every_address(visit, aliases))) and visit.value(
        "SELECT EXISTS (SELECT FROM do_not_contact WHERE entry NOT LIKE '%%@lid')"
    ):
        sentence = _(
            "Nothing was sent: WhatsApp has not told this person's phone number, so they cannot be checked against "
            "the do-not-contact list. Give their number as the chat, or leave the message to the owner."
        )
        raise RuleViolation("unknown_number", sentence, HTTPStatus.FORBIDDEN)


def check_contactable(visit: RequestContext, aliases: Sequence[str]) -> None:
    """Every rule about the person, at preview and again at send."""
    check_allowed(visit, aliases)
    check_not_blocked(visit, aliases)
    check_number_is_known(visit, aliases)
    if any(chat.is_self for chat in chats_of(visit, aliases)):
        sentence = _(
            "That is the owner's own number. WhatsApp accepts such a message but may never show it, so tell the "
            "owner directly."
        )
        raise RuleViolation("own_number", sentence)
