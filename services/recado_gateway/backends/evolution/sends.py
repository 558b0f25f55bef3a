"""Follows a send until WhatsApp answers. Evolution reports success before that, and a refusal only afterwards."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from recado_gateway.backends.evolution.baileys import Json, items_in, object_in, text_in

ANSWER_SECONDS = 3
_TAKEN = ("SERVER_ACK", "DELIVERY_ACK", "READ", "PLAYED")


def is_refusal(update: Json) -> bool:
    return update.get("status") == "ERROR"


class SendTracker:
    """During a send, it holds back the echoes of sent messages, so that a refused one never reaches the archive."""

    def __init__(self, take: Callable[[str, object], None]) -> None:
        self._take = take
        self._one_at_a_time = threading.Lock()
        self._changed = threading.Condition()
        self._echoes: list[object] | None = None
        self._refused: dict[str, bool] = {}  # by message id

    @contextmanager
    def sending(self) -> Iterator[None]:
        with self._one_at_a_time:
            with self._changed:
                self._echoes, self._refused = [], {}
            try:
                yield
            finally:
                with self._changed:
                    echoes, self._echoes = self._echoes or [], None
                for echo in echoes:
                    self._take("send.message", echo)

    def holds(self, event: str, data: object) -> bool:
        """Look at a webhook's event, and return whether it is held back. After a crash, the search finds it."""
        with self._changed:
            if self._echoes is None:
                return False
            if event == "send.message":
                self._echoes.append(data)
                return True
            for update in map(object_in, items_in(data)) if event == "messages.update" else ():
                if is_refusal(update) or update.get("status") in _TAKEN:
                    message_id = text_in(update.get("keyId"))
                    self._refused[message_id] = self._refused.get(message_id, False) or is_refusal(update)
                    self._changed.notify_all()
            return False

    def was_refused(self, message_id: str) -> bool:
        """Wait briefly for WhatsApp's answer. Evolution passes on no acknowledgement for many messages."""
        with self._changed:
            self._changed.wait_for(lambda: message_id in self._refused, ANSWER_SECONDS)
            return self._refused.get(message_id, False)
