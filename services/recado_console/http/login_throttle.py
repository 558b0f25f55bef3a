"""Checks the owner's token, and throttles guesses."""

import hmac
import math
import threading
import time
from http import HTTPStatus

from recado_core.config.settings import Settings
from recado_core.errors import Refusal
from recado_core.i18n import ngettext

MAX_GUESSES = 10  # from one address
MAX_GUESSES_IN_ALL = 1000
WINDOW_SECONDS = 600


class TokenCheck:
    """Counts wrong tokens by address. Each counts once, so a client with a stale one locks nobody out."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._guessed_at: dict[tuple[str, int], float] = {}
        self._lock = threading.Lock()

    def accepts(self, offered: str, address: str) -> bool:
        """Say whether this is the token. Past the limit the right one is refused too, or guessing could go on."""
        with self._lock:
            now = time.monotonic()
            self._guessed_at = {guess: at for guess, at in self._guessed_at.items() if at > now - WINDOW_SECONDS}
            theirs = [at for (source, _), at in self._guessed_at.items() if source == address]
            if len(theirs) >= MAX_GUESSES or len(self._guessed_at) >= MAX_GUESSES_IN_ALL:
                minutes = math.ceil((min(theirs, default=now) + WINDOW_SECONDS - now) / 60)
                sentence = ngettext(
                    "Too many wrong attempts. Try again in {count} minute.",
                    "Too many wrong attempts. Try again in {count} minutes.",
                    minutes,
                )
                raise Refusal(sentence.format(count=minutes), HTTPStatus.TOO_MANY_REQUESTS)
            token = self._settings.owner_token  # which the console can replace
            if token and hmac.compare_digest(offered.encode(), token.encode()):
                return True
            self._guessed_at.setdefault((address, hash(offered)), now)
            return False
