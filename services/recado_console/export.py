"""All that is held on a person or a group, as a zip: readable, as JSON, and with its files."""

import mimetypes
import time
from collections.abc import Generator, Iterator
from typing import Any
from zoneinfo import ZoneInfo

from pydantic_core import to_json

from recado_console.backup.create import file_member, snapshot
from recado_core import archive
from recado_core.archive.forgetting import addresses_of
from recado_core.archive.tables import export_queries
from recado_core.config.settings import Settings
from recado_core.db.connection import Connection, connect, scalar
from recado_core.i18n import _
from recado_core.jobs import queue
from recado_core.jobs.kinds import Priority
from recado_core.people.names import ChatRef
from recado_core.render.lines import Line, format_line, load_lines
from recado_core.storage.paths import file_path
from recado_core.storage.zips import Member, stream_zip
from recado_core.text.escaping import escape_text
from recado_core.text.formatting import format_time, local_time

THEIR_MESSAGES = "chat_id = ANY (%(ids)s) OR (sender_id = ANY (%(ids)s) AND sender_id <> chat_id)"
_PAGE = 1000
_UNFETCHED = (
    f"SELECT message_id, media_type FROM media JOIN message ON id = message_id WHERE NOT on_disk AND ({THEIR_MESSAGES})"
)
_IDLE_SECONDS = 10  # with none of their downloads running or ending, as when no worker is up


def their_chats(connection: Connection, chat_ref: ChatRef) -> dict[str, Any]:
    """Their chats and addresses, as the query parameters `ids` and `jids`."""
    addresses = list(addresses_of(connection, chat_ref.jid))
    rows = connection.execute(
        "SELECT jid, chat_id FROM address WHERE jid = ANY (%s) ORDER BY jid", [addresses]
    ).fetchall()
    return {"ids": [row.chat_id for row in rows], "jids": [row.jid for row in rows]}


def stream_export(settings: Settings, chat_ref: ChatRef, zone: ZoneInfo) -> Generator[bytes]:
    with connect(settings.database_url) as connection:
        _fetch_files(connection, their_chats(connection, chat_ref))
    with snapshot(settings) as connection:
        yield from stream_zip(_members(connection, settings, chat_ref, zone))


def count_missing_files(connection: Connection, theirs: dict[str, Any]) -> int:
    return connection.execute(_UNFETCHED, theirs).rowcount


def missing_files_sentence(count: int) -> str:
    return _("Files that could not be fetched from WhatsApp, and are not in the export: {count}.").format(count=count)


def _fetch_files(connection: Connection, theirs: dict[str, Any]) -> None:
    """Have their files downloaded, and wait until each has come or has failed once."""
    unfetched = connection.execute(_UNFETCHED, theirs).fetchall()
    # Audio is transcribed once it is here: behind live notes, and by an outside service only with the owner's consent.
    for_audio = Priority.IDLE if scalar(connection, "SELECT engine = 'api' FROM speech_engine") else Priority.HISTORY
    for row in unfetched:
        with archive.writing(connection):
            priority = for_audio if row.media_type == "audio" else Priority.ON_DEMAND
            connection.execute("SELECT want_media(%s, %s)", [row.message_id, int(priority)])
    subjects, last, deadline = [str(row.message_id) for row in unfetched], 0, 0.0
    while True:
        due, running = queue.count_due(connection, "download", subjects)
        if running or due != last:
            last, deadline = due, time.monotonic() + _IDLE_SECONDS
        if not due or time.monotonic() > deadline:
            return
        time.sleep(0.2)


def _members(connection: Connection, settings: Settings, chat_ref: ChatRef, zone: ZoneInfo) -> Iterator[Member]:
    theirs = their_chats(connection, chat_ref)
    records = {name: connection.execute(query, theirs).fetchall() for name, query in export_queries().items()}
    yield Member(
        "messages.txt", (f"{line}\n".encode() for line in _readable(connection, theirs, records, chat_ref, zone))
    )
    yield Member("data.json", _as_json(connection, theirs, records, zone))
    for page in _pages(connection, theirs):
        for row in page:
            if name := _file_name(row):
                yield from file_member(name, file_path(settings, row.sha256))


