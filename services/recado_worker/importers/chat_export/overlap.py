"""What the messages that a file shares with the archive tell: how to read its clock, and who each author is."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from recado_core.api.imports import DateOrder
from recado_core.archive.dedup import DISTINCTIVE_LENGTH, find_shift
from recado_core.db.connection import Connection, as_json, scalar
from recado_worker.importers.chat_export.dates import read_date
from recado_worker.importers.chat_export.lines import ExportEntry

OWNER = "owner"
_EDGE = 5  # messages at either end, which two exports of one chat have in common


@dataclass(frozen=True)
class ExportClock:
    """How the dates and times in an export become moments."""

    dates: DateOrder
    zone: ZoneInfo
    shift: int = 0  # seconds

    def time_of(self, entry: ExportEntry) -> int:
        day = read_date(entry.date, self.dates)
        assert day
        moment = datetime.combine(day, time(), self.zone) + timedelta(seconds=entry.seconds)
        return int(moment.timestamp()) + self.shift


def align_clock(
    connection: Connection, jid: str, samples: Sequence[ExportEntry], given: ExportClock, own_zone: ZoneInfo
) -> ExportClock:
    """Return the clock that puts the samples where the archive has them already, so that no line is stored twice."""
    chat_id = scalar(connection, "SELECT chat_id FROM address WHERE jid = %s", [jid])
    if not (chat_id and samples):
        return given
    earlier = connection.execute("SELECT timezone, shift FROM import_run WHERE chat_id = %s ORDER BY id", [chat_id])
    # Whole zones come before a fixed shift, since they may differ in summer time. UTC was once the default.
    others = [*((ZoneInfo(name), shift) for name, shift in earlier), (own_zone, 0), (ZoneInfo("UTC"), 0)]
    best, most = given, len(_matches(connection, jid, samples, given))
    for clock in dict.fromkeys(ExportClock(given.dates, *other) for other in others):
        found = _matches(connection, jid, samples, clock).keys()
        lines = [sample.line for sample in samples]
        if len(found) > most and (found >= set(lines[:_EDGE]) or found >= set(lines[-_EDGE:])):
            best, most = clock, len(found)
    shift = find_shift(connection, chat_id, [(best.time_of(it), it.body) for it in samples])
    return ExportClock(best.dates, best.zone, best.shift + shift)


def match_authors(
    connection: Connection, jid: str, samples: Sequence[ExportEntry], clock: ExportClock
) -> dict[str, str]:
    """By author: the JID, or OWNER, under which the archive has their messages."""
    distinctive = [sample for sample in samples if len(sample.body) >= DISTINCTIVE_LENGTH]
    senders = _matches(connection, jid, distinctive, clock)
    by_author: dict[str, set[str]] = defaultdict(set)
    for sample in distinctive:
        by_author[sample.author or ""].update(filter(None, senders.get(sample.line, ())))
    return {author: found.pop() for author, found in by_author.items() if len(found) == 1}


def _matches(
    connection: Connection, jid: str, samples: Sequence[ExportEntry], clock: ExportClock
) -> dict[int, list[str | None]]:
    """By line: the senders of the stored messages with that text in that minute."""
    rows = connection.execute(
        """SELECT line, array_agg(CASE WHEN from_me THEN %s ELSE (SELECT jid FROM chat WHERE id = sender_id) END)
           FROM json_to_recordset(%s) AS sample (line int, minute bigint, words text), LATERAL (
               SELECT from_me, sender_id FROM message
               WHERE chat_id = (SELECT chat_id FROM address WHERE jid = %s) AND text = words
                   AND at >= to_timestamp(minute * 60) AND at < to_timestamp(minute * 60 + 60)
               LIMIT 20
           ) found GROUP BY line""",
        [OWNER, as_json({"line": it.line, "minute": clock.time_of(it) // 60, "words": it.body} for it in samples), jid],
    )
    return dict(rows.fetchall())
