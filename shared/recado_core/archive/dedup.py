"""Pairing the lines of chat exports, which have no message ids, with real messages by minute, side and content."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

from recado_core.db.connection import Connection, as_json
from recado_core.events import Message
from recado_core.identifiers import GROUP, PLACEHOLDER, join_jid, server_of
from recado_core.text.folding import fold

EXPORTED = "export:"  # starts the id of a message that only an export has told us of
SKEW_SECONDS = 10  # between the phone's clock, which an export shows, and WhatsApp's
DISTINCTIVE_LENGTH = 12  # of a text that two people are unlikely to write in the same minute
_ZONE_STEP, _MAX_ZONE_GAP = 900, 26 * 3600  # seconds
_SHIFT_SAMPLES = 40
_MAX_CANDIDATES = 100  # for each message, so that a crowded minute takes linear time

_MENTIONS_AND_SPACE = re.compile(r"@\u2068[^\u2069]{0,200}\u2069|@\d{5,}|[\s\u200e\u200f]+")
_SHAPES = {
    "voice": "audio",
    "business": "unreadable",
    "event": "unreadable",
    "disappeared": "unreadable",
    "undecryptable": "unreadable",
    "view_once": "unknown",
}
_STORED_IN = """
    SELECT message.id, wa_id, chat_id, from_me, sender_id, extract(epoch FROM at)::bigint AS at, kind, text,
        deleted_at IS NOT NULL AS deleted, edited_at IS NOT NULL AS edited,
        (SELECT claimed_sha256 FROM {0}attachment WHERE message_id = message.id) AS sha256,
        EXISTS (SELECT FROM {0}attachment WHERE message_id = message.id AND sha256 IS NOT NULL) AS has_file,
        CASE WHEN sender_id <> chat_id THEN (SELECT jid FROM {0}chat WHERE id = sender_id) END AS sender
    FROM {0}message message
