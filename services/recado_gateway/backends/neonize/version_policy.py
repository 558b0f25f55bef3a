"""Chooses the client version to announce, and looks for a newer one when WhatsApp refuses it."""

import logging
import time
from functools import cached_property
from importlib.metadata import version

from recado_core.config.settings import Settings
from recado_core.i18n import N_
from recado_gateway.backends.neonize.client_version import built_in_version, fetch_live_version, numbers_of
from recado_gateway.status import StatusStore

_FIRST_PAUSE, _LAST_PAUSE = 15, 6 * 3600  # between looks for a newer version; each is four times the last
_SET_BY_HAND = N_("RECADO_WHATSAPP_VERSION names the refused version. Without it, Recado looks for the current one.")
_FIXED = N_("The version cannot be changed in this build of neonize.")
_UNREADABLE = N_("The current version could not be read from web.whatsapp.com.")
_REFUSED_TOO = N_("WhatsApp refuses the version of its current web client too.")

log = logging.getLogger(__name__)


class VersionPolicy:
    def __init__(self, settings: Settings, status: StatusStore) -> None:
        self._by_hand, self._proxy, self._status = settings.whatsapp_version, settings.proxy, status
        self._pause = self._next_check = 0.0
        self.detail = ""  # why the refusal stands

    @property
    def override(self) -> str | None:
        """The version to announce in place of the library's own, if any."""
        live = self._status.current.live_version
        if not (self._by_hand or live) or self._built_in is None:
            return None
        return self._by_hand or (live if numbers_of(live) > numbers_of(self._built_in) else None)

    @property
    def was_refused(self) -> bool:
        """Whether WhatsApp's last refusal was of what we would announce now."""
        return self._status.current.outdated_version == self._identity

    def reset_pause(self) -> None:
        self._pause = self._next_check = 0

    def on_refused(self) -> None:
        self._status.update(outdated_version=self._identity)
        self.detail = _SET_BY_HAND if self._by_hand else _REFUSED_TOO

    def seconds_until_check(self) -> float:
        return self._next_check - time.monotonic()

    def check(self) -> bool:
        """Look for a newer version. Returns whether to dial: with that one, or rarely to see if the refusal stands."""
        is_last_pause = self._pause == _LAST_PAUSE
        self._pause = min(max(self._pause * 4, _FIRST_PAUSE), _LAST_PAUSE)
        self._next_check = time.monotonic() + self._pause
        if self._by_hand:
            self.detail = _SET_BY_HAND
        elif self._built_in is None:
            self.detail = _FIXED
        elif live := fetch_live_version(self._proxy):
            self.detail = _REFUSED_TOO
            self._status.update(live_version=live)
        else:
            self.detail = _UNREADABLE
        if not self.was_refused:
            log.info("WhatsApp refused the client's version. Announcing %s.", self.override or self._built_in)
        return is_last_pause or not self.was_refused

    @property
    def _identity(self) -> str:
        return f"{version('neonize')} {self.override or ''}".strip()

    @cached_property
    def _built_in(self) -> str | None:
        return built_in_version()
