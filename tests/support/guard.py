"""The real guard on its sockets, over a test database, with a stand-in for the gateway and a clock that never waits."""

import itertools
import os
import tempfile
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from fastapi import FastAPI

from recado_core.api.gateway import Found, Outcome, Pairing, PairRequest, Recipient, SpoolPosition
from recado_core.api.guard import AgentGuard, BlockRequest, OwnerGuard, PrepareRequest, SendRequest
from recado_core.api.outgoing import GroupFacts, Outgoing, OutgoingFile
from recado_core.config.settings import Settings
from recado_core.config.stored_preferences import choose_preferences
from recado_core.errors import Refusal
from recado_core.events import Alias, Reaction
from recado_core.http.server import answer_refusals
from recado_core.identifiers import is_phone
from recado_core.people.tokens import digest_of
from recado_guard.context import Clock
from recado_guard.main import guarding
from tests.support.console import serving
from tests.support.samples import attachment, message
from tests.support.servers import AGENT_TOKEN
from tests.support.waiting import wait_for


class SkippingClock(Clock):
    """Sleeping moves it on at once. The scheduler runs only at `tick`."""

    def __init__(self):
        self._ticks_asked = self._ticks_begun = self._ticks_done = 0
        self.ahead, self.slept = timedelta(), []

    def now(self):
        return super().now() + self.ahead

    def sleep(self, seconds):
        self.slept.append(seconds)
        self.skip(seconds)

    def wait(self, stopping, seconds):
        self._ticks_done = self._ticks_begun
        while self._ticks_asked == self._ticks_begun:
            if stopping.wait(0.01):
                return True
        self._ticks_begun = self._ticks_asked
        return False

    def tick(self):
        """Run the scheduler once, and wait for it."""
        self._ticks_asked += 1
        wait_for(lambda: self._ticks_done == self._ticks_asked, "the scheduler")

    def skip(self, seconds):
        self.ahead += timedelta(seconds=seconds)


class StandInGateway:
    """What it sends is stored as ingest would. `on_typing` and `on_send` run inside those steps."""

    def __init__(self, db, clock):
        self._db, self._clock, self._ids = db, clock, itertools.count(1)
        self.reset()

    def reset(self):
        self.head = SpoolPosition(spool="spool", mark=0, state="connected", catching_up=False)
        self.sent, self.typing, self.looked_up, self.outcomes = [], [], [], []
        self.accounts = {}  # dialled address: Found. Any other number is on WhatsApp as itself.
        self.group, self.uploaded = GroupFacts(size=12, may_write=True), []
        self.on_typing = self.on_send = self.on_upload = lambda: None

    def app(self):
        app = FastAPI()
        answer_refusals(app)

        @app.get("/head")
        async def head() -> SpoolPosition:
            return self.head

        @app.post("/look-up")
        async def look_up(recipient: Recipient) -> Found:
            self.looked_up.append(jid := recipient.jid)
            return self.accounts.get(jid) or Found(on_whatsapp=True, **{"phone" if is_phone(jid) else "lid": jid})

        @app.post("/group")
        async def group(recipient: Recipient) -> GroupFacts:
            return self.group

        @app.post("/upload")
        def upload(file: OutgoingFile) -> OutgoingFile:
            self.on_upload()
            self.uploaded.append(file.sha256)
            return file.model_copy(update={"upload": f"uploaded {file.sha256}"})

        @app.post("/typing", status_code=204)
        def typing(recipient: Recipient) -> None:
            self.typing.append(recipient.jid)
            self.on_typing()

        @app.post("/send")
        def send(outgoing: Outgoing) -> Outcome:
            self.on_send()
            return self._send(outgoing)

        @app.get("/pairing")
        def pairing() -> Pairing:
            return Pairing(state=self.head.state)

        @app.post("/pairing")
        def pair(request: PairRequest) -> Pairing:
            return Pairing(state="unpaired", qr="a QR's text", code="ABCD-1234" if request.phone else "")

        return app

    def _send(self, outgoing):
        if self.head.state != "connected":
            raise Refusal("Not connected.", 503)
        outcome = self.outcomes.pop(0) if self.outcomes else Outcome(result="sent")
        if outcome.result != "failed":
            self.sent.append(outgoing)
        if outcome.result == "sent":
            outcome.message_id, outcome.head = f"SENT{next(self._ids)}", self.head
            at = int(self._clock.now().timestamp())
            kind = "location" if outgoing.attachment else "text"  # any kind but text will do
            sent = message(outgoing.jid, outgoing.text, id=outcome.message_id, from_me=True, at=at, kind=kind)
            if outgoing.is_reaction:
                sent = Reaction(chat=outgoing.jid, from_me=True, at=at, target=outgoing.quote.id, emoji=outgoing.text)
            self._db.store(sent)
        return outcome