"""
_STORED = _STORED_IN.format("")


@dataclass(eq=False, slots=True)
class Fingerprint:
    """What an export and WhatsApp would agree on about one message."""

    source: Any  # the row or event that it describes
    exported: bool
    side: tuple[int, bool]
    sender_id: int | None
    at: int
    shape: str
    words: str
    edited: bool
    audio: bytes | None

    @classmethod
    def of_row(cls, row: Any) -> Self:
        shape = _shape(row.kind, row.deleted)
        side, audio = (row.chat_id, row.from_me), row.sha256 if shape == "audio" else None
        exported = row.wa_id.startswith(EXPORTED)
        return cls(row, exported, side, row.sender_id, row.at, shape, _words(row.text), row.edited, audio)

    @classmethod
    def of_event(
        cls, message: Message, chat_id: int, sender_id: int | None, *, deleted: bool = False, edited: bool = False
    ) -> Self:
        shape = _shape(message.kind, deleted)
        audio = message.attachment.sha256 if message.attachment and shape == "audio" else None
        side, exported = (chat_id, message.from_me), message.id.startswith(EXPORTED)
        return cls(message, exported, side, sender_id, message.at, shape, _words(message.text), edited, audio)

    def bucket(self, skew: int = 0) -> Hashable:
        return self.side, (self.at + (0 if self.exported else skew)) // 60


def placeholder_jid(name: str, *, is_group: bool = False) -> str:
    """An address for someone whom an export knows by name alone. Forgetting leaves a tombstone on it too."""
    digest = hashlib.sha256("".join(fold(name).split()).encode()).hexdigest()[:16]
    return join_jid(f"export-{digest}", GROUP) if is_group else join_jid(digest, PLACEHOLDER)


def _shape(kind: str, deleted: bool) -> str:
    return "deleted" if deleted else _SHAPES.get(kind, kind)


def _words(text: str) -> str:
    return _MENTIONS_AND_SPACE.sub("", text)


def _not_other_audio(one: Fingerprint, other: Fingerprint) -> bool:
    return not (one.audio and other.audio) or one.audio == other.audio


def _either_is_by_a_placeholder(one: Fingerprint, other: Fingerprint) -> bool:
    return any(server_of(it.source.sender or "") == PLACEHOLDER for it in (one, other)) and _not_other_audio(one, other)


def _alike_but_for_words(one: Fingerprint, other: Fingerprint) -> bool:
    """Whether they agree but for text. Exports omit captions and media kinds, and spell polls their own way."""
    shapes = {one.shape, other.shape}
    if shapes & {"text", "deleted", "notice"} or (len(shapes) > 1 and "unknown" not in shapes):
        return False
    captions_differ = one.words and other.words and one.shape in ("photo", "video")
    return not captions_differ and _not_other_audio(one, other)


def _either_has_changed(one: Fingerprint, other: Fingerprint) -> bool:
    shapes = {one.shape, other.shape}
    if "notice" in shapes:
        return False
    return bool(shapes & {"deleted", "unreadable"}) or ((one.edited or other.edited) and len(shapes) == 1)


# From the surest to the least sure. Duplicates share the key and pass the test.
_RULES: Sequence[tuple[Callable[[Fingerprint], Hashable], Callable[[Fingerprint, Fingerprint], bool]]] = (
    (lambda it: (it.bucket(), it.shape, it.words, it.sender_id, it.audio), _not_other_audio),
    (lambda it: (it.bucket(), it.shape, it.words), _either_is_by_a_placeholder),
    (lambda it: (it.bucket(), it.shape, it.words), _not_other_audio),
    (lambda it: (it.bucket(-SKEW_SECONDS), it.shape, it.words), _not_other_audio),
    (lambda it: (it.bucket(SKEW_SECONDS), it.shape, it.words), _not_other_audio),
    (lambda it: it.bucket(), _alike_but_for_words),
    (lambda it: (it.bucket(), it.sender_id), _either_has_changed),
    (lambda it: it.bucket(), _either_has_changed),
)


def pair(arriving: Sequence[Fingerprint], stored: Sequence[Fingerprint]) -> dict[Fingerprint, Fingerprint]:
    """Match arriving messages with stored ones, one to one, so that identical lines in one minute stay separate."""
    matches: dict[Fingerprint, Fingerprint] = {}
    for key, fits in _RULES:
        if not (arriving and stored):
            break
        waiting = defaultdict(list)
        for known in reversed(stored):
            waiting[key(known)].append(known)
        for new in arriving:
            candidates = waiting.get(key(new), [])
            for back, known in enumerate(islice(reversed(candidates), _MAX_CANDIDATES), 1):
                if fits(new, known):
                    matches[new] = candidates.pop(-back)
                    break
        taken = set(matches.values())
        arriving = [new for new in arriving if new not in matches]
        stored = [known for known in stored if known not in taken]
    return matches


def stored_around(
    connection: Connection, moments: Iterable[tuple[int, int]], *, exported_only: bool = False
) -> list[Fingerprint]:
    """The messages that could be duplicates of those at these (chat id, time) pairs, oldest first."""
    minutes = {(chat, (at + skew) // 60) for chat, at in moments for skew in (-SKEW_SECONDS, SKEW_SECONDS)}
    if not exported_only:
        minutes |= {(chat, minute + step) for chat, minute in minutes for step in (-1, 1)}
    rows = connection.execute(
        f"""SELECT found.* FROM json_to_recordset(%s) AS asked (chat int, minute bigint), LATERAL (
                {_STORED} WHERE chat_id = chat
                AND at >= to_timestamp(minute * 60) AND at < to_timestamp(minute * 60 + 60)
                {"AND wa_id LIKE 'export:%%'" if exported_only else ""} OFFSET 0
            ) found ORDER BY at, id""",
        [as_json({"chat": chat, "minute": minute} for chat, minute in minutes)],
    )
    return [Fingerprint.of_row(row) for row in rows]


def fingerprints_in(connection: Connection, chat_id: int, condition: str, prefix: str = "") -> list[Fingerprint]:
    """A chat's messages that meet an SQL condition, oldest first, from the tables whose names have this prefix."""
    query = f"{_STORED_IN.format(prefix)} WHERE chat_id = %s AND {condition} ORDER BY message.at, id"
    return [Fingerprint.of_row(row) for row in connection.execute(query, [chat_id])]


