"""neonize, loaded without the parts that we never use."""

import logging
import sys
from pathlib import Path
from types import ModuleType

from recado_gateway.protos import companion

# One tells the types of media to send, and needs the system's libmagic. The other fetches links to preview them.
sys.modules["magic"] = ModuleType("magic")
sys.modules["linkpreview"] = ModuleType("linkpreview")
vars(sys.modules["linkpreview"])["link_preview"] = None

from neonize import NewClient, events  # noqa: E402
from neonize._binder import ProxySettings  # noqa: E402
from neonize.utils.enum import ChatPresence, ChatPresenceMedia, Presence  # noqa: E402

__all__ = ["ChatPresence", "ChatPresenceMedia", "NewClient", "Presence", "ProxySettings", "events", "new_client"]

HISTORY_DAYS = 365


def new_client(store: Path) -> NewClient:
    # Below this level the library logs stanzas, which hold names and pairing codes.
    for name in ("neonize", "neonize.utils.log", "whatsmeow", "Whatsmeow"):
        logging.getLogger(name).setLevel(logging.ERROR)
    device = companion.DeviceProps(
        os="Recado",
        platformType=companion.DeviceProps.CHROME,  # pairing by code accepts only ordinary browsers
        requireFullSync=True,
        historySyncConfig={"fullSyncDaysLimit": HISTORY_DAYS},
    )
    return NewClient(str(store), props=device)
