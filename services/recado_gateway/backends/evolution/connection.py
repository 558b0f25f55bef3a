"""Tracks Evolution's connection to WhatsApp as one of our states, with its account and its pairing codes."""

import time
from http import HTTPStatus

from recado_core.api.heartbeat import State
from recado_core.events import Account
from recado_core.i18n import N_
from recado_core.identifiers import is_phone
from recado_gateway.backends.evolution.baileys import Json, address_in, number_in, text_in
from recado_gateway.backends.evolution.client import EvolutionError
from recado_gateway.backends.pairing import PairingCodes, print_qr
from recado_gateway.inbox import Inbox

_BY_REASON: dict[int, State] = {
    401: "logged_out",
    402: "restricted",
    403: "restricted",
    406: "restricted",
    440: "replaced",
}
_WAITING_FOR_THE_OWNER = {"unpaired", *_BY_REASON.values()}
_WEBHOOK_SILENT = N_(
    "Evolution API's webhook does not reach Recado, so messages arrive late, and edits and deletions may be missing. "
    "Set RECADO_WEBHOOK_URL to an address at which Evolution API can reach this server."
)
_BLIP_SECONDS = 30
_CODE_SECONDS = 90  # each is replaced within a minute, while a round lasts


class ConnectionTracker:
    def __init__(self, inbox: Inbox) -> None:
        self._inbox, self._status = inbox, inbox.status
        self._codes, self._shown_at = PairingCodes(), 0.0
        current = self._status.current  # Evolution does not always say whose account it holds
        self._was_linked = current.account is not None or current.backend_state in _BY_REASON.values()
        self.accepts_other_account = False
        self.webhook_at = 0.0  # when the last one came
        self.is_webhook_silent = False

    def on_webhook(self) -> None:
        self.webhook_at, self.is_webhook_silent = time.time(), False

    def codes(self) -> PairingCodes:
        return self._codes if time.monotonic() - self._shown_at < _CODE_SECONDS else PairingCodes()

    def show(self, qrcode: Json) -> None:
        """Show new pairing codes. An event without one ends the round."""
        if self._status.current.backend_state == "connected":
            return  # events come in any order
        codes = PairingCodes(text_in(qrcode.get("code"))[:1000], text_in(qrcode.get("pairingCode"))[:20])
        if codes.qr and codes.qr != self._codes.qr:
            print_qr(codes.qr)
        self._codes, self._shown_at = codes, time.monotonic()
        if codes.qr and self._status.current.backend_state not in _WAITING_FOR_THE_OWNER:
            self._status.enter("unpaired")

    def set_account(self, address: object, name: object = None) -> None:
        current, phone = self._status.current, address_in(address)
        known = current.pending_account or current.account
        if is_phone(phone) and (known is None or known.phone != phone or text_in(name) not in ("", known.name)):
            self._inbox.set_account(Account(phone=phone, name=text_in(name)))
            if self.accepts_other_account:
                self._inbox.accept_pending_account()
            self.accepts_other_account = False

    def on_webhook_state(self, state: object, reason: object) -> None:
        """Take a state from the webhook, which says `close` only when it is final."""
        if state in ("close", "refused"):
            self._codes = PairingCodes()
            self._on_closed(_BY_REASON.get(number_in(reason)))
        else:
            self.on_polled_state(state)

    def on_polled_state(self, state: object) -> None:
        """Take a polled state. Evolution is also `close` for a moment while it starts or reconnects."""
        current = self._status.current
        if state == "open":
            self._codes, self._was_linked = PairingCodes(), True
            self._status.catching_up |= current.backend_state != "connected"
            self._status.enter("connected", _WEBHOOK_SILENT if self.is_webhook_silent else "")
            return
        if current.backend_state in _WAITING_FOR_THE_OWNER:
            return
        has_lasted = current.backend_state == "connecting" and time.time() - current.since > _BLIP_SECONDS
        if state in ("close", "refused") and (has_lasted or not self._was_linked):
            self._on_closed()
        elif state not in ("close", "refused") and (has_lasted or current.backend_state == "network_down"):
            self._status.enter("network_down")
        else:
            self._status.enter("connecting")

    def _on_closed(self, cause: State | None = None) -> None:
        if not self._was_linked:
            self._status.enter("unpaired")
        elif cause or self._status.current.backend_state not in _WAITING_FOR_THE_OWNER:
            self._status.enter(cause or "logged_out")

    def on_error(self, error: EvolutionError) -> None:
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
