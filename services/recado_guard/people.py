"""Who may be written to. A person is a list of addresses that are surely theirs: their aliases."""

from collections.abc import Sequence
from http import HTTPStatus

from recado_core.i18n import _
from recado_core.identifiers import is_group, is_phone
from recado_core.people.names import ChatRef, ChatRow
from recado_guard.context import RequestContext
from recado_guard.rows import KnownName, RecipientChat, columns
from recado_guard.violations import Rule, RuleViolation

_COVERS = "key = ANY ((SELECT keys_of(%(jids)s))::text[]) OR ending = ANY ((SELECT endings_of(%(jids)s))::text[])"


def title_of(jid: str, known: KnownName | None = None) -> str:
    """Return the name and the formatted number."""
    if jid.isdecimal():  # an entry of the do-not-contact list that is no whole number
        return _("Any number ending in {digits}").format(digits=jid)
    if not (known and known.main_jid):
        return ChatRef.of(ChatRow(0, jid)).title
    address = jid if is_phone(jid) else known.main_jid
    return ChatRef.of(ChatRow(0, address, known.name, known.saved_name, bool(known.is_self))).title


def describe(ctx: RequestContext, jid: str, aliases: Sequence[str] = ()) -> str:
    """Return their title. It names hidden people too, so check that an agent may see them first."""
    query = f"""SELECT {columns(KnownName)} FROM known_address WHERE jid = ANY (%(jids)s)
                ORDER BY saved_name IS NULL, name IS NULL LIMIT 1"""
    return title_of(jid, ctx.row(KnownName, query, jids=[jid, *aliases]))


def chats_of(ctx: RequestContext, aliases: Sequence[str]) -> list[RecipientChat]:
    """Return their chats that the token sees: none before a first contact, and two while a link is not yet stored."""
    return ctx.rows(
        RecipientChat,
        f"""SELECT {columns(RecipientChat)} FROM agent.chat
            WHERE id IN (SELECT chat_id FROM known_address WHERE jid = ANY (%(jids)s))""",
        jids=list(aliases),
    )


def every_address(ctx: RequestContext, aliases: Sequence[str]) -> list[str]:
    """Return all that may be theirs, with the variants of their number. Use it to refuse, never to allow."""
    jids: list[str] = ctx.value("SELECT same_person(%(jids)s)", jids=list(aliases))
    return jids


def may_write(ctx: RequestContext, aliases: Sequence[str]) -> bool:
    return bool(
        ctx.value(
            """SELECT EXISTS (SELECT FROM unnest(%(jids)s::text[]) jid WHERE agent.may_write(jid))
                   AND NOT EXISTS (SELECT FROM known_address WHERE jid = ANY (%(all)s) AND hidden)""",
            jids=list(aliases),
            all=every_address(ctx, aliases),
        )
    )


def may_notify(ctx: RequestContext, aliases: Sequence[str]) -> bool:
    """Return whether a group's member is known, and neither hidden nor on the do-not-contact list."""
    query = "SELECT EXISTS (SELECT FROM known_address WHERE jid = ANY (%(jids)s) AND hidden)"
    return bool(aliases) and not (ctx.value(query, jids=every_address(ctx, aliases)) or entries_covering(ctx, aliases))


def not_a_person() -> RuleViolation:
    """Return the refusal for whatever is neither a person nor a group that is open to this token."""
    fact = _(
        "Only one person, or one group that the owner has allowed, can be written to: no other group, channel, "
        "broadcast list or status, nor an imported chat that has no number."
    )
    return RuleViolation("not_a_person", fact, advice=_("Name one person, or leave the message to the owner."))


def out_of_reach(ctx: RequestContext, *, exists: bool = True) -> RuleViolation:
    """Return the refusal for a hidden number or one that has no WhatsApp. It is one, so hiding cannot be detected."""
    rule: Rule = "not_allowed" if exists else "not_on_whatsapp"
    if is_scoped(ctx):
        fact = _("This token may not write to that chat.")
        return RuleViolation(rule, fact, HTTPStatus.FORBIDDEN, advice=_("Leave the message to the owner."))
    fact = _("That number cannot be written to: it is not on WhatsApp, or not open to agents.")
    advice = _("Check it, with its area and country code, or leave the message to the owner.")
    return RuleViolation(rule, fact, HTTPStatus.NOT_FOUND, advice=advice)


def is_scoped(ctx: RequestContext) -> bool:
    return ctx.token is None or ctx.token.reads is not None or ctx.token.writes is not None


def check_allowed(ctx: RequestContext, aliases: Sequence[str]) -> None:
    if not may_write(ctx, aliases):
        raise out_of_reach(ctx)


def entries_covering(ctx: RequestContext, aliases: Sequence[str]) -> list[str]:
    """Return the entries of the do-not-contact list that cover this person."""
    return ctx.strings(f"SELECT entry FROM do_not_contact WHERE {_COVERS}", jids=every_address(ctx, aliases))


def check_not_blocked(ctx: RequestContext, aliases: Sequence[str]) -> None:
    if entries_covering(ctx, aliases):
        fact = _("Nothing was sent: this person is on the do-not-contact list.")
        advice = _("Do not try to reach them in another way; only the owner can take them off it.")
        raise RuleViolation("do_not_contact", fact, HTTPStatus.FORBIDDEN, advice=advice)


def check_number_is_known(ctx: RequestContext, aliases: Sequence[str]) -> None:
    if not any(map(is_phone, every_address(ctx, aliases))) and ctx.value(
        "SELECT EXISTS (SELECT FROM do_not_contact WHERE NOT is_lid(entry))"
    ):
        fact = _(
            "Nothing was sent: WhatsApp has not told this person's phone number, so they cannot be checked against "
            "the do-not-contact list."
        )
        advice = _("Give their number as the chat, or leave the message to the owner.")
        raise RuleViolation("unknown_number", fact, HTTPStatus.FORBIDDEN, advice=advice)


def check_contactable(ctx: RequestContext, aliases: Sequence[str]) -> None:
    """Check every rule about the person or the group. It runs at preview and again at send."""
    if is_group(aliases[0]):
        is_allowed = ctx.value("SELECT true FROM allowed_group WHERE jid = %(jid)s", jid=aliases[0])
        if not (is_allowed and may_write(ctx, aliases)):
            raise not_a_person()
        return
    check_allowed(ctx, aliases)
    check_not_blocked(ctx, aliases)
    check_number_is_known(ctx, aliases)
    if any(chat.is_self for chat in chats_of(ctx, aliases)):
        fact = _("That is the owner's own number. WhatsApp accepts such a message but may never show it.")
        raise RuleViolation("own_number", fact, advice=_("Tell the owner directly."))