def find_shift(
    connection: Connection, chat_id: int, samples: Sequence[tuple[int, str]], *, exported_only: bool = False
) -> int:
    """The seconds to add to these (time, text) samples to meet the same messages in a chat, or 0 if that is unclear.

    Only a text that is unique on both sides counts, and only a gap that a wrong time zone could cause.
    """
    uses = Counter(text for _at, text in samples)
    gaps = connection.execute(
        f"""SELECT words, gap FROM json_to_recordset(%s) AS sample (moment bigint, words text), LATERAL (
                SELECT min(extract(epoch FROM at)::bigint / 60 - moment / 60) * 60 AS gap FROM message
                WHERE chat_id = %s AND text = words {"AND wa_id LIKE 'export:%%'" if exported_only else ""}
                    AND at BETWEEN to_timestamp(moment - {_MAX_ZONE_GAP}) AND to_timestamp(moment + {_MAX_ZONE_GAP})
                HAVING count(*) = 1
            ) found""",
        [as_json({"moment": at, "words": text} for at, text in samples if uses[text] == 1), chat_id],
    )
    evidence: Counter[int] = Counter()
    for words, gap in gaps:
        step = round(gap / _ZONE_STEP) * _ZONE_STEP
        if (
            abs(gap - step) <= 60 and abs(step) != 86_400
        ):  # clocks differ by seconds, and people repeat themselves daily
            evidence[step] += 2 if len(words) >= DISTINCTIVE_LENGTH else 1
    shift = max(evidence, key=evidence.__getitem__, default=0)
    return shift if evidence[shift] >= max(3, 2 * evidence[0] + 1) else 0


