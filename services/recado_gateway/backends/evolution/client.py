"""Calls to Evolution API. Its answers can quote a message or a key, so none is logged."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

import httpx2

from recado_core.api.gateway import Outcome
from recado_core.api.outgoing import Outgoing
from recado_core.config.settings import Settings
from recado_gateway.backends.evolution.baileys import Json, items_in, number_in, object_in
from recado_gateway.backends.evolution.requests import send_request

_CALL_SECONDS, _SEND_SECONDS = 10, 80
_PAGE = 500
_NO_SUCH_ACCOUNT = 404  # as WhatsApp itself numbers it
_REACH_OUT_LIMIT = re.compile(r"\b463\b")
# With these, the request was turned away before it reached WhatsApp.
_REJECTED = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)
_EVENTS = (
    *("MESSAGES_UPSERT", "MESSAGES_SET", "MESSAGES_EDITED", "MESSAGES_UPDATE", "MESSAGES_DELETE"),
    "SEND_MESSAGE",
    *("CONNECTION_UPDATE", "QRCODE_UPDATED", "CONTACTS_UPSERT", "CONTACTS_UPDATE"),
    *("CHATS_SET", "CHATS_UPSERT", "CHATS_UPDATE"),
    *("GROUPS_UPSERT", "GROUP_UPDATE", "GROUP_PARTICIPANTS_UPDATE"),
)
_EVENTS_SINCE_2_3 = ("SEND_MESSAGE_UPDATE",)


class EvolutionError(Exception):
    """`status` is None when there was no answer."""

    def __init__(self, status: int | None = None, body: object = None, was_delivered: bool = True) -> None:
        super().__init__(status)
        self.status, self.body, self.was_delivered = status, object_in(body), was_delivered

    @property
    def needs_licence(self) -> bool:
        return self.body.get("code") == "LICENSE_REQUIRED"


class EvolutionClient:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._name = settings, settings.evolution_instance
        headers = {b"apikey": settings.evolution_key.strip().encode()}
        self._http = httpx2.Client(base_url=settings.evolution_url, headers=headers, trust_env=False)

    def call(self, route: str, body: Json | None = None, seconds: float = _CALL_SECONDS, **query: str) -> Any:
        """Call a route of our instance: a POST if there is a body."""
        return self._request(f"{route}/{quote(self._name, safe='')}", body, seconds, query)

    def register_webhook(self, url: str, secret: str) -> None:
        webhook = {
            "enabled": True,
            "url": url,
            "headers": {"Authorization": f"Bearer {secret}"},
            "byEvents": False,
            "base64": False,
        }
        try:
            self.call("webhook/set", {"webhook": webhook | {"events": _EVENTS + _EVENTS_SINCE_2_3}})
        except EvolutionError as error:
            if error.status != HTTPStatus.BAD_REQUEST:
                raise
            self.call("webhook/set", {"webhook": webhook | {"events": _EVENTS}})  # 2.2 refuses names that it lacks

    def state(self) -> object:
        return object_in(object_in(self.call("instance/connectionState")).get("instance")).get("state")

    def owner(self) -> Json:
        found = items_in(self._request("instance/fetchInstances", None, _CALL_SECONDS, {"instanceName": self._name}))
        return next((each for each in map(object_in, found) if each.get("name") == self._name), {})

    def pages_between(self, start: float, end: float) -> Iterator[list[Any]]:
        """Yield pages of its stored messages, oldest first. It lists the newest first."""
        span = {"gte": _iso(start), "lte": _iso(end)}

        def page(number: int) -> Json:
            body = {"where": {"messageTimestamp": span}, "page": number, "offset": _PAGE}
            return object_in(object_in(self.call("chat/findMessages", body, _SEND_SECONDS)).get("messages"))

        newest = page(1)
        for number in range(max(number_in(newest.get("pages")), 1), 0, -1):
            yield items_in((page(number) if number > 1 else newest).get("records") or [])[::-1]

    def send(self, outgoing: Outgoing) -> Json | Outcome:
        """Send, and return the message or the failure. There is no idempotency key, so this is never repeated."""
        route, body = send_request(self._settings, outgoing)
        try:
            return object_in(self.call(route, body, _SEND_SECONDS))
        except EvolutionError as error:
            return _outcome_of(error)

    def _request(self, path: str, body: Json | None, seconds: float, query: dict[str, str]) -> Any:
        try:
            answer = self._http.request("POST" if body else "GET", path, json=body, params=query, timeout=seconds)
        except httpx2.HTTPError as error:
            never_left = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
            raise EvolutionError(was_delivered=not never_left) from None
        try:
            content = answer.json()
        except (ValueError, RecursionError):
            content = None
        if not answer.is_success:
            raise EvolutionError(answer.status_code, content)
        return content


def _outcome_of(error: EvolutionError) -> Outcome:
    if not error.was_delivered or error.status in _REJECTED or error.needs_licence:
        return Outcome(result="failed", reason="Evolution API did not take the request")
    for part in items_in(object_in(error.body.get("response")).get("message")) if error.status == 400 else ():
        if object_in(part).get("exists") is False:
            return Outcome(result="failed", error_code=_NO_SUCH_ACCOUNT, reason="the number is not on WhatsApp")
        if isinstance(part, list):
            return Outcome(result="failed", reason="Evolution API found the request invalid")
        if isinstance(part, str) and _REACH_OUT_LIMIT.search(part):
            return Outcome(result="failed", error_code=463, reason="WhatsApp answered with error 463")
    # It answers 400 even for a network fault in the middle of a send.
    return Outcome(result="unknown", reason="Evolution API did not confirm the send")


def _iso(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%dT%H:%M:%S}Z"
