"""Polls Evolution for what its webhook cannot be trusted to tell: its state, and the messages that we missed."""

import threading
import time
from contextlib import suppress

from recado_gateway.backends.evolution.baileys import object_in
from recado_gateway.backends.evolution.client import EvolutionClient, EvolutionError
from recado_gateway.backends.evolution.connection import ConnectionTracker
from recado_gateway.backends.evolution.groups import GroupSync
from recado_gateway.backends.evolution.intake import Intake
from recado_gateway.backends.evolution.ledger import Ledger
from recado_gateway.inbox import Inbox
from recado_gateway.local_db import StorageError

_POLL_SECONDS = 3
_REVIEW_SECONDS = 600  # between registrations of the webhook, and between searches for what it missed
_RETRY_SECONDS = 30  # of a search that failed
_UNPROVEN_SECONDS = 15  # between searches while no webhook has shown that it arrives
_WEBHOOK_SECONDS = 5  # for the webhook of a message that a search found first
_OVERLAP_SECONDS = 3600  # a message can reach Evolution well after the time that it bears
_FIRST_SEARCH_SECONDS = 365 * 86_400


class Poller:
    def __init__(
        self,
        inbox: Inbox,
        client: EvolutionClient,
        connection: ConnectionTracker,
        intake: Intake,
        ledger: Ledger,
        groups: GroupSync,
    ) -> None:
        self._inbox, self._client, self._connection, self._intake, self._ledger = (
            inbox,
            client,
            connection,
            intake,
            ledger,
        )
        self._next_registration = self._next_search = 0.0
        self._groups = groups
        self._has_offered = False
        self._registered_at = 0.0
        self._missed: tuple[float, float] | None = None  # the time of a message without a webhook, and of finding it

    def run(self, webhook_url: str, secret: str, stopping: threading.Event) -> None:
        self._inbox.status.catching_up = True
        while not stopping.is_set():
            try:
                if time.monotonic() >= self._next_registration:
                    self._client.register_webhook(webhook_url, secret)
                    self._next_registration = time.monotonic() + _REVIEW_SECONDS
                    self._registered_at = self._registered_at or time.time()
                self._poll(stopping)
            except EvolutionError as error:
                self._next_registration = self._registered_at = 0  # it may come back without its settings
                self._connection.on_error(error)
            except StorageError:
                pass  # the disk is full, and the state says so
            stopping.wait(_POLL_SECONDS)

    def _poll(self, stopping: threading.Event) -> None:
        status, state = self._inbox.status, self._client.state()
        if state == "open" and status.current.backend_state != "connected":
            with suppress(EvolutionError):  # each event names the account too
                owner = self._client.owner()
                self._connection.set_account(owner.get("ownerJid"), owner.get("profileName"))
        self._judge_webhook()
        self._connection.on_polled_state(state)
        if state == "open":
            if status.catching_up or time.monotonic() >= self._next_search:
                self._search(stopping)
            self._groups.run_round()
        elif status.current.account is None and not self._has_offered:
            self._has_offered = True
            with suppress(EvolutionError):
                self._connection.show(object_in(self._client.call("instance/connect")))

    def _search(self, stopping: threading.Event) -> None:
        """Fetch missed messages from Evolution's store; the first time, what it held before Recado came."""
        since, now = self._ledger.synced_until(), time.time()
        self._next_search = time.monotonic() + _RETRY_SECONDS
        start = since - _OVERLAP_SECONDS if since else now - _FIRST_SEARCH_SECONDS
        with suppress(EvolutionError):
            for records in self._client.pages_between(start, now + _POLL_SECONDS):
                if stopping.is_set():
                    return
                if records:
                    self._intake.take_stored(records, as_history=since is None)
            self._ledger.advance(now)
            self._note_missed()
            is_proven = self._connection.webhook_at and not (self._missed or self._connection.is_webhook_silent)
            self._next_search = time.monotonic() + (_REVIEW_SECONDS if is_proven else _UNPROVEN_SECONDS)
        self._inbox.status.catching_up = False
        self._ledger.sweep()

    def _note_missed(self) -> None:
        """Suspect the webhook if the search found a message from after it was registered."""
        newest = max(self._intake.missed_times, default=0)
        self._intake.missed_times.clear()
        if newest >= int(self._registered_at) and not self._missed:
            self._missed = (min(newest, time.time()), time.monotonic())

    def _judge_webhook(self) -> None:
        """Call the webhook silent if nothing at all has come by it since that message."""
        if self._missed and time.monotonic() - self._missed[1] > _WEBHOOK_SECONDS:
            self._connection.is_webhook_silent |= self._connection.webhook_at < self._missed[0]
            self._missed = None
