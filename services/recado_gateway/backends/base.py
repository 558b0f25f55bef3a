"""The interface between the gateway and a way of reaching WhatsApp."""

from http import HTTPStatus
from typing import Protocol

from recado_core.api.gateway import Found, Outcome, PairRequest
from recado_core.api.outgoing import GroupFacts, Outgoing, OutgoingFile
from recado_core.errors import Refusal
from recado_core.i18n import N_
from recado_gateway.backends.pairing import PairingCodes


def not_connected() -> Refusal:
    return Refusal(N_("WhatsApp is not connected. Try again once it is."), HTTPStatus.SERVICE_UNAVAILABLE)


class Backend(Protocol):
    """Made as `Backend(settings, inbox)`. It puts what it receives in the inbox, and its state in `inbox.status`.

    The methods after `stop` are called from any thread, and may raise `Refusal`. Only `codes` and `pair` are called
    while the state is other than `connected`.
    """

    def start(self) -> None:
        """Connect in the background, and stay connected. It is called again after `stop`."""

    def stop(self) -> None:
        """Disconnect, and return once all that was acknowledged is spooled."""

    def look_up(self, jid: str) -> Found: ...

    def describe_group(self, jid: str) -> GroupFacts: ...

    def upload(self, file: OutgoingFile) -> str:
        """Check the file's bytes, and make them ready to send. `send` gets the result as `file.upload`."""

    def show_typing(self, jid: str) -> None: ...

    def send(self, outgoing: Outgoing) -> Outcome:
        """Send once at most, and spool what went out. A `Refusal` means that nothing did."""

    def codes(self) -> PairingCodes: ...

    def pair(self, request: PairRequest) -> None:
        """Start a round of codes, or leave a state that waits for the owner."""
