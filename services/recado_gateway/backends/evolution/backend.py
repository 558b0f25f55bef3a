"""The Evolution backend's answers to the webhook and to the control socket."""

import socket
import threading
import time
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import urlsplit

from recado_core.api.gateway import Found, Outcome, PairRequest
from recado_core.api.outgoing import GroupFacts, Outgoing, OutgoingFile
from recado_core.config.settings import Settings
from recado_core.errors import Refusal
from recado_core.events import Account
from recado_core.http.headers import LOOPBACK_HOSTS
from recado_core.http.server import server_for
from recado_core.i18n import N_
from recado_core.identifiers import is_lid, is_phone
from recado_gateway.backends.evolution.baileys import Json, address_in, items_in, number_in, object_in, text_in
from recado_gateway.backends.evolution.client import EvolutionClient, EvolutionError
from recado_gateway.backends.evolution.connection import ConnectionTracker
from recado_gateway.backends.evolution.groups import GroupSync
from recado_gateway.backends.evolution.intake import Intake
from recado_gateway.backends.evolution.ledger import Ledger
from recado_gateway.backends.evolution.messages import MessageKey, time_in
from recado_gateway.backends.evolution.poller import Poller
from recado_gateway.backends.evolution.sends import SendTracker, is_refusal
from recado_gateway.backends.evolution.webhook import webhook_app
from recado_gateway.backends.pairing import PairingCodes
from recado_gateway.convert.envelope import aliases
from recado_gateway.inbox import Inbox
from recado_gateway.local_db import StorageError
from recado_gateway.outgoing import compose, read_file

_TYPING_SECONDS = 8  # the longest that the guard types; the message itself ends it sooner