class RunningGuard:
    def __init__(self, db, settings):
        self.db, self.settings, self.clock = db, settings, SkippingClock()
        self.gateway = StandInGateway(db, self.clock)
        self.agent, self.owner = AgentGuard(settings.socket("agent")), OwnerGuard(settings.socket("owner"))
        self._requests = {}

    def choose(self, **preferences):
        choose_preferences(self.db.admin, preferences)

    def token(self, name, reads=None, writes=None):
        """Returns its secret."""
        query = "INSERT INTO token (name, digest, reads, writes) VALUES (%s, %s, %s, %s)"
        self.db.admin.execute(query, [name, digest_of(f"secret-of-{name}"), reads, writes])
        return f"secret-of-{name}"

    def hears(self, chat, text="olá", lid=None, **fields):
        """A message arrives now. Returns its number."""
        arrived = message(chat, text, **{"at": int(self.clock.now().timestamp())} | fields)
        self.db.store(arrived, *([Alias(phone=chat, lid=lid)] if lid else []))
        return self.db.value("SELECT id FROM message WHERE wa_id = %s", [arrived.id])

    def hears_file(self, chat, kind="document", name="planta.pdf", size=1_260_000, **fields):
        """A message arrives with a file, which is fetched. Returns its number."""
        media_type = {"photo": "image", "voice": "audio", "sticker": "image"}.get(kind, kind)
        claim = attachment().model_copy(
            update={"sha256": os.urandom(32), "media_type": media_type, "file_name": name, "size": 1}
        )
        number = self.hears(chat, "a legenda original", kind=kind, attachment=claim, **fields)
        self.db.admin.execute("INSERT INTO file (sha256, size) VALUES (%s, %s)", [claim.sha256, size])
        fetched = "UPDATE attachment SET sha256 = %s, state = 'done' WHERE message_id = %s"
        self.db.admin.execute(fetched, [claim.sha256, number])
        return number

    def prepare(self, chat, text="combinado", token=AGENT_TOKEN, send_in=None, **more):
        """`send_in` is in seconds."""
        send_at = None if send_in is None else int(self.clock.now().timestamp()) + send_in
        preview = self.agent.prepare(token, PrepareRequest(chat=chat, text=text, send_at=send_at, **more))
        self._requests[preview.code] = token, SendRequest(code=preview.code, chat=chat, text=text)
        return preview

    def question(self, preview):
        return self.agent.question(*self._requests[preview.code])

    def send(self, preview, **changes):
        """As a client that cannot ask, unless given a `reply`."""
        token, request = self._requests[preview.code]
        return self.agent.send(changes.pop("token", token), request.model_copy(update=changes))

    def confirm(self, preview):
        """As a client whose user says yes."""
        return self.send(preview, reply="yes" if self.question(preview) else "none")

    def block(self, who, token=AGENT_TOKEN):
        return self.agent.block(token, BlockRequest(who=who))

    def waiting(self, chat, text="combinado"):
        """A message that waits for the owner."""
        return self.send(self.prepare(chat, text))

    @contextmanager
    def running(self):
        def answers():
            try:
                self.owner.blocked()
                self.agent.prepare("", PrepareRequest(chat="", text=""))
            except Refusal as refusal:
                return refusal.status == 401

        with guarding(self.settings, self.clock):
            wait_for(answers, "the guard")
            yield self


@contextmanager
def stopped_guard(db, **overrides):
    """Give it the `home` or `run_folder` of a console or an mcp service, and they reach it."""
    with tempfile.TemporaryDirectory(prefix="recado-test-") as home:
        settings = Settings(**{"home": Path(home), "database_url": db.url("guard")} | overrides)
        guard = RunningGuard(db, settings)
        with serving(guard.gateway.app(), settings.socket("gateway")):
            yield guard


@contextmanager
def running_guard(db, **overrides):
    with stopped_guard(db, **overrides) as guard, guard.running():
        yield guard
