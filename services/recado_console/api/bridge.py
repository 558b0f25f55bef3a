"""The state of the link to WhatsApp, and pairing."""

from datetime import datetime

from fastapi import APIRouter
from pydantic import BaseModel

from recado_console.http.dependencies import Config, Database, Guard, Prefs
from recado_core.api.gateway import Pairing, PairRequest
from recado_core.api.heartbeat import State
from recado_core.errors import Refusal
from recado_core.events import Label
from recado_core.i18n import _
from recado_core.identifiers import format_phone, parse_phone, user_of
from recado_core.status.assistant import assistant_sentence
from recado_core.status.bridge import load_health
from recado_core.status.speech import speech_status

router = APIRouter()


class Status(BaseModel):
    state: State
    sentence: str
    since: datetime
    backend: str
    account: str  # its number; empty until the first pairing
    account_name: str
    messages: int
    chats: int
    first_message_at: datetime | None
    catching_up: bool
    history_percent: int | None
    events_waiting: int  # heard, and not yet in the archive
    events_set_aside: int
    voice_notes_waiting: int
    transcription: str
    transcription_sentence: str
    assistant: str  # in a sentence; empty while it is off
    console_url: str


class PairingWish(BaseModel):
    phone: Label = ""  # as typed
    accept_other_account: bool = False


class PairingState(Pairing):
    question: str = ""  # in the state `other_account`
    about_code: str = ""  # how the typed number was read: without its country code, it may be another country's


@router.get("/status")
def read_status(connection: Database, preferences: Prefs, settings: Config) -> Status:
    health, speech = load_health(connection), speech_status(connection)
    (stored,) = connection.execute(
        """SELECT coalesce(sum(message_count), 0) AS messages, count(*) AS chats, min(first_at) AS first_message_at,
               (SELECT count(*) FROM set_aside) AS events_set_aside
           FROM chat WHERE message_count > 0"""
    )
    return Status(
        state=health.state,
        sentence=health.sentence(preferences.zone, for_owner=True),
        since=health.since,
        backend=settings.backend,
        account=format_phone(health.account_phone) if health.account_phone else "",
        account_name=health.account_name,
        catching_up=health.catching_up,
        history_percent=health.history_percent,
        events_waiting=health.live_waiting + health.history_waiting,
        voice_notes_waiting=speech.waiting,
        transcription=speech.state,
        transcription_sentence=speech.sentence,
        assistant=assistant_sentence(connection, settings),
        console_url=settings.public_console_url,
        **stored._asdict(),
    )


@router.get("/pairing")
def read_pairing(guard: Guard) -> PairingState:
    return _explained(guard.pairing())


@router.post("/pairing")
def start_pairing(wish: PairingWish, guard: Guard, preferences: Prefs) -> PairingState:
    jid = parse_phone(wish.phone, preferences.region)
    if wish.phone and not jid:
        raise Refusal(_("That is not a whole phone number. Type it with its country code, such as +55 41 99000-0000."))
    request = PairRequest(phone=user_of(jid) if jid else "", accept_other_account=wish.accept_other_account)
    pairing = _explained(guard.pair(request))
    if jid:
        pairing.about_code = _("The code is for {number}.").format(number=format_phone(jid))
    return pairing


def _explained(pairing: Pairing) -> PairingState:
    question = ""
    if pairing.state == "other_account":
        new, old = (format_phone(jid) if jid else "?" for jid in (pairing.account, pairing.previous_account))
        question = _(
            "This archive belongs to {old}, but {new} was paired. If you accept it, the messages of both numbers are "
            "mixed in one archive, and that cannot be undone."
        ).format(old=old, new=new)
    return PairingState(**vars(pairing), question=question)
