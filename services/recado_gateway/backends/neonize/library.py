"""neonize, loaded without the parts that we never use."""

import ctypes
import logging
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

from recado_gateway.backends.neonize.client_version import VARIABLE, announcing
from recado_gateway.protos import companion

# One tells the types of media to send, and needs the system's libmagic. The other fetches links to preview them.
sys.modules["magic"] = ModuleType("magic")
sys.modules["linkpreview"] = ModuleType("linkpreview")
vars(sys.modules["linkpreview"])["link_preview"] = None
# Optional imports of its HTTP clients: httpx's command line, and a second detector of encodings.
sys.modules.update(dict.fromkeys(("httpx._main", "chardet")))  # type: ignore[arg-type]

with announcing(os.environ.get(VARIABLE)):
    from neonize import NewClient, events
    from neonize._binder import ProxySettings
    from neonize.utils.enum import ChatPresence, ChatPresenceMedia, MediaType, MediaTypeToMMS, Presence

__all__ = [
    "ChatPresence",
    "ChatPresenceMedia",
    "MediaType",
    "MediaTypeToMMS",
    "NewClient",
    "Presence",
    "ProxySettings",
    "events",
    "new_client",
]

HISTORY_DAYS = 365


def new_client(store: Path, on_login_event: Callable[[str], None]) -> NewClient:
    """Make the client. `on_login_event` gets what happens during pairing, which neonize itself only prints."""
    # Below this level the library logs stanzas, which hold names and pairing codes.
    for name in ("neonize", "neonize.utils.log", "whatsmeow", "Whatsmeow"):
        logging.getLogger(name).setLevel(logging.ERROR)
    device = companion.DeviceProps(
        os="Recado",
        platformType=companion.DeviceProps.CHROME,  # pairing by code accepts only ordinary browsers
        requireFullSync=True,
        historySyncConfig={"fullSyncDaysLimit": HISTORY_DAYS},
    )
    client = NewClient(str(store), props=device)
    vars(client)["_NewClient__onLoginStatus"] = lambda _, text: on_login_event(ctypes.string_at(text).decode())
    return client
