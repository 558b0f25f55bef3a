"""QR codes for a terminal or a log."""

from io import StringIO

import segno

_WHITE_ON_BLACK, _RESET = "\x1b[38;5;231;48;5;16m", "\x1b[0m"


def terminal_qr(text: str) -> str:
    """Its light modules are drawn, in stated colours, so that it scans whatever the terminal's theme."""
    drawn = StringIO()
    segno.make_qr(text, error="l", boost_error=False).terminal(drawn, border=4, compact=True)
    return "\n".join(f"{_WHITE_ON_BLACK}{line}{_RESET}" for line in drawn.getvalue().splitlines())