class EvolutionBackend:
    def __init__(self, settings: Settings, inbox: Inbox) -> None:
        self._settings, self._inbox = settings, inbox
        self._url = settings.webhook_url or f"http://{settings.host or '127.0.0.1'}:{settings.webhook_port}/webhook"
        self._client, self._connection = EvolutionClient(settings), ConnectionTracker(inbox)
        self._ledger = Ledger(settings.folder("gateway"))
        self._intake = Intake(inbox, self._ledger)
        self._groups = GroupSync(inbox, self._client)
        self._sends = SendTracker(self._take_echo)
        self._stopping = threading.Event()
        self._problem = self._listen()

    def start(self) -> None:
        self._stopping = threading.Event()
        if self._problem:
            self._inbox.status.enter("misconfigured", self._problem)
            return
        poller = Poller(self._inbox, self._client, self._connection, self._intake, self._ledger, self._groups)
        arguments = (self._url, self._settings.webhook_secret, self._stopping)
        threading.Thread(target=poller.run, args=arguments, daemon=True).start()

    def stop(self) -> None:
        """There is nothing to drain: Evolution sends again whatever we have not answered."""
        self._stopping.set()

    def look_up(self, jid: str) -> Found:
        try:
            answer = self._client.call("chat/whatsappNumbers", {"numbers": [jid]}) if is_phone(jid) else None
        except EvolutionError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise _no_answer() from None
            answer = None  # without the route, the send itself refuses a number that is not on WhatsApp
        found = next(map(object_in, items_in(answer)), {})
        if found.get("exists") is False:
            return Found(on_whatsapp=False)
        jids = [address_in(found.get("jid")), address_in(found.get("lid")), jid]
        self._inbox.add_events(aliases(*jids))
        return Found(on_whatsapp=True, phone=next(filter(is_phone, jids), None), lid=next(filter(is_lid, jids), None))

    def describe_group(self, jid: str) -> GroupFacts:
        try:
            group = object_in(self._client.call("group/findGroupInfos", groupJid=jid))
        except EvolutionError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise _no_answer() from None
            group = {}
        account = self._inbox.status.current.account
        members = list(map(object_in, items_in(group.get("participants") or [])))
        own = {account.phone, account.lid} - {None} if account else set()
        is_admin = any(
            m.get("admin") and own & {address_in(m.get("id")), address_in(m.get("phoneNumber"))} for m in members
        )
        size = len(members) or number_in(group.get("size"))
        return GroupFacts(size=size, may_write=size > 0 and (is_admin or not group.get("announce")))

    def upload(self, file: OutgoingFile) -> str:
        """Only check the file: Evolution uploads it as a part of the send."""
        read_file(self._settings, file)
        return ""

    def show_typing(self, jid: str) -> None:
        def type_for_a_while() -> None:  # the call lasts as long as the typing
            body = {"number": jid, "presence": "composing", "delay": _TYPING_SECONDS * 1000}
            with suppress(EvolutionError):
                self._client.call("chat/sendPresence", body, seconds=2 * _TYPING_SECONDS)

        threading.Thread(target=type_for_a_while, daemon=True).start()

    def send(self, outgoing: Outgoing) -> Outcome:
        with self._sends.sending():
            return self._send(outgoing)

    def _take_echo(self, event: str, data: object) -> None:
        with suppress(StorageError):  # the search brings it again
            self._intake.take(event, data)

    def _send(self, outgoing: Outgoing) -> Outcome:
        answer = self._client.send(outgoing)
        if isinstance(answer, Outcome):
            return answer
        key = MessageKey(text_in(object_in(answer.get("key")).get("id")), outgoing.jid, from_me=True)
        if not key.id:
            return Outcome(result="unknown", reason="Evolution API did not confirm the send")
        if is_refusal(answer) or self._sends.was_refused(key.id):
            with suppress(StorageError):
                self._ledger.note_refused(key.id)
            return Outcome(result="failed", reason="WhatsApp refused the message")
        if isinstance(outgoing.attachment, OutgoingFile):  # only its answer has the keys by which to fetch our copy
            self._take_echo("send.message", answer)
        # Evolution cannot set a disappearing timer, so our copy has none either.
        account = self._inbox.status.current.account or Account(phone=outgoing.jid)
        message = compose(outgoing.model_copy(update={"timer": 0}), account)
        with suppress(StorageError):  # it went out, and the webhook brings it again
            self._intake.take_sent(key, message, time_in(answer.get("messageTimestamp")) or int(time.time()))
        return Outcome(result="sent", message_id=key.id)

    def codes(self) -> PairingCodes:
        return self._connection.codes()

    def pair(self, request: PairRequest) -> None:
        current = self._inbox.status.current
        if current.backend_state == "misconfigured":
            raise Refusal(current.detail, HTTPStatus.CONFLICT)
        if current.pending_account and current.backend_state == "connected":
            sentence = N_("Evolution API is linked to another number. Accept it, or log it out there and pair again.")
            raise Refusal(sentence, HTTPStatus.CONFLICT)
        self._connection.accepts_other_account = request.accept_other_account
        query = {"number": request.phone} if request.phone else {}
        try:
            answer = object_in(self._client.call("instance/connect", None, 20, **query))
        except EvolutionError:
            raise _no_answer() from None
        if answer.get("error"):
            raise _no_answer()
        self._connection.show(answer)

    def _listen(self) -> str:
        """Returns what is wrong with the settings, if anything."""
        settings = self._settings
        if not (settings.evolution_url and settings.evolution_key and settings.webhook_secret):
            return N_("Set RECADO_EVOLUTION_URL and RECADO_EVOLUTION_KEY.")
        is_local = urlsplit(self._url).hostname in LOOPBACK_HOSTS
        address = (settings.listen_address if is_local else "0.0.0.0", settings.webhook_port)
        try:
            listener = socket.create_server(address)
        except OSError:
            return N_("Another program uses RECADO_WEBHOOK_PORT.")
        server = server_for(webhook_app(settings.webhook_secret, self._take), address)
        threading.Thread(target=server.run, args=([listener],), daemon=True).start()
        return ""

    def _take(self, envelope: Json) -> bool:
        if self._stopping.is_set() or self._inbox.status.current.disk_full:
            return False
        if envelope.get("instance") not in (None, self._settings.evolution_instance):
            return True
        self._connection.on_webhook()
        event, data = text_in(envelope.get("event")).lower().replace("_", "."), envelope.get("data")
        self._connection.set_account(
            object_in(data).get("wuid") or envelope.get("sender"), object_in(data).get("profileName")
        )
        if event == "connection.update":
            self._connection.on_webhook_state(object_in(data).get("state"), object_in(data).get("statusReason"))
        elif event == "qrcode.updated":
            self._connection.show(object_in(object_in(data).get("qrcode")))
        elif event.startswith("group"):
            self._groups.take(event, data)
        elif not self._sends.holds(event, data):
            self._intake.take(event, data, envelope.get("progress"))
        return True


def _no_answer() -> Refusal:
    return Refusal(N_("Evolution API could not do that. Try again in a moment."), HTTPStatus.SERVICE_UNAVAILABLE)
