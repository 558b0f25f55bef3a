"""The gateway's control socket, as the guard calls it."""

from pathlib import Path

from pydantic import ValidationError

from recado_core.api.gateway import Found, Outcome, Pairing, PairRequest, Recipient, SpoolPosition
from recado_core.api.outgoing import GroupFacts, Outgoing, OutgoingFile
from recado_core.errors import Refusal
from recado_core.http.unix_client import NoAnswer, SocketClient
from recado_core.i18n import N_

_HEAD_SECONDS = 3
_QUERY_SECONDS = 15
_PAIRING_SECONDS = 40
_UPLOAD_SECONDS = 310
_SEND_SECONDS = 100  # the library itself waits 75 s for WhatsApp's acknowledgement
_GATEWAY_IS_DOWN = N_("The gateway is not answering. It restarts by itself: try again in a minute.")


class GatewayClient:
    def __init__(self, socket: Path) -> None:
        self._call = SocketClient(socket, _GATEWAY_IS_DOWN, _QUERY_SECONDS).call

    def head(self) -> SpoolPosition | None:
        """Return the spool's position and the connection's state, or None while the gateway does not answer."""
        try:
            return SpoolPosition.model_validate_json(self._call("GET", "/head", seconds=_HEAD_SECONDS))
        except Refusal:
            return None

    def look_up(self, jid: str) -> Found:
        return Found.model_validate_json(self._call("POST", "/look-up", Recipient(jid=jid)))

    def group(self, jid: str) -> GroupFacts:
        return GroupFacts.model_validate_json(self._call("POST", "/group", Recipient(jid=jid)))

    def upload(self, file: OutgoingFile) -> OutgoingFile:
        return OutgoingFile.model_validate_json(self._call("POST", "/upload", file, seconds=_UPLOAD_SECONDS))

    def show_typing(self, jid: str) -> None:
        self._call("POST", "/typing", Recipient(jid=jid))

    def send(self, outgoing: Outgoing) -> Outcome:
        """Send once. Whatever does not prove that nothing went out is `unknown`."""
        try:
            return Outcome.model_validate_json(self._call("POST", "/send", outgoing, seconds=_SEND_SECONDS))
        except NoAnswer as error:
            return Outcome(result="failed" if error.never_arrived else "unknown")
        except Refusal as refusal:
            return Outcome(result="failed" if refusal.status == 503 or refusal.status < 500 else "unknown")
        except ValidationError:
            return Outcome(result="unknown")

    def pairing(self) -> Pairing:
        return Pairing.model_validate_json(self._call("GET", "/pairing"))

    def pair(self, request: PairRequest) -> Pairing:
        return Pairing.model_validate_json(self._call("POST", "/pairing", request, seconds=_PAIRING_SECONDS))
