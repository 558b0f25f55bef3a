"""Pairing codes, and printing them to the log."""

import sys
from contextlib import suppress
from typing import NamedTuple

from recado_core.render.qr import terminal_qr


class PairingCodes(NamedTuple):
    """What a phone can be paired with right now."""

    qr: str = ""
    code: str = ""


def print_qr(text: str) -> None:
    how = "On your phone, open WhatsApp > Linked devices > Link a device, and scan the newest code:"
    with suppress(OSError):  # nobody may be reading
        sys.stdout.buffer.write(f"{how}\n{terminal_qr(text).rstrip()}\n".encode())
        sys.stdout.buffer.flush()
