"""Messages as readers get them: with names, labels, quotations and reactions; and each as one line of text."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from recado_core.config.stored_preferences import load_preferences
from recado_core.db.connection import Connection, as_array
from recado_core.i18n import _
from recado_core.identifiers import user_of
from recado_core.people.names import CHAT_COLUMNS, ChatRef, ChatRow, someone
from recado_core.render.fields import CallDetails, FileDetails, Location, Mention, call_in, file_of, location_in
from recado_core.render.labels import AWAITED, SPEECH, event_label, kind_label, label_of, quoted_label
from recado_core.render.polls import Poll, format_tally, tally
from recado_core.search.passages import Passage
from recado_core.text.escaping import clipped, escape_quoted, escape_text, plain_name
from recado_core.text.formatting import local_time

_QUOTATION_LENGTH = 80
_REACTIONS_SHOWN = 5
_MENTION = re.compile(r"@(\d{6,20})")
_LIKE_A_MARK = re.compile(r"\((?=edit[^()]*\)\s*$)", re.IGNORECASE)


@dataclass(slots=True)
class Quotation:
    number: int | None  # None: the archive lacks the original, so the text is the replier's word for it
    sender: str
    label: str
    text: str


@dataclass(slots=True)
class LineReaction:
    emoji: str
    sender: str


@dataclass(slots=True)
class Line:
    """A message for a reader. `sender` and `label` are safe inside a line; `text` and `transcript` are unescaped."""

    number: int
    at: datetime
    chat: ChatRef
    sender: str
    sender_jid: str | None
    from_me: bool
    kind: str
    origin: str
    label: str
    text: str
    transcript: str
    file_name: str
    media_status: str | None
    awaiting_transcript: bool
    transcript_uncertain: bool
    forwarded: bool
    edited: bool
    outdated: bool  # it was edited, and the new text could not be read
    deleted: bool
    quote: Quotation | None
    reactions: list[LineReaction]
    mentions: list[Mention]
    location: Location | None
    call: CallDetails | None
    file: FileDetails | None
    poll: Poll | None
    album: str | None  # the same for an album and for each of its items
    passage: Passage | None = None  # in a search: what a machine read in its document or photo


def load_lines(connection: Connection, numbers: Collection[int], known: Collection[ChatRef] = ()) -> list[Line]:
    """Load these messages, oldest first. Naming the chats that the caller already has can save a query."""
    if not numbers:
        return []
    rows = connection.execute(
        """SELECT message.* FROM unnest(%s::bigint[]) AS number,
               LATERAL (SELECT * FROM full_message WHERE id = number OFFSET 0) message""",
        [as_array(numbers)],
        binary=True,
    ).fetchall()
    rows.sort(key=lambda row: (row.at, row.id))
    chat_refs = {chat_ref.id: chat_ref for chat_ref in known}
    polls = _load_polls(connection, rows)
    chat_refs |= _load_chat_refs(connection, rows, polls.values(), chat_refs.keys())
    owner = _("me")
    zone = load_preferences(connection).zone if any(row.kind == "event" for row in rows) else None
    # A chat that was merged or hidden between the two queries is missing.
    return [_line_of(row, polls.get(row.id), chat_refs, owner, zone) for row in rows if row.chat_id in chat_refs]


def format_line(
    line: Line, zone: ZoneInfo, *, with_chat: bool = False, with_number: bool = True, album: Sequence[Line] = ()
) -> str:
    """Format a message, with the other items of its `album` on the same line."""
    number = f" #{line.number}" if with_number else ""
    author = line.sender
    if with_chat and (line.from_me or line.chat.is_group):
        author = f"{author} → {line.chat.label}"
    content = format_content(line, with_number) + _album_items(line, album)
    return f"[{local_time(line.at, zone)}]{number} {author}: {content}"


def format_content(line: Line, with_number: bool = True) -> str:
    """Format all of a line after its author. Only what we wrote stands in brackets."""
    parts = []
    if line.forwarded:
        parts.append(f"[{_('forwarded')}]")
    if line.quote:
        parts.append(f"[{_quotation(line.quote, with_number)}]")
    if line.outdated:
        parts.append(f"[{_('changed since; the new text could not be read, so this is the old one')}]")
    if line.label:
        parts.append(f"[{line.label}]")
    if line.transcript:
        parts.append(_words(line.transcript))
    if (words := _words(line.text)).strip():
        parts.append(f"[{_('caption')}] {words}" if line.transcript else words)
    elif not line.label:
        parts.append(f"[{_('empty message')}]")
    if line.passage:
        parts.append(f"[{machine_read(line.passage.page if line.media_status == 'document' else None)}]")
        parts.append(_words(line.passage.text))
    if line.edited:
        parts.append(f"({_('edited')})")
    if line.poll and line.poll.voters:
        parts.append(f"[{format_tally(line.poll)}]")
    if line.reactions:
        parts.append(f"[{_('reactions: {list}').format(list=_reactions(line.reactions))}]")
    return " ".join(parts)


def machine_read(page: int | None) -> str:
    """Return the mark of text that was extracted from a file, or recognised in a picture."""
    return _("page {page} · machine-read").format(page=page) if page else _("machine-read")


def _album_items(first: Line, items: Sequence[Line]) -> str:
    """List the items by number, and then show those that are more than a bare photo."""
    if not items:
        return ""
    heading = _("items: {list}") if first.kind == "album" else _("same album: {list}")
    photo = f"[{kind_label('photo')}]"
    bare = (photo, f"[{_('forwarded')}] {photo}" if first.forwarded else photo)
    contents = (f" [#{item.number}] {content}" for item in items if (content := format_content(item)) not in bare)
    return f" [{heading.format(list=' '.join(f'#{item.number}' for item in items))}]{''.join(contents)}"


def _words(text: str) -> str:
    text = escape_text(text)
    return _LIKE_A_MARK.sub(r"\\(", text) if ")" in text else text


def _quotation(quote: Quotation, with_number: bool) -> str:
    words = escape_quoted(clipped(quote.text, _QUOTATION_LENGTH)) if quote.text else ""
    content = " ".join(filter(None, (quote.label, words)))
    if quote.number is None:
        reply = _("reply to {sender}, as the replier quotes it").format(sender=quote.sender)
    else:
        reply = _("reply to {sender}").format(sender=f"#{quote.number} {quote.sender}" if with_number else quote.sender)
    return f"{reply} · {content}" if content else reply


def _reactions(reactions: list[LineReaction]) -> str:
    senders = defaultdict(list)
    for reaction in reactions:
        senders[clipped(plain_name(reaction.emoji), 12)].append(reaction.sender)
    shown = [
        f"{emoji} {', '.join(names) if len(reactions) <= _REACTIONS_SHOWN else f'×{len(names)}'}"
        for emoji, names in sorted(senders.items(), key=lambda item: -len(item[1]))
    ]
    return "; ".join(shown[:_REACTIONS_SHOWN]) + ("; …" if len(shown) > _REACTIONS_SHOWN else "")


def _load_polls(connection: Connection, rows: list[Any]) -> dict[int, Any]:
    if not (numbers := [row.id for row in rows if row.kind == "poll" and not row.deleted]):
        return {}
    query = """SELECT poll.* FROM unnest(%s::bigint[]) AS number,
        LATERAL (SELECT * FROM poll WHERE id = number OFFSET 0) poll"""
    return {poll.id: poll for poll in connection.execute(query, [as_array(numbers)])}


def _load_chat_refs(
    connection: Connection, rows: list[Any], polls: Collection[Any], known: Collection[int]
) -> dict[int, ChatRef]:
    chats = {row.chat_id for row in rows}
    people = {row.sender_id for row in rows} | {row.quote_sender_id for row in rows}
    people.update(reaction[2] for row in rows for reaction in row.reactions or ())
    people.update(mention[1] for row in rows for mention in row.mentions or ())
    people.update(mention[1] for row in rows for mention in row.mentioned or ())
    people.update(vote[2] for poll in polls for vote in poll.votes or ())
    chats, people = chats.difference(known), people.difference(known, chats, [None])
    if not (chats or people):
        return {}
    found = connection.execute(
        f"""SELECT {CHAT_COLUMNS} FROM chat WHERE id = ANY (%s::int[])
            UNION ALL SELECT {CHAT_COLUMNS} FROM person WHERE id = ANY (%s::int[])""",
        [as_array(chats), as_array(people)],
    )
    return {row.id: ChatRef.of(row) for row in found.fetchall()}


def _mentions(row: Any, chat_refs: Mapping[int, ChatRef]) -> list[Mention]:
    """List who is mentioned. Of someone whom the reader may not know, it tells no more than the text does."""
    mentions, in_text = [], set(_MENTION.findall(row.text))
    for jid, person_id, is_hidden in row.mentioned:
        person = chat_refs.get(person_id)
        if not (person or is_hidden) and user_of(jid) in in_text:
            person = ChatRef.of(ChatRow(0, jid))
        mentions.append(
            Mention(person.label, person.jid, person.is_self) if person else Mention(someone(), None, False)
        )
    return mentions


def _line_of(row: Any, poll: Any, chat_refs: Mapping[int, ChatRef], owner: str, zone: ZoneInfo | None) -> Line:
    def name_of(person_id: int | None, from_me: bool = False) -> str:
        return owner if from_me else chat_refs[person_id].label if person_id and person_id in chat_refs else someone()

    text, quoted, quote = row.text, row.quote_text or "", None
    if row.mentions:
        names = {digits: name_of(id) for digits, id, is_hidden in row.mentions if is_hidden or id in chat_refs}
        text, quoted = (_MENTION.sub(lambda found: f"@{names.get(found[1], found[1])}", t) for t in (text, quoted))
    if row.is_reply:
        label = _("deleted message") if row.quote_deleted else quoted_label(row.quote_kind, row.quote_is_uncertain)
        quote = Quotation(row.quote_number, name_of(row.quote_sender_id, row.quote_from_me), label, quoted)
    if row.deleted:
        label = _("deleted message")
    elif zone and row.kind == "event":
        label = event_label(row.detail or {}, zone)
    else:
        status = f"uncertain_{row.media_status}" if row.is_uncertain else row.media_status
        label = label_of(row.kind, row.detail, row.file_name, row.seconds, status)
    sender, is_gone = chat_refs.get(row.sender_id), row.deleted or row.kind == "disappeared"
    detail = row.detail or {}
    return Line(
        number=row.id,
        at=row.at,
        chat=chat_refs[row.chat_id],
        sender=name_of(row.sender_id, row.from_me),
        sender_jid=sender.jid if sender else None,
        from_me=row.from_me,
        kind=row.kind,
        origin=row.origin,
        label=label,
        text=text,
        transcript=row.transcript or "",
        file_name=row.file_name or "",
        media_status=row.media_status,
        transcript_uncertain=bool(row.is_uncertain),
        awaiting_transcript=row.media_status in AWAITED and row.kind in SPEECH,
        forwarded=row.forwarded,
        edited=row.edited and not is_gone,
        outdated=row.edit_unreadable and not is_gone,
        deleted=row.deleted,
        quote=quote,
        reactions=[LineReaction(emoji, name_of(id, mine)) for emoji, mine, id in row.reactions or ()],
        mentions=_mentions(row, chat_refs) if row.mentioned else [],
        location=location_in(detail) if row.kind == "location" else None,
        call=call_in(detail) if row.kind == "call" else None,
        file=file_of(row),
        poll=tally(row.text, detail, poll.added_options, poll.votes or (), name_of) if poll else None,
        album=row.album,
    )
