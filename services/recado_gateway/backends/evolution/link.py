"""Evolution's connection to WhatsApp, as one of our states, with its account and its pairing codes."""

import time
from http import HTTPStatus

from recado_core.api.heartbeat import State
from recado_core.events import Account
from recado_core.i18n import N_
from recado_core.identifiers import is_phone
from recado_gateway.backends.base import Codes, Inbox, print_qr
from recado_gateway.backends.evolution.baileys import Json, address_in, number_in, text_in
from recado_gateway.backends.evolution.client import EvolutionError

_BY_REASON: dict[int, State] = {
    401: "logged_out",
    402: "restricted",
    403: "restricted",
    406: "restricted",
    440: "replaced",
}
_WAITING_FOR_THE_OWNER = {"unpaired", *_BY_REASON.values()}
_BLIP_SECONDS = 30
_CODE_SECONDS = 90  # each is replaced within a minute, while a round lasts


class Link:
    def __init__(self, inbox: Inbox) -> None:
        self._inbox, self._status = inbox, inbox.status
        self._codes, self._shown_at = Codes(), 0.0
        record = self._status.record  # Evolution does not always say whose account it holds
        self._was_linked = record.account is not None or record.link in _BY_REASON.values()
        self.accepts_other_account = False

    def codes(self) -> Codes:
        return self._codes if time.monotonic() - self._shown_at < _CODE_SECONDS else Codes()

    def show(self, qrcode: Json) -> None:
        """One without a code ends the round."""
        if self._status.record.link == "connected":
            return  # events come in any order
        codes = Codes(text_in(qrcode.get("code"))[:1000], text_in(qrcode.get("pairingCode"))[:20])
        if codes.qr and codes.qr != self._codes.qr:
            print_qr(codes.qr)
        self._codes, self._shown_at = codes, time.monotonic()
        if codes.qr and self._status.record.link not in _WAITING_FOR_THE_OWNER:
            self._status.enter("unpaired")

    def meet(self, address: object, name: object = None) -> None:
        record, phone = self._status.record, address_in(address)
        known = record.stranger or record.account
        if is_phone(phone) and (known is None or known.phone != phone or text_in(name) not in ("", known.name)):
            self._inbox.meet(Account(phone=phone, name=text_in(name)))
            if self.accepts_other_account:
                self._inbox.accept_stranger()
            self.accepts_other_account = False

    def hear(self, state: object, reason: object) -> None:
        """From the webhook, which says `close` only when it is final."""
        if state in ("close", "refused"):
            self._codes = Codes()
            self._rest(_BY_REASON.get(number_in(reason)))
        else:
            self.see(state)

    def see(self, state: object) -> None:
        """From asking. Evolution is also `close` for a moment while it starts or reconnects."""
        record = self._status.record
        if state == "open":
            self._codes, self._was_linked = Codes(), True
            self._status.catching_up |= record.link != "connected"
            self._status.enter("connected")
            return
        if record.link in _WAITING_FOR_THE_OWNER:
            return
        has_lasted = record.link == "connecting" and time.time() - record.since > _BLIP_SECONDS
        if state in ("close", "refused") and (has_lasted or not self._was_linked):
            self._rest()
        elif state not in ("close", "refused") and (has_lasted or record.link == "network_down"):
            self._status.enter("network_down")
        else:
            self._status.enter("connecting")

    def _rest(self, cause: State | None = None) -> None:
        if not self._was_linked:
            self._status.enter("unpaired")
        elif cause or self._status.record.link not in _WAITING_FOR_THE_OWNER:
            self._status.enter(cause or "logged_out")

    def fail(self, error: EvolutionError) -> None:
        if error.needs_licence:
            self._status.enter("misconfigured", N_("Evolution API must be activated with its licence first."))
        elif error.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            self._status.enter("misconfigured", N_("Evolution API refuses RECADO_EVOLUTION_KEY."))
        elif error.status == HTTPStatus.NOT_FOUND:
            self._status.enter("misconfigured", N_("RECADO_EVOLUTION_INSTANCE names no instance at that address."))
        elif error.status == HTTPStatus.BAD_REQUEST:
            self._status.enter("misconfigured", N_("Evolution API refuses the webhook: check RECADO_WEBHOOK_URL."))
        else:
            self._status.enter("network_down", N_("Evolution API does not answer."))