def _pages(connection: Connection, theirs: dict[str, Any]) -> Iterator[list[Any]]:
    with connection.cursor("messages") as cursor:
        cursor.execute(
            f"""SELECT id, wa_id, detail, edited_at, deleted_at, expires_at, mime, seconds, size, sha256, on_disk,
                    CASE WHEN status = 'document' THEN media.text END AS document_text
                FROM message LEFT JOIN media ON message_id = id WHERE {THEIR_MESSAGES} ORDER BY at, id""",
            theirs,
        )
        while page := cursor.fetchmany(_PAGE):
            yield page


def _messages(connection: Connection, theirs: dict[str, Any]) -> Iterator[tuple[Line, Any]]:
    for page in _pages(connection, theirs):
        yield from zip(load_lines(connection, [row.id for row in page]), page, strict=True)


def _file_name(row: Any) -> str | None:
    """The file's name in the zip, which is never the sender's choice."""
    if not row.on_disk:
        return None
    mime = row.mime.partition(";")[0].strip()
    return f"media/{row.id}{'.ogg' if mime == 'audio/ogg' else mimetypes.guess_extension(mime) or ''}"


def _readable(
    connection: Connection, theirs: dict[str, Any], records: dict[str, list[Any]], chat_ref: ChatRef, zone: ZoneInfo
) -> Iterator[str]:
    yield f"{chat_ref.title} · {zone.key}"
    yield _("What Recado holds on them. data.json has the same, with more detail, and media/ has the files.")
    if missing := count_missing_files(connection, theirs):
        yield missing_files_sentence(missing)
    yield _("Addresses: {addresses}").format(addresses=", ".join(theirs["jids"]))
    for entry in records["do_not_contact"]:
        sentence = _("On the do-not-contact list since {time}.").format(time=format_time(entry.added_at, zone))
        yield f"{sentence} {escape_text(entry.reason)}".rstrip()
    yield "\n" + _("Messages")
    for line, row in _messages(connection, theirs):
        text, name = format_line(line, zone, with_chat=line.chat.is_group and not chat_ref.is_group), _file_name(row)
        yield f"{text} [{name}]" if name else text
    if records["audit"]:
        yield "\n" + _("Audit log")
    for row in records["audit"]:
        yield f"[{local_time(row.at, zone)}] {row.event} {escape_text(row.text)}".rstrip()


def _as_json(
    connection: Connection, theirs: dict[str, Any], records: dict[str, list[Any]], zone: ZoneInfo
) -> Iterator[bytes]:
    head = {"exported_at": scalar(connection, "SELECT now()"), "timezone": zone.key, "addresses": theirs["jids"]}
    head["files_missing"] = count_missing_files(connection, theirs)
    head |= {name: [row._asdict() for row in rows] for name, rows in records.items()}
    yield to_json(head, indent=2).removesuffix(b"\n}") + b',\n  "messages": ['
    for place, (line, row) in enumerate(_messages(connection, theirs)):
        message = {
            "number": line.number,
            "id": row.wa_id,
            "at": line.at.astimezone(zone),
            "chat": line.chat.jid,
            "chat_name": line.chat.name,
            "from_me": line.from_me,
            "sender": line.sender_jid,
            "sender_name": line.sender,
            "kind": line.kind,
            "text": line.text,
            "transcript": line.transcript,
            "transcript_uncertain": line.transcript_uncertain,
            "file": _file_name(row),
            "file_name": line.file_name,
            "forwarded": line.forwarded,
            "quote": line.quote,
            "reactions": line.reactions,
            "origin": line.origin,
        }
        for name in ("detail", "edited_at", "deleted_at", "expires_at", "mime", "seconds", "size", "document_text"):
            message[name] = getattr(row, name)
        yield (b",\n    " if place else b"\n    ") + to_json(message)
    yield b"\n  ]\n}\n"