def pair_with_exported(connection: Connection, real: Sequence[Fingerprint]) -> dict[Fingerprint, Fingerprint]:
    """Match real messages with exported rows. An export that they show to be in the wrong zone is moved first."""
    matches = _pair_in_place(connection, real)
    unmatched = defaultdict(list)
    for message in real:
        if message not in matches:
            unmatched[message.side[0]].append(message)
    for chat_id, messages in unmatched.items():
        spread = messages[:: max(1, len(messages) // _SHIFT_SAMPLES)]
        samples = [(it.at, it.source.text) for it in spread]
        if len(samples) > 1 and (shift := find_shift(connection, chat_id, samples, exported_only=True)):
            taken = [known.source.id for known in matches.values()]
            _move_exported(connection, chat_id, -shift, messages[0].at + shift, messages[-1].at + shift, taken)
            matches |= _pair_in_place(connection, messages, taken)
    return matches


def _pair_in_place(
    connection: Connection, real: Sequence[Fingerprint], taken: Collection[int] = ()
) -> dict[Fingerprint, Fingerprint]:
    stored = stored_around(connection, ((it.side[0], it.at) for it in real), exported_only=True)
    return pair(real, [known for known in stored if known.source.id not in taken])


def _move_exported(connection: Connection, chat_id: int, seconds: int, start: int, end: int, but: list[int]) -> None:
    """Move the unconfirmed rows of the imports that have lines in that stretch of a chat."""
    connection.execute(
        """WITH runs AS (
               SELECT DISTINCT coalesce(import_id, 0) AS id FROM message
               WHERE chat_id = %(chat)s AND wa_id LIKE 'export:%%'
                   AND at BETWEEN to_timestamp(%(start)s - 60) AND to_timestamp(%(end)s + 60)
           ),
           noted AS (UPDATE import_run SET shift = shift + %(seconds)s WHERE id IN (TABLE runs))
           UPDATE message SET at = at + make_interval(secs => %(seconds)s)
           WHERE chat_id = %(chat)s AND wa_id LIKE 'export:%%' AND coalesce(import_id, 0) IN (TABLE runs)
               AND id <> ALL (%(but)s)""",
        {"chat": chat_id, "seconds": seconds, "start": min(start, end), "end": max(start, end), "but": but},
    )
    connection.execute(
        """UPDATE chat SET (first_at, last_in_at, last_out_at) = (
               SELECT min(at), max(at) FILTER (WHERE NOT from_me AND kind <> 'notice'),
                   max(at) FILTER (WHERE from_me AND kind <> 'notice')
               FROM message WHERE chat_id = chat.id
           ) WHERE id = %s""",
        [chat_id],
    )


def adopt(connection: Connection, arriving: Collection[tuple[Message, dict[str, Any]]]) -> list[int]:
    """Give exported rows the ids of the real messages about to be stored, and return their numbers.

    Each becomes a placeholder, which storing then fills as it does one left by a failed decryption.
    """
    chats = _with_unconfirmed(
        connection, {row["chat_id"] for message, row in arriving if not message.id.startswith(EXPORTED)}
    )
    if not chats:
        return []
    real = [(message, row) for message, row in arriving if row["chat_id"] in chats]
    _learn_authors(connection, (row for message, row in real if message.origin == "history" and row["sender_id"]))
    known = set(
        connection.execute(
            """SELECT chat_id, wa_id FROM json_to_recordset(%s) AS asked (chat_id int, wa_id text)
               WHERE (SELECT true FROM message WHERE (chat_id, wa_id) = (asked.chat_id, asked.wa_id) LIMIT 1)""",
            [as_json({"chat_id": row["chat_id"], "wa_id": message.id} for message, row in real)],
        )
    )
    new = [
        Fingerprint.of_event(message, row["chat_id"], row["sender_id"])
        for message, row in real
        if (row["chat_id"], message.id) not in known and not message.id.startswith(EXPORTED)
    ]
    matches = pair_with_exported(connection, new)
    rows = (
        {
            "id": old.source.id,
            "wa_id": it.source.id,
            "sender_id": it.sender_id,
            "refill": it.source.kind != "undecryptable" and not old.edited and old.shape != "deleted",
            "view_once": it.source.kind == "view_once",
        }
        for it, old in matches.items()
    )
    connection.execute(
        """WITH adopted AS (
               UPDATE message SET wa_id = duplicate.wa_id, sender_id = duplicate.sender_id,
                   kind = CASE WHEN refill THEN 'undecryptable' ELSE kind END
               FROM json_to_recordset(%s)
                   AS duplicate (id bigint, wa_id text, sender_id int, refill boolean, view_once boolean)
               WHERE message.id = duplicate.id RETURNING message.id, refill, view_once
           )
           DELETE FROM attachment USING adopted
           WHERE message_id = adopted.id AND refill AND (sha256 IS NULL OR view_once)""",
        [as_json(rows)],
    )
    return [old.source.id for old in matches.values()]


def _learn_authors(connection: Connection, rows: Iterable[dict[str, Any]]) -> None:
    """Fill in the author, part of a message's identity, where another bridge kept a group message without one."""
    connection.execute(
        """UPDATE message SET sender_id = incoming.sender_id, change = nextval('change_number')
           FROM json_to_recordset(%s) AS incoming (chat_id int, wa_id text, sender_id int), LATERAL (
               SELECT min(id) AS id FROM message WHERE (chat_id, wa_id) = (incoming.chat_id, incoming.wa_id)
               HAVING bool_and(origin = 'import' AND sender_id IS NULL AND NOT from_me)
           ) unsigned
           WHERE message.id = unsigned.id""",
        [as_json({name: row[name] for name in ("chat_id", "wa_id", "sender_id")} for row in rows)],
    )


def drop_between(connection: Connection, one: int, other: int) -> None:
    """Before two chats merge: drop the exported rows of each that the other holds as real messages."""
    for chat_id in _with_unconfirmed(connection, (one, other)):
        rows = connection.execute(
            f"""{_STORED} WHERE chat_id = %s AND wa_id NOT LIKE 'export:%%'
                AND at <= (SELECT max(at) + '27 hours' FROM message WHERE chat_id = %s AND wa_id LIKE 'export:%%')
                ORDER BY message.at, id""",
            [one + other - chat_id, chat_id],
        )
        real = [Fingerprint.of_row(row._replace(chat_id=chat_id)) for row in rows]
        matches = pair_with_exported(connection, real)
        connection.execute(
            """UPDATE attachment kept SET (sha256, size, state) = (gone.sha256, gone.size, gone.state)
               FROM json_to_recordset(%s) AS pair (kept_id bigint, gone_id bigint)
               JOIN attachment gone ON gone.message_id = gone_id
               WHERE kept.message_id = kept_id AND kept.sha256 IS NULL AND kept.claimed_sha256 = gone.sha256""",
            [as_json({"kept_id": new.source.id, "gone_id": old.source.id} for new, old in matches.items())],
        )
        connection.execute("DELETE FROM message WHERE id = ANY (%s)", [[old.source.id for old in matches.values()]])


def _with_unconfirmed(connection: Connection, chat_ids: Collection[int]) -> set[int]:
    rows = connection.execute(
        """SELECT chat FROM unnest(%s::int[]) AS chat
           WHERE (
               SELECT min(at) FROM message WHERE chat_id = chat
                   AND (wa_id LIKE 'export:%%' OR (origin = 'import' AND sender_id IS NULL AND NOT from_me))
           ) IS NOT NULL""",
        [list(chat_ids)],
    )
    return {row.chat for row in rows}
