"""What the messages that a file shares with the archive tell: who each author is, and the phone's time zone."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from recado_core.db.connection import Connection, as_json

OWNER = "owner"
_ZONE_STEP = 900
_MIN_MATCHES = 3  # different texts that agree


@dataclass(frozen=True)
class Overlap:
    shift: int = 0  # seconds to add to the file's times
    authors: dict[str, str] = field(default_factory=dict)  # a JID, or OWNER


def find_overlap(connection: Connection, jid: str, samples: Iterable[tuple[int, str, str]]) -> Overlap:
    """Find the samples, each (time, author, text), among the chat's stored messages."""
    matches = connection.execute(
        """SELECT author, words, gap,
               CASE WHEN from_me THEN %(owner)s ELSE (SELECT jid FROM chat WHERE id = sender_id) END AS who
           FROM json_to_recordset(%(samples)s) AS sample (moment bigint, author text, words text), LATERAL (
               SELECT from_me, sender_id, extract(epoch FROM at)::bigint / 60 * 60 - moment / 60 * 60 AS gap
               FROM message WHERE chat_id = (SELECT chat_id FROM address WHERE jid = %(jid)s) AND text = words
                   AND at BETWEEN to_timestamp(moment - 14 * 3600) AND to_timestamp(moment + 14 * 3600 + 60)
               LIMIT 20
           ) found WHERE gap %% %(step)s = 0""",
        {
            "samples": as_json({"moment": at, "author": author, "words": text} for at, author, text in samples),
            "jid": jid,
            "owner": OWNER,
            "step": _ZONE_STEP,
        },
    ).fetchall()
    texts_by_gap = Counter(gap for gap, _ in {(match.gap, match.words) for match in matches})
    shift = max(texts_by_gap, key=texts_by_gap.__getitem__, default=0)
    if texts_by_gap[shift] < _MIN_MATCHES or texts_by_gap[0]:
        shift = 0
    candidates = defaultdict(set)
    for match in matches:
        if match.gap == shift and match.who:
            candidates[match.author].add(match.who)
    return Overlap(shift, {author: found.pop() for author, found in candidates.items() if len(found) == 1})
