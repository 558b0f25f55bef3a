"""Importing an exported chat."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from datetime import UTC, datetime
from itertools import groupby, islice
from pathlib import Path

from recado_core import archive
from recado_core.api.imports import ImportArguments, JobReport
from recado_core.archive import import_log
from recado_core.archive.dedup import placeholder_jid
from recado_core.archive.people import find_or_add
from recado_core.config.preferences import Preferences
from recado_core.db.connection import scalar
from recado_core.errors import Refusal
from recado_core.events import ChatInfo, Contact, Event
from recado_core.i18n import _
from recado_core.identifiers import is_group, looks_like_number
from recado_core.people.names import CHAT_COLUMNS, SELF_CHOSEN, ChatRef
from recado_core.text.formatting import format_number, format_time
from recado_worker.importers.batch import BATCH_FILES, BATCH_MESSAGES, ImportContext
from recado_worker.importers.bundle import base_name, folder_of, nfc
from recado_worker.importers.chat_export.dates import read_date
from recado_worker.importers.chat_export.lines import ExportEntry, ParseWarnings
from recado_worker.importers.chat_export.overlap import OWNER, ExportClock, align_clock, match_authors
from recado_worker.importers.chat_export.participants import ParticipantResolver
from recado_worker.importers.chat_export.prescan import body_of, entries_of, prescan
from recado_worker.importers.chat_export.storing import ChatWriter, StagedMessage
from recado_worker.importers.chat_export.zones import phone_zone

MAX_IN_A_MINUTE = 20_000  # a minute is compared with the archive whole


def import_chat(
    context: ImportContext, path: str, arguments: ImportArguments, preferences: Preferences, scratch: Path
) -> JobReport:
    connection, bundle = context.job.connection, context.bundle
    found = prescan(bundle, path)
    dates = found.dates.decide(arguments.dates or None)
    participants = ParticipantResolver(connection, found, preferences.region)
    jid = participants.chat(arguments.chat, arguments.me)
    given = ExportClock(dates, phone_zone(connection, arguments.timezone, preferences))
    samples = [entry for entry in (*found.early, *found.late) if read_date(entry.date, dates)]
    clock = align_clock(connection, jid, samples, given, preferences.zone)
    matched = match_authors(connection, jid, samples, clock)
    owner = participants.owner(jid, arguments.me, matched)
    if is_group(jid):
        senders = {author: _sender(participants, matched, author) for author in found.authors if author != owner}
    else:
        contact = participants.contact(jid, owner, matched)
        senders = {contact: jid} if contact else {}
    if not arguments.yes:
        participants.check(jid, owner, senders, matched)

    def accepts(entry: ExportEntry) -> bool:
        is_pasted = entry.author in found.authors and entry.author not in senders and entry.author != owner
        return not is_pasted and bool(read_date(entry.date, dates))

    warnings = ParseWarnings()
    attached = {base_name(name): name for name in bundle.sizes if folder_of(name) == folder_of(path) and name != path}
    entries = entries_of(bundle, path, warnings, accepts)
    lines = _lines(context, entries, {owner, *senders}, attached, clock.time_of)
    with closing(sqlite3.connect(scratch / "lines")) as sorter:
        total, first, last = _stage(sorter, lines)
        _start(context, jid, clock)
        writer = ChatWriter(context, jid, owner, senders, attached)
        for batch in _batches(map(StagedMessage._make, sorter.execute("SELECT * FROM line ORDER BY at / 60, rowid"))):
            writer.store(batch)
            context.job.report(done=context.counts["read"], total=total)
    _store_names(context, jid, found.title, senders)

    if (first_sample := next(iter(samples), None)) and (
        moved := clock.time_of(first_sample) - given.time_of(first_sample)
    ):
        sentence = _("Its times were moved by {hours:+g} h, to agree with the same messages in the archive.")
        context.notes.append(sentence.format(hours=moved / 3600))
    _report_warnings(context.notes, warnings)
    chat = connection.execute(f"SELECT {CHAT_COLUMNS} FROM chat WHERE jid = %s", [jid]).fetchone()
    sentences = [
        _("Imported {added} new messages, of {read} in the file, into {chat}.").format(
            added=format_number(context.counts["added"]),
            read=format_number(total),
            chat=ChatRef.of(chat).title if chat else jid,
        )
    ]
    if total:
        start, end = (format_time(datetime.fromtimestamp(at, UTC), given.zone) for at in (first, last))
        sentence = _("They run from {first} to {last}, read as times in {zone}. Yours are those by: {owner}.")
        sentences.append(sentence.format(first=start, last=end, zone=given.zone.key, owner=owner or "-"))
    return JobReport(sentences=sentences + context.sentences(), counts=context.counts, jid=jid)


def _start(context: ImportContext, jid: str, clock: ExportClock) -> None:
    connection = context.job.connection
    context.start("export")
    assert context.import_id
    with context.writing():
        chat_id = find_or_add(connection, [jid]).ids[jid]
        import_log.describe_export(connection, context.import_id, chat_id, clock.zone.key, clock.shift)


def _sender(participants: ParticipantResolver, matched: Mapping[str, str], author: str) -> str:
    seen = matched.get(author, OWNER)
    return participants.person(author) or (placeholder_jid(author) if seen == OWNER else seen)


def _lines(
    context: ImportContext,
    entries: Iterable[ExportEntry],
    authors: set[str | None],
    attached: Mapping[str, str],
    time_of: Callable[[ExportEntry], int],
) -> Iterator[StagedMessage]:
    for number, entry in enumerate(entries):
        body = body_of(entry, attached, is_first=number == 0)
        if not entry.author or entry.author not in authors or body.meaning == "system":
            context.counts["system"] += 1
        else:
            yield StagedMessage(time_of(entry), entry.author, body.meaning, body.text, nfc(body.file_name), body.edited)


def _stage(sorter: sqlite3.Connection, lines: Iterable[StagedMessage]) -> tuple[int, int, int]:
    """Sort the lines on disk, since they may not fit in memory. Returns their count, first time and last."""
    sorter.executescript(
        f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; CREATE TABLE line {StagedMessage._fields}"
    )
    sorter.execute("CREATE INDEX by_minute ON line (at / 60)")  # or sorting would spill into the system's own folder
    sorter.executemany("INSERT INTO line VALUES (?, ?, ?, ?, ?, ?)", lines)
    if sorter.execute("SELECT 1 FROM line GROUP BY at / 60 HAVING count(*) > ?", [MAX_IN_A_MINUTE]).fetchone():
        sentence = _("This file has over {limit} messages in one minute, which no real chat does.")
        raise Refusal(sentence.format(limit=format_number(MAX_IN_A_MINUTE)), 413)
    summary: tuple[int, int, int] = sorter.execute("SELECT count(*), min(at), max(at) FROM line").fetchone()
    return summary


def _batches(lines: Iterable[StagedMessage]) -> Iterator[list[StagedMessage]]:
    """Group the lines into batches of whole minutes."""
    batch: list[StagedMessage] = []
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


def _store_names(context: ImportContext, jid: str, title: str, senders: Mapping[str, str]) -> None:
    """Store the names of those who have none yet. An export's names are old, so they replace nothing."""
    connection = context.job.connection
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
        with context.writing():
            archive.store(connection, batch)


def _report_warnings(notes: list[str], warnings: ParseWarnings) -> None:
    if warnings.before_first:
        notes.append(_("Lines before the first message, left out: {count}.").format(count=warnings.before_first))
    if warnings.false_headers:
        sentence = _(
            "Lines that start like a message but do not fit this chat, kept as text of the message before them: "
            "{count}. The first is line {line}."
        )
        notes.append(sentence.format(count=warnings.false_headers, line=warnings.first_false_header))
    if warnings.truncated:
        notes.append(
            _("Messages cut short, being longer than WhatsApp allows: {count}.").format(count=warnings.truncated)
        )
