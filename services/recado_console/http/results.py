"""Holds the pages that answer a form, so that each has an address that is safe to reload or go back to."""

import secrets
import time
from dataclasses import dataclass
from typing import Any

LIFETIME_SECONDS = 600
MAX_RESULTS = 20


@dataclass(frozen=True)
class ResultPage:
    session: str
    template: str
    context: dict[str, Any]


class ResultStore:
    """Keeps them in memory only, since one may show a new token's secret."""

    def __init__(self) -> None:
        self._pages: dict[str, tuple[float, ResultPage]] = {}

    def add(self, page: ResultPage) -> str:
        key = secrets.token_urlsafe(12)
        self._pages = dict([*self._pages.copy().items(), (key, (time.monotonic(), page))][-MAX_RESULTS:])
        return key

    def get(self, key: str, session: str) -> ResultPage | None:
        added_at, page = self._pages.get(key, (0, None))
        return page if page and page.session == session and time.monotonic() - added_at < LIFETIME_SECONDS else None

    def discard(self, key: str) -> None:
        self._pages.pop(key, None)
