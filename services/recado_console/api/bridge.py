"""Routes for the bridge's status and for pairing."""

from fastapi import APIRouter

from recado_console.http.dependencies import Config, Database, Guard, Prefs
from recado_core.api.console import PairingState, StartPairing, StatusReport
from recado_core.api.gateway import Pairing, PairRequest
from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.identifiers import format_phone, parse_phone, user_of
from recado_core.status.assistant import assistant_sentence
from recado_core.status.bridge import explain, load_health
from recado_core.status.indexing import indexing_status
from recado_core.status.speech import speech_status
from recado_core.text.words import digits_of

_LONGEST_NATIONAL = 11  # digits

router = APIRouter()


@router.get("/status")
def read_status(connection: Database, preferences: Prefs, settings: Config) -> StatusReport:
    health, speech = load_health(connection), speech_status(connection)
    indexing = indexing_status(connection, settings)
    (stored,) = connection.execute(
        """SELECT coalesce(sum(message_count), 0) AS messages, count(*) AS chats, min(first_at) AS first_message_at,
               (SELECT count(*) FROM dead_letter) AS events_set_aside
           FROM chat WHERE message_count > 0"""
    )
    return StatusReport(
        state=health.state,
        sentence=" ".join([health.sentence(preferences.zone, for_owner=True), *health.history_warnings()]),
        since=health.since,
        backend=settings.backend,
        account=format_phone(health.account_phone) if health.account_phone else "",
        account_name=health.account_name,
        catching_up=health.catching_up,
        history_percent=health.history_percent,
        events_waiting=health.live_waiting + health.history_waiting,
        voice_notes_waiting=speech.waiting,
        indexing_waiting=indexing.waiting,
        indexing_sentence=indexing.sentence,
        transcription=speech.state,
        transcription_sentence=speech.sentence,
        assistant=assistant_sentence(connection, settings),
        console_url=settings.public_console_url,
        **stored._asdict(),
    )


@router.get("/pairing")
def read_pairing(guard: Guard) -> PairingState:
    return _with_question(guard.pairing())


@router.post("/pairing")
def start_pairing(request: StartPairing, guard: Guard, preferences: Prefs) -> PairingState:
    jid = parse_phone(request.phone, preferences.region)
    # With no country to go by, Porto Alegre's 51 98765-4321 would be read as a number in Peru.
    may_be_national = not request.phone.lstrip().startswith("00") and len(digits_of(request.phone)) <= _LONGEST_NATIONAL
    if request.phone and (not jid or (may_be_national and not preferences.region and "+" not in request.phone)):
        raise Refusal(_("That is not a whole phone number. Type it with its country code, such as +55 41 99000-0000."))
    order = PairRequest(phone=user_of(jid) if jid else "", accept_other_account=request.accept_other_account)
    pairing = _with_question(guard.pair(order))
    if jid:
        pairing.about_code = _("The code is for {number}.").format(number=format_phone(jid))
    return pairing


def _with_question(pairing: Pairing) -> PairingState:
    question = ""
    if pairing.state == "other_account":
        new, old = (format_phone(jid) if jid else "?" for jid in (pairing.account, pairing.previous_account))
        question = _(
            "This archive belongs to {old}, but {new} was paired. If you accept it, the messages of both numbers are "
            "mixed in one archive, and that cannot be undone."
        ).format(old=old, new=new)
    detail = explain(pairing.state, pairing.detail) if pairing.detail else ""
    return PairingState(**vars(pairing) | {"detail": detail}, question=question)
