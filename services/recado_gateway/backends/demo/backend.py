"""The demo backend. It reaches no network: whoever is written to is a pretend contact, who answers."""

import itertools
import secrets
import threading
import time
from http import HTTPStatus

from recado_core.api.gateway import Found, Outcome, PairRequest
from recado_core.api.outgoing import GroupFacts, Outgoing, OutgoingFile
from recado_core.config.settings import Settings
from recado_core.errors import Refusal
from recado_core.i18n import N_
from recado_core.identifiers import is_phone
from recado_gateway.backends.demo import script, story
from recado_gateway.backends.pairing import PairingCodes
from recado_gateway.inbox import Inbox
from recado_gateway.outgoing import compose, read_file, upload_reference
from recado_gateway.protos import e2e
from recado_gateway.spool.synthetic_events import message_event

_ANSWER_SECONDS = 3
_LARGEST_HOSTED = 64_000  # bytes; the demo carries a file inside its path
# Follow-ups look back 30 days. So the story is told again, once that can be done without overlapping the last telling.
_RETELL_SECONDS = (max(line.days_ago for lines in story.HISTORY.values() for line in lines) + 1) * 86_400


class DemoBackend:
    def __init__(self, settings: Settings, inbox: Inbox) -> None:
        self._settings, self._inbox = settings, inbox
        self._told = settings.folder("gateway") / "story-told"
        self._people = {jid: person for person in story.PEOPLE for jid in (person.jid, person.lid)}
        self._answers = {language: itertools.cycle(texts) for language, texts in story.ANSWERS.items()}

    def start(self) -> None:
        if not self._told.exists() or time.time() - self._told.stat().st_mtime > _RETELL_SECONDS:
            self._told.touch()
        started_at = int(self._told.stat().st_mtime)
        self._inbox.set_account(story.ACCOUNT)
        self._inbox.add("HistorySync", script.history_event(started_at).SerializeToString())
        author, newest = story.NEWEST.author.jid, script.message_of(story.NEWEST)
        self._inbox.add("Message", message_event(author, author, False, f"DEMO-{started_at}", started_at, newest))
        self._inbox.status.enter("connected")

    def stop(self) -> None:
        """There is no connection to end."""

    def look_up(self, jid: str) -> Found:
        if person := self._people.get(jid):
            return Found(on_whatsapp=True, phone=person.jid, lid=person.lid)
        return Found(on_whatsapp=True, phone=jid) if is_phone(jid) else Found(on_whatsapp=True, lid=jid)

    def describe_group(self, jid: str) -> GroupFacts:
        members = {line.author.jid for line in story.HISTORY[story.GROUP]}
        return GroupFacts(size=len(members), may_write=jid == story.GROUP)

    def upload(self, file: OutgoingFile) -> str:
        content = read_file(self._settings, file)
        if len(content) > _LARGEST_HOSTED:
            return upload_reference(fileLength=len(content))
        return upload_reference(**script.hosted(content, file.media_type.title()))

    def show_typing(self, jid: str) -> None:
        """Nobody is looking."""

    def send(self, outgoing: Outgoing) -> Outcome:
        sent_id, answer_id, now = f"DEMO-{secrets.token_hex(8)}", f"DEMO-{secrets.token_hex(8)}", time.time()
        sent = message_event(outgoing.jid, story.ME.jid, True, sent_id, now, compose(outgoing, story.ACCOUNT))
        self._inbox.add("Message", sent)
        if outgoing.is_reaction:
            return Outcome(result="sent", message_id=sent_id)
        author = story.LUIZA.jid if outgoing.is_to_group else outgoing.jid
        person = self._people.get(author)
        answer = e2e.Message(conversation=next(self._answers["en" if person and person.speaks_english else "pt"]))
        event = message_event(outgoing.jid, author, False, answer_id, now + _ANSWER_SECONDS, answer)
        threading.Timer(_ANSWER_SECONDS, self._inbox.add, ("Message", event)).start()
        return Outcome(result="sent", message_id=sent_id)

    def codes(self) -> PairingCodes:
        return PairingCodes()

    def pair(self, request: PairRequest) -> None:
        sentence = N_("The demo needs no phone. To pair yours, start Recado without the demo.")
        raise Refusal(sentence, HTTPStatus.CONFLICT)
