"""The do-not-contact list. Anyone who may write to a person may add them; only the owner removes."""

from dataclasses import dataclass, replace
from datetime import datetime
from http import HTTPStatus

from recado_core.api.guard import Blocked, BlockReport, BlockRequest
from recado_core.errors import Refusal
from recado_core.i18n import _, ngettext
from recado_core.identifiers import is_person
from recado_core.people.do_not_contact import (
    BlockEntry,
    add_entries,
    append_reasons,
    read_entry,
    read_list,
    replace_reason,
)
from recado_core.text.escaping import clipped, escape_quoted
from recado_guard import people
from recado_guard.context import AuditSubject, RequestContext
from recado_guard.invisible_chars import visible
from recado_guard.recipients import find_address
from recado_guard.rows import KnownName, columns
from recado_guard.throttles import count_this_hour
from recado_guard.violations import RuleViolation

MAX_BLOCKS_PER_HOUR = 200  # for each token


@dataclass(frozen=True)
class _ListedRow(KnownName):
    entry: str
    reason: str
    added_by: str
    added_at: datetime


def block_for_agent(ctx: RequestContext, request: BlockRequest) -> BlockReport:
    """Add one person. The answer is the same for a stranger, a hidden person and one already listed."""
    jid = find_address(ctx, request.who)
    if not is_person(jid):
        raise RuleViolation("not_a_person", _("Only a person can be put on the do-not-contact list, not a group."))
    if people.is_scoped(ctx):
        people.check_allowed(ctx, people.every_address(ctx, [jid]))
    blocked = count_this_hour(ctx, "audit WHERE event = 'blocked' AND token_name = %(name)s", "at", name=ctx.token_name)
    if blocked >= MAX_BLOCKS_PER_HOUR:
        sentence = _("This token has added {count} people in an hour, which is the limit. Give the rest to the owner.")
        raise RuleViolation(
            "too_many_requests", sentence.format(count=MAX_BLOCKS_PER_HOUR), HTTPStatus.TOO_MANY_REQUESTS
        )
    _add(ctx, BlockEntry(jid, reason=request.reason))
    return _now_listed(people.describe(ctx, jid) if people.chats_of(ctx, [jid]) else people.title_of(jid))


def block_for_owner(ctx: RequestContext, request: BlockRequest) -> BlockReport:
    """Add one person or, if they are listed already, store the reason given in place of the old one."""
    entry = replace(_read(ctx, request.who), reason=request.reason)
    is_new, who = _add(ctx, entry), people.describe(ctx, entry.entry)
    if is_new:
        sentence = _("{who} is on the do-not-contact list. Nothing can be sent to them until you take them off it.")
        return BlockReport(sentence=sentence.format(who=who), added=1)
    sentences = [_("{who} was on the do-not-contact list already.").format(who=who)]
    if entry.reason.strip():
        old = replace_reason(ctx.connection, entry)
        saved = _("The new reason replaces this one: {reason}") if old else _("The reason was saved.")
        sentences.append(saved.format(reason=visible(old)))
    return BlockReport(sentence=" ".join(sentences))


def block_list(ctx: RequestContext, content: str) -> BlockReport:
    reading = read_list(content, ctx.preferences.region)
    with ctx.locked():
        added = add_entries(ctx.connection, reading.entries)
        append_reasons(ctx.connection, reading.entries)
        ctx.run(
            """INSERT INTO audit (at, event, token_name, jid, aliases)
               SELECT %(now)s, 'blocked', '', entry, ARRAY[entry] FROM unnest(%(entries)s::text[]) entry""",
            now=ctx.clock.now(),
            entries=added,
        )
    sentence = _("Added to the do-not-contact list: {added}. Already on it: {known}.").format(
        added=len(added), known=len(reading.entries) - len(added)
    )
    if count := len(reading.unread):
        unread = ngettext(
            "{count} line could not be read: correct it, and add the file again.",
            "{count} lines could not be read: correct them, and add the file again.",
            count,
        )
        sentence = f"{sentence} {unread.format(count=count)}"
    notes, unread_lines = (tuple(map(visible, lines)) for lines in (reading.notes, reading.unread))
    return BlockReport(sentence=sentence, added=len(added), notes=notes, unread=unread_lines)


