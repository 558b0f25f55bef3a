"""Agents that keep sending by every path whatever happens, and try again after anything but a success."""

import itertools
import threading
from contextlib import suppress

import httpx2

from recado_core.db.connection import connect, scalar
from tests.support.probes import rest_of

PATHS = ("text", "file", "reaction", "group", "private reply", "scheduled", "edited")
FILE = b"a planta do apartamento\n" * 2000
SETUP_ID = "SETUP"  # starts the ids of the messages that are delivered here
# They write once, so that answering them counts as no new chat, and no later message ends a preview.
_RECIPIENTS = [f"55419920000{number:02}" for number in range(len(PATHS))]
_EMOJI = [chr(point) for point in range(0x1F400, 0x1F53E)]  # one for each reaction, to tell them apart
_TRIES = 12
_PAUSE_SECONDS = 1


class ImpatientAgent:
    def __init__(self, stack, threads):
        self.paths = {}  # by the text, caption or emoji that should arrive
        self.told_sent = []  # those texts
        self.server_errors = []
        self._stack, self._rest, self._owner = stack, rest_of(stack), stack.owner()
        self._numbers, self._stopping = itertools.count(), threading.Event()
        self._threads = [threading.Thread(target=self._run, daemon=True) for _ in range(threads)]

    def __enter__(self):
        wa, self._group = self._stack.wa, str(self._stack.wa.group("Obra", _RECIPIENTS))
        self._asked = [self._deliver(phone, "oi") for phone in _RECIPIENTS]
        self._file = self._deliver(_RECIPIENTS[0], wa.media("document", FILE, fileName="planta.txt"))
        self._in_group = self._deliver(_RECIPIENTS[PATHS.index("private reply")], "quem vem?", group=self._group)
        self._owner.post("/groups/allow", json={"chat": self._group}).raise_for_status()
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self._rest.close()

    def stop(self):
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def _deliver(self, phone, content, **options):
        """Returns the message's number."""
        id = self._stack.wa.deliver(phone, content, id=f"{SETUP_ID}{len(self._stack.wa.stanzas)}", **options)
        with connect(self._stack.database_url()) as connection:
            return self._stack.wait_for(lambda: scalar(connection, "SELECT id FROM message WHERE wa_id = %s", [id]))

    def _run(self):
        while not self._stopping.is_set():
            self._send(*divmod(next(self._numbers), len(PATHS)))

    def _send(self, round_number, place):
        path = "text" if PATHS[place] == "reaction" and round_number >= len(_EMOJI) else PATHS[place]
        text = _EMOJI[round_number] if path == "reaction" else f"resposta {round_number}.{place}"
        message = {"chat": self._group if path == "group" else _RECIPIENTS[place], "text": text}
        more = {
            "file": {"attach": self._file},
            "reaction": {"react_to": self._asked[place]},
            "private reply": {"reply_to": self._in_group},
            "scheduled": {"send_at": "in 6 seconds"},
        }.get(path, {})
        final, code = f"{text}, corrigida" if path == "edited" else text, None
        self.paths[final] = path
        for _ in range(_TRIES):
            if self._stopping.wait(_PAUSE_SECONDS):
                return
            if not (code := code or self._post(self._rest, "/prepare_message", message | more).get("code")):
                continue
            state = "waiting"  # the agent is not asked about what the owner edits first
            if path != "edited":
                state = self._post(self._rest, "/send_message", message | {"code": code}).get("state")
            if state == "waiting":
                state = self._post(self._owner, f"/waiting/{code}/approve", {"text": final}).get("state")
            if state == "sent":
                self.told_sent.append(final)
                return

    def _post(self, client, path, body):
        with suppress(httpx2.TransportError):
            answer = client.post(path, json=body)
            if answer.status_code == httpx2.codes.INTERNAL_SERVER_ERROR:
                self.server_errors.append(path)
            return answer.json() if answer.is_success else {}
        return {}
