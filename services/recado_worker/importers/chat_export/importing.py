"""Importing an exported chat."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from datetime import UTC, datetime, time, timedelta
from itertools import groupby, islice
from pathlib import Path
from zoneinfo import ZoneInfo

from pydantic import ValidationError

from recado_core import archive
from recado_core.api.imports import DateOrder, Import, Report
from recado_core.archive.dedup import placeholder_jid
from recado_core.config.preferences import Preferences
from recado_core.db.connection import scalar
from recado_core.errors import Refusal
from recado_core.events import ChatInfo, Contact, Event
from recado_core.i18n import _
from recado_core.identifiers import is_group, looks_like_number
from recado_core.people.names import PARTY_COLUMNS, SELF_CHOSEN, ChatRef
from recado_core.text.formatting import format_number, format_time
from recado_worker.importers.batch import BATCH_FILES, BATCH_MESSAGES, Importer
from recado_worker.importers.bundle import base_name, composed, folder_of
from recado_worker.importers.chat_export.dates import read_date
from recado_worker.importers.chat_export.lines import Entry, ParseWarnings
from recado_worker.importers.chat_export.markers import read_body
from recado_worker.importers.chat_export.overlap import OWNER, Overlap, find_overlap
from recado_worker.importers.chat_export.participants import ParticipantResolver
from recado_worker.importers.chat_export.prescan import entries_of, survey
from recado_worker.importers.chat_export.storing import ChatWriter, Line

MAX_IN_A_MINUTE = 20_000  # a minute is compared with the archive whole


def import_chat(importer: Importer, path: str, order: Import, preferences: Preferences, scratch: Path) -> Report:
    connection, bundle = importer.job.connection, importer.bundle
    found = survey(bundle, path)
    dates, zone = found.dates.decide(order.dates or None), _zone(order.timezone) or preferences.zone
    casting = ParticipantResolver(connection, found, preferences.region)
    jid = casting.chat(order.chat, order.me)
    samples = [entry for entry in (*found.early, *found.late) if read_date(entry.date, dates)]
    overlap = find_overlap(connection, jid, ((_time(it, dates, zone), it.author or "", it.body) for it in samples))
    owner = casting.owner(jid, order.me, overlap)
    if is_group(jid):
        senders = {author: _sender(casting, overlap, author) for author in found.authors if author != owner}
    else:
        contact = casting.contact(jid, owner, overlap)
        senders = {contact: jid} if contact else {}

    def accepts(entry: Entry) -> bool:
        is_pasted = entry.author in found.authors and entry.author not in senders and entry.author != owner
        return not is_pasted and bool(read_date(entry.date, dates))

    oddities = ParseWarnings()
    attached = {base_name(name): name for name in bundle.sizes if folder_of(name) == folder_of(path) and name != path}
    entries = entries_of(bundle, path, oddities, accepts)
    lines = _lines(importer, entries, {owner, *senders}, attached, lambda it: _time(it, dates, zone) + overlap.shift)
    with closing(sqlite3.connect(scratch / "lines")) as sorter:
        total, first, last = _stage(sorter, lines)
        writer = ChatWriter(importer, jid, owner, senders, attached)
        for batch in _batches(map(Line._make, sorter.execute("SELECT * FROM line ORDER BY at / 60, rowid"))):
            writer.store(batch)
            importer.job.report(done=importer.counts["read"], total=total)
    _store_names(importer, jid, found.title, senders)

    _note_oddities(importer.notes, oddities, overlap)
    chat = connection.execute(f"SELECT {PARTY_COLUMNS} FROM chat WHERE jid = %s", [jid]).fetchone()
    sentences = [
        _("Imported {added} new messages, of {read} in the file, into {chat}.").format(
            added=importer.counts["added"], read=total, chat=ChatRef.of(chat).title if chat else jid
        )
    ]
    if total:
        start, end = (format_time(datetime.fromtimestamp(at, UTC), zone) for at in (first, last))
        sentence = _("They run from {first} to {last}, read as times in {zone}. Yours are those by: {owner}.")
        sentences.append(sentence.format(first=start, last=end, zone=zone.key, owner=owner or "-"))
    return Report(sentences=sentences + importer.sentences(), counts=importer.counts, jid=jid)


def _zone(name: str) -> ZoneInfo | None:
    try:
        return Preferences(timezone=name).zone if name else None
    except ValidationError:
        raise Refusal(_("--timezone should be a time zone such as America/Sao_Paulo.")) from None


def _time(entry: Entry, order: DateOrder, zone: ZoneInfo) -> int:
    day = read_date(entry.date, order)
    assert day
    return int((datetime.combine(day, time(), zone) + timedelta(seconds=entry.seconds)).timestamp())


def _sender(casting: ParticipantResolver, overlap: Overlap, author: str) -> str:
    seen = overlap.authors.get(author, OWNER)
    return casting.person(author) or (placeholder_jid(author) if seen == OWNER else seen)


def _lines(
    importer: Importer,
    entries: Iterable[Entry],
    authors: set[str | None],
    attached: Mapping[str, str],
    time_of: Callable[[Entry], int],
) -> Iterator[Line]:
    for entry in entries:
        body = read_body(entry.body, attached)
        if not entry.author or entry.author not in authors or body.meaning == "system":
            importer.counts["system"] += 1
        else:
            yield Line(time_of(entry), entry.author, body.meaning, body.text, composed(body.file_name), body.edited)


def _stage(sorter: sqlite3.Connection, lines: Iterable[Line]) -> tuple[int, int, int]:
    """A file is not always in time order, and may not fit in memory. Returns the count, first time and last."""
    sorter.executescript(f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; CREATE TABLE line {Line._fields}")
    sorter.execute("CREATE INDEX by_minute ON line (at / 60)")  # or sorting would spill into the system's own folder
    sorter.executemany("INSERT INTO line VALUES (?, ?, ?, ?, ?, ?)", lines)
    if sorter.execute("SELECT 1 FROM line GROUP BY at / 60 HAVING count(*) > ?", [MAX_IN_A_MINUTE]).fetchone():
        sentence = _("This file has over {limit} messages in one minute, which no real chat does.")
        raise Refusal(sentence.format(limit=format_number(MAX_IN_A_MINUTE)), 413)
    summary: tuple[int, int, int] = sorter.execute("SELECT count(*), min(at), max(at) FROM line").fetchone()
    return summary


def _batches(lines: Iterable[Line]) -> Iterator[list[Line]]:
    """Of whole minutes."""
    batch: list[Line] = []
    files = 0
    for _minute, grouped in groupby(lines, key=lambda line: line.at // 60):
        minute = list(grouped)
        batch += minute
        files += sum(bool(line.file_name) for line in minute)
        if len(batch) >= BATCH_MESSAGES or files >= BATCH_FILES:
            yield batch
            batch, files = [], 0
    if batch:
        yield batch


def _store_names(importer: Importer, jid: str, title: str, senders: Mapping[str, str]) -> None:
    """An export's names are old, so they only fill gaps."""
    connection = importer.job.connection
    events: list[Event] = [ChatInfo(jid=jid, at=0, subject=title)] if is_group(jid) else []
    for author, sender in senders.items():
        if looks_like_number(author):
            continue
        if author.startswith(SELF_CHOSEN) or is_group(jid):
            events.append(Contact(jid=sender, at=0, push_name=author.removeprefix(SELF_CHOSEN)))
        else:
            events.append(Contact(jid=sender, at=0, saved_name=author))
    is_unnamed = """SELECT CASE WHEN %s THEN saved_name ELSE name END IS NULL
        FROM chat WHERE id = (SELECT chat_id FROM address WHERE jid = %s)"""
    wanted = (
        event
        for event in events
        if isinstance(event, Contact | ChatInfo)
        and scalar(connection, is_unnamed, [isinstance(event, Contact) and bool(event.saved_name), event.jid])
    )
    while batch := list(islice(wanted, BATCH_MESSAGES)):
        with importer.job.writing():
            archive.store(connection, batch)


def _note_oddities(notes: list[str], oddities: ParseWarnings, overlap: Overlap) -> None:
    if overlap.shift:
        sentence = _("Its times were moved by {hours:+g} h, to agree with the same messages in the archive.")
        notes.append(sentence.format(hours=overlap.shift / 3600))
    if oddities.before_first:
        notes.append(_("Lines before the first message, left out: {count}.").format(count=oddities.before_first))
    if oddities.lookalikes:
        sentence = _(
            "Lines that start like a message but do not fit this chat, kept as text of the message before them: "
            "{count}. The first is line {line}."
        )
        notes.append(sentence.format(count=oddities.lookalikes, line=oddities.first_lookalike))
    if oddities.cut_short:
        notes.append(
            _("Messages cut short, being longer than WhatsApp allows: {count}.").format(count=oddities.cut_short)
        )
