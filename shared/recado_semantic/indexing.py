"""Giving messages their embeddings, newest first."""

import re
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from typing import Any

from recado_core.db.connection import Connection, as_array, as_json, scalar
from recado_core.search.passages import PAGE_BREAK
from recado_semantic.encoder import Encoder, to_bits

PASSAGE_LENGTH = 400  # characters: about as many as the model reads
MOST_CHARACTERS = 40_000  # of one message: some 45 minutes of speech
MOST_FILE_CHARACTERS = 200_000  # of a document, if its size bears that many out: a small file must not cost much
_MOST_PASSAGES = 1000  # of one message, however short its pages
_OVERLAP = 60
_QUEUED_AT_ONCE = 2000
_EMBEDDED_AT_ONCE = 256
_MOST_PASSAGES_AT_ONCE = 512  # so that a run of long texts does not hold newer messages up
_MENTION = re.compile(r"@(?<!\w@)[0-9]{6,20}")  # its digits mean nothing, and may be a hidden person's

WriteLock = Callable[[], AbstractContextManager[None]]


def passages_of(text: str) -> dict[int, str]:
    """Cut a text into overlapping passages, between words, each under the offset at which it starts."""
    passages: dict[int, str] = {}
    start = 0
    while True:
        end = start + PASSAGE_LENGTH
        if (page_end := text.find(PAGE_BREAK, start, end + _OVERLAP)) >= 0:  # none crosses a document's pages
            if text[start:page_end].strip() and len(passages) < _MOST_PASSAGES:
                passages[start] = text[start:page_end]
            start = page_end + 1
            continue
        if len(text) <= end + _OVERLAP:
            return passages | {start: text[start:]}
        end = text.rfind(" ", end - _OVERLAP, end) + 1 or end
        passages[start] = text[start:end]
        start = text.find(" ", end - _OVERLAP, end) + 1 or end


def searchable_texts(connection: Connection, numbers: Collection[int]) -> list[Any]:
    """Return the `id` and the `text` that is embedded of each of these messages.

    A document's or photo's own text comes first, so that offsets hold in it too, and only once OCR has finished.
    """
    return connection.execute(
        """SELECT id, concat_ws(E'\\n', (
               SELECT nullif(left(text, least(%(most)s + 2 * size, %(most_of_file)s)::int), '') FROM media
               WHERE message_id = it.id AND it.media_status IN ('document', 'image') AND NOT is_unfinished
           ), left(concat_ws(E'\\n', transcript, nullif(text, ''), file_name), %(most)s)) AS text
           FROM unnest(%(ids)s::bigint[]) AS number,
               LATERAL (SELECT * FROM full_message WHERE id = number OFFSET 0) it""",
        {"most": MOST_CHARACTERS, "most_of_file": MOST_FILE_CHARACTERS, "ids": as_array(numbers)},
    ).fetchall()


def queue_new_messages(connection: Connection, writing: WriteLock) -> None:
    """Queue the messages stored since the last call. Ingest leaves this to us, so that a history sync is no slower."""
    while scalar(connection, "SELECT (SELECT max(id) FROM message) > queued_up_to FROM embedding_state"):
        with writing():
            connection.execute(
                """WITH new AS (
                       SELECT id, at, terms <> '' AS has_words FROM message
                       WHERE id > (SELECT queued_up_to FROM embedding_state) ORDER BY id LIMIT %s
                   ), queued AS (
                       INSERT INTO embedding_queue SELECT id, at FROM new WHERE has_words ON CONFLICT DO NOTHING
                   )
                   UPDATE embedding_state SET queued_up_to = greatest(queued_up_to, (SELECT max(id) FROM new))""",
                [_QUEUED_AT_ONCE],
            )


def embed_newest(connection: Connection, encoder: Encoder, writing: WriteLock) -> int:
    """Embed a batch of the newest queued messages, and return how many it held."""
    newest = "SELECT message_id, xmin::text::bigint FROM embedding_queue ORDER BY at DESC, message_id DESC LIMIT %s"
    queued_by = dict(connection.execute(newest, [_EMBEDDED_AT_ONCE]).fetchall())
    taken: dict[int, int] = {}
    passages: list[dict[str, Any]] = []
    for row in searchable_texts(connection, queued_by):
        taken[row.id] = queued_by[row.id]
        for start, text in passages_of(row.text).items():
            passages.append({"id": row.id, "start": start, "text": _MENTION.sub("", text)})
        if len(passages) >= _MOST_PASSAGES_AT_ONCE:
            break
    if not taken:
        return 0
    texts = list({passage["text"] for passage in passages})
    bits = dict(zip(texts, map(bytes, to_bits(encoder.encode(texts))), strict=True))
    new = as_json({"id": it["id"], "start": it["start"], "bits": bits[it["text"]]} for it in passages)
    with writing():
        # A message whose words changed meanwhile was queued anew, by another transaction, and stays queued.
        connection.execute(
            """WITH done AS (
                   DELETE FROM embedding_queue USING unnest(%s::bigint[], %s::bigint[]) AS taken (id, queued_by)
                   WHERE message_id = id AND xmin::text::bigint = queued_by
                   RETURNING message_id
               )
               INSERT INTO embedding (message_id, start, bits)
               SELECT id, start, decode(bits, 'hex') FROM json_to_recordset(%s) AS new (id bigint, start int, bits text)
               WHERE id IN (SELECT message_id FROM done)""",
            [as_array(taken), as_array(taken.values()), new],
        )
    return len(taken)
