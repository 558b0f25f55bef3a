"""Searching by meaning from a service, through a process that starts on demand."""

import os
import select
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import cache
from http import HTTPStatus

from recado_core.config.settings import Settings
from recado_core.errors import Refusal
from recado_core.http.server import database_is_down
from recado_core.i18n import _, ngettext
from recado_core.search.query import MAX_QUERY
from recado_core.text.words import words_of
from recado_semantic.protocol import MOST_UNEMBEDDED, REPLY, REQUEST, Ranking, SearchRequest

_LONGEST_WAIT = 40  # seconds
_SETTINGS_PASSED = {"database_url", "search_model", "model_idle_seconds"}


def rank_by_meaning(settings: Settings, request: SearchRequest) -> Ranking:
    """Return the lines that best answer a question, as the role of `settings.database_url` sees the archive."""
    if len(request.question) > MAX_QUERY:
        raise Refusal(_("A search can have {count} characters at most. Use fewer words.").format(count=MAX_QUERY))
    if not words_of(request.question):
        raise Refusal(_("There is nothing to search for. Give a word, a number or an emoji."))
    ranking = _process_for(settings.model_dump_json(include=_SETTINGS_PASSED)).ask(request)
    if ranking is None:
        raise database_is_down()
    return ranking


def coverage_notes(settings: Settings, ranking: Ranking) -> list[str]:
    """Say what was searched by its words alone."""
    if settings.search_model == "off":
        return [_("The model for search by meaning is off, so this search went by words alone.")]
    if not ranking.has_model:
        return [_("The model for search by meaning is not installed yet, so this search went by words alone.")]
    if not ranking.unembedded:
        return []
    count = f"{ranking.unembedded}{'+' * (ranking.unembedded >= MOST_UNEMBEDDED)}"
    sentence = ngettext(
        "The index is behind: {count} message was searched by words alone.",
        "The index is behind: {count} messages were searched by words alone.",
        ranking.unembedded,
    )
    return [sentence.format(count=count)]


class _SearchProcess:
    """One child at a time, and one request at a time."""

    def __init__(self, settings_json: str) -> None:
        self._settings_json = settings_json
        self._lock = threading.Lock()
        self._child: subprocess.Popen[bytes] | None = None

    def ask(self, request: SearchRequest) -> Ranking | None:
        deadline = time.monotonic() + _LONGEST_WAIT
        if self._lock.acquire(timeout=_LONGEST_WAIT):
            try:
                for _attempt in range(2):  # the child may have just ended for being idle
                    if time.monotonic() < deadline and (reply := self._exchange(REQUEST.dump_json(request), deadline)):
                        return REPLY.validate_json(reply)
            finally:
                self._lock.release()
        raise Refusal(
            _("Search by meaning did not answer. Try again, or search for exact words."), HTTPStatus.SERVICE_UNAVAILABLE
        )

    def _exchange(self, request: bytes, deadline: float) -> bytes:
        """Return the child's reply, or nothing once it has been ended."""
        if self._child is None:
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-m", "recado_semantic.server"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            )
            threading.Thread(target=self._child.wait, daemon=True).start()  # so that it leaves no zombie
            request = self._settings_json.encode() + b"\n" + request
        child = self._child
        assert child.stdin and child.stdout
        with suppress(BrokenPipeError):
            child.stdin.write(request + b"\n")
            child.stdin.flush()
            poller = select.poll()
            poller.register(child.stdout, select.POLLIN)
            if poller.poll(max(deadline - time.monotonic(), 0) * 1000) and (reply := child.stdout.readline()):
                return reply
        self._child = None
        with suppress(BrokenPipeError), child:
            child.kill()
        return b""


_process_for = cache(_SearchProcess)
