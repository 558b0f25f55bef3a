"""Why a connection ended, as one of our states."""

import time
from typing import NamedTuple

from recado_core.api.heartbeat import State
from recado_core.i18n import N_
from recado_gateway.protos import library


class DisconnectReason(NamedTuple):
    state: State
    detail: str = ""
    until: float | None = None
    is_unlinked: bool = False  # the session's keys are of no more use
    was_refused: bool = False  # by WhatsApp itself, so we come back slowly

    @property
    def is_transient(self) -> bool:
        return self.state in ("connecting", "network_down", "damaged")


UNREACHABLE = DisconnectReason("network_down")
PASSKEY = DisconnectReason(
    "unpaired",
    N_(
        "WhatsApp asked for this account's passkey, a step that Recado cannot do. It may help to remove the "
        "passkey in WhatsApp, under Settings > Account > Passkeys, and then pair again."
    ),
)
_REFUSED = DisconnectReason("network_down", N_("WhatsApp refused the connection."), was_refused=True)


def disconnect_reason(name: str, value: object) -> DisconnectReason | None:
    """Return the reason, or None if this notification does not end the connection."""
    match name, value:
        case "LoggedOut", bytes(payload):
            return _logged_out(library.LoggedOut.FromString(payload).Reason)
        case "TemporaryBan", bytes(payload):
            ban = library.TemporaryBan.FromString(payload)
            reason = ban.TempBanReason.Name(ban.Code).lower().replace("_", " ")
            return DisconnectReason("restricted", reason, time.time() + ban.Expire if ban.Expire > 0 else None)
        case "ConnectFailure", bytes(payload):
            is_version = library.ConnectFailure.FromString(payload).Reason == library.BAD_USER_AGENT
            return DisconnectReason("outdated") if is_version else _REFUSED
        case ("ClientOutdated", _) | ("login", "err-client-outdated"):  # before pairing, only the latter comes
            return DisconnectReason("outdated")
        case "StreamReplaced", _:
            return DisconnectReason("replaced")
        case "login", "passkey-request" | "passkey-confirmation":
            return PASSKEY
        case "login", "err-unexpected-state":
            return _REFUSED
        case "storage_failed", (str(file), _):
            return DisconnectReason("damaged", file)
        case "ended", str(failure):
            return _failed(failure)
        case "exited", _:
            return DisconnectReason("connecting")
    return None


def _logged_out(reason: int) -> DisconnectReason:
    if reason == library.MAIN_DEVICE_GONE:
        return DisconnectReason("restricted", N_("WhatsApp says that the account is locked."), is_unlinked=True)
    if reason == library.UNKNOWN_LOGOUT:
        return DisconnectReason("restricted", N_("WhatsApp says that the account is banned."), is_unlinked=True)
    return DisconnectReason("logged_out", is_unlinked=True)


def _failed(failure: str) -> DisconnectReason:
    """Read an error of `connect`: an event with a code that neonize does not know comes as one that names it."""
    if "TemporaryBan" in failure:
        return DisconnectReason("restricted")
    if "LoggedOut" in failure:
        return DisconnectReason("logged_out", is_unlinked=True)
    if "ConnectFailure" in failure:
        return _REFUSED
    return DisconnectReason("connecting") if failure.startswith("proto") else UNREACHABLE
