"""The gateway's control socket, which only the guard can reach. JSON over HTTP.

| Route              | Body        | Answer  |
|--------------------|-------------|---------|
| GET  /head         |             | SpoolPosition |
| POST /look-up      | Recipient   | Found   |
| POST /group        | Recipient   | GroupFacts |
| POST /upload       | OutgoingFile | the same, with `upload` |
| POST /typing       | Recipient   | 204     |
| POST /send         | Outgoing    | Outcome |
| GET  /pairing      |             | Pairing |
| POST /pairing      | PairRequest | Pairing |

Any other answer is a refusal, `{"detail": sentence}`; from /send, a 503 means that nothing went out.
The sentence is in English and in the catalogue, for the guard to translate.
"""

from typing import Literal

from recado_core.api.heartbeat import State
from recado_core.events import Jid, Model


class SpoolPosition(Model):
    """The end of the live lane. Once Postgres has reached this offset, it has all that the gateway had received.

    It is 0 when nothing waits, and Postgres may then have no position for this spool.
    """

    spool: str
    mark: int
    state: State
    catching_up: bool


class Recipient(Model):
    jid: Jid


class Found(Model):
    """The answer to a look-up. The registered number may differ from the one that was dialled."""

    on_whatsapp: bool
    phone: Jid | None = None
    lid: Jid | None = None


class Outcome(Model):
    """How a send ended. `failed`: it surely did not go out. `unknown`: it may have."""

    result: Literal["sent", "failed", "unknown"]
    message_id: str = ""
    error_code: int | None = None  # WhatsApp's own, such as 463
    reason: str = ""  # never holds the text
    head: SpoolPosition | None = None  # just after the sent message entered the spool


class PairRequest(Model):
    """Start a round of codes."""

    phone: str = ""  # digits, with the country code: ask for a code to type on that phone
    accept_other_account: bool = False  # the owner agrees that a different number joins this archive


class Pairing(Model):
    state: State
    qr: str = ""  # the newest one, while a round is open
    code: str = ""
    detail: str = ""  # the state's, as in a heartbeat: why a round ended, or which file is damaged
    account: Jid | None = None
    previous_account: Jid | None = None  # in the state `other_account`