def others_lifted(ctx: RequestContext, who: str) -> BlockReport:
    """Name the entries that unblocking this person would remove, and that are not theirs alone. It changes nothing."""
    entry, entries = _entries_covering(ctx, who)
    others = ctx.strings(
        "SELECT entry FROM do_not_contact WHERE entry = ANY (%(all)s) AND key <> ALL (keys_of(%(own)s)) ORDER BY entry",
        all=entries[1:],
        own=people.every_address(ctx, [entry.entry]),
    )
    sentence = _("{who} is also covered by entries that block other numbers. These would be removed too: {others}.")
    names = "; ".join(people.describe(ctx, other) for other in others)
    return BlockReport(sentence=sentence.format(who=people.describe(ctx, entry.entry), others=names) if others else "")


def unblock(ctx: RequestContext, who: str) -> BlockReport:
    """Remove every entry that covers the person, so that none of their aliases stays behind."""
    entry, entries = _entries_covering(ctx, who)
    with ctx.locked():
        removed = ctx.strings("DELETE FROM do_not_contact WHERE entry = ANY (%(all)s) RETURNING entry", all=entries)
        for jid in removed:
            ctx.subject = AuditSubject(jid=jid, aliases=[jid])
            ctx.record("unblocked")
    if not removed:
        sentence = _("{who} is not on the do-not-contact list. Give the number as the list shows it.")
        raise Refusal(sentence.format(who=people.describe(ctx, entry.entry)), HTTPStatus.NOT_FOUND)
    names = "; ".join(dict.fromkeys(people.describe(ctx, jid) for jid in removed))
    return BlockReport(sentence=_("Removed from the do-not-contact list: {who}.").format(who=names))


def list_blocked(ctx: RequestContext) -> list[Blocked]:
    rows = ctx.rows(
        _ListedRow,
        f"""SELECT {columns(_ListedRow)} FROM do_not_contact listed LEFT JOIN LATERAL (
               SELECT * FROM known_address WHERE key = listed.key ORDER BY saved_name IS NULL, name IS NULL LIMIT 1
           ) known ON true ORDER BY added_at DESC, entry""",
    )
    return [
        Blocked(
            entry=row.entry,
            who=people.title_of(row.entry, row),
            reason=visible(row.reason),
            added_by=row.added_by,
            added_at=row.added_at.astimezone(ctx.preferences.zone),
        )
        for row in rows
    ]


def _read(ctx: RequestContext, who: str) -> BlockEntry:
    if entry := read_entry(who, ctx.preferences.region):
        return entry
    sentence = _("{typed} is not a person's phone number. Give it with its area code, as in +55 41 99000-0001.")
    raise Refusal(sentence.format(typed=escape_quoted(clipped(who, 80))))


def _entries_covering(ctx: RequestContext, who: str) -> tuple[BlockEntry, list[str]]:
    is_listed = who.isdecimal() and ctx.value("SELECT true FROM do_not_contact WHERE entry = %(who)s", who=who)
    entry = BlockEntry(who) if is_listed else _read(ctx, who)
    return entry, [entry.entry, *([] if entry.is_partial else people.entries_covering(ctx, [entry.entry]))]


def _add(ctx: RequestContext, entry: BlockEntry) -> bool:
    """Add an entry, and return whether it is new."""
    ctx.subject.jid, ctx.subject.aliases = entry.entry, [entry.entry]
    with ctx.locked():
        if is_new := bool(add_entries(ctx.connection, [entry], ctx.subject.token_name)):
            ctx.record("blocked")
    return is_new


def _now_listed(who: str) -> BlockReport:
    sentence = _("{who} is on the do-not-contact list. Nothing can be sent to them until the owner takes them off it.")
    return BlockReport(sentence=sentence.format(who=who), added=1)
