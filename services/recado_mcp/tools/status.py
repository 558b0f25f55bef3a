"""bridge_status: the health of the connection, the archive and transcription."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from recado_core.api.heartbeat import State
from recado_core.i18n import _
from recado_core.identifiers import format_phone
from recado_core.status.assistant import assistant_sentence
from recado_core.status.speech import SpeechStatus
from recado_core.text.formatting import local_time
from recado_mcp.definition import Arguments, Call, tool
from recado_mcp.notes import lag_notes, outage_notes
from recado_mcp.pages import Read, assemble

_RECENT = timedelta(days=7)
_STORED = """
    SELECT stored.*, speech.*, (SELECT count FROM dead_letter_count) AS dead_letters,
        (SELECT count(*) FROM message WHERE kind IN ('unknown', 'undecryptable') AND kind <> 'text') AS unreadable
    FROM (
        SELECT coalesce(sum(message_count), 0) AS messages, count(*) AS chats, min(first_at) AS first_at,
            max(last_at) AS last_at
        FROM chat WHERE message_count > 0
    ) stored, speech_status speech
"""


@dataclass(kw_only=True)
class Status(Read):
    state: State
    since: datetime
    account: str | None
    timezone: str
    messages: int
    chats: int
    first_at: datetime | None
    last_at: datetime | None
    unreadable_messages: int
    events_set_aside: int
    engine: SpeechStatus
    voice_notes_waiting: int
    assistant: str  # empty when it is off


@tool("Bridge status")
def bridge_status(call: Call, arguments: Arguments) -> Status:
    """Whether the WhatsApp (zap, wpp) bridge is connected, and what to do if not; the account's number, what is
    stored, recent outages, the transcription engine and how many voice notes wait. Check it when chats seem too quiet.
    """
    health, now = call.request_state.health, datetime.now(UTC)
    with call.database() as connection:
        row: Any = connection.execute(_STORED).fetchone()
        assistant = assistant_sentence(connection, call.settings)
        notes = lag_notes(health) + outage_notes(call, connection, now - _RECENT, None, shortest=timedelta())
    engine = SpeechStatus(row.state, row.engine, row.model, row.percent, row.reason, row.waiting)
    account = format_phone(health.account_phone) if health.account_phone else None

    body = [
        _("Account: {number}.").format(number=account) if account else "",
        _("Now: {time} ({zone}).").format(time=local_time(now, call.zone), zone=call.zone.key),
        _("Messages stored: {messages}. Chats: {chats}.").format(messages=row.messages, chats=row.chats),
    ]
    if row.last_at:
        first, last = (local_time(moment, call.zone) for moment in (row.first_at, row.last_at))
        body.append(_("They run from {first} to {last}.").format(first=first, last=last))
    if row.unreadable or row.dead_letters:
        sentence = _("Messages that could not be read: {messages}. Events set aside: {events}.")
        body.append(sentence.format(messages=row.unreadable, events=row.dead_letters))
    body += [engine.sentence, _("Voice notes waiting: {count}.").format(count=engine.waiting), assistant]
    return Status(
        text=assemble(health.sentence(call.zone), notes, *body),
        notes=notes,
        state=health.state,
        since=health.since,
        account=account,
        timezone=call.zone.key,
        messages=row.messages,
        chats=row.chats,
        first_at=row.first_at,
        last_at=row.last_at,
        unreadable_messages=row.unreadable,
        events_set_aside=row.dead_letters,
        engine=engine,
        voice_notes_waiting=engine.waiting,
        assistant=assistant,
    )
