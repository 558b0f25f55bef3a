"""The real assistant, console, MCP service and guard. Only the gateway and the model are stand-ins."""

import json
import shutil
from contextlib import ExitStack, contextmanager

import pytest
from anyio.from_thread import start_blocking_portal

from recado_assistant.service import Assistant, Intervals
from recado_core.events import Contact
from tests.support.console import running_console, serving
from tests.support.endpoint import KEY, Script
from tests.support.guard import running_guard
from tests.support.mcp_service import running_mcp_service
from tests.support.samples import ACCOUNT, ANA, ANA_LID, BRUNO, BRUNO_LID
from tests.support.waiting import wait_for

QUICK = Intervals(check_in=0.15, list_models=0.5, watch=0.1, burst=0.4, retry=0.3)


class World:
    def __init__(self, guard, console, mcp_service, script, settings):
        self.guard, self.api, self.mcp_service, self.script, self.settings = (
            guard,
            console.api,
            mcp_service,
            script,
            settings,
        )
        self.console, self.hears = console, guard.hears
        guard.clock.sleep = lambda seconds: None  # the assistant reads the real time off the messages

    @property
    def sent(self):
        return [(outgoing.jid, outgoing.text) for outgoing in self.guard.gateway.sent]

    def allow(self, chat, **rights):
        self.api.post("/assistant/senders", json={"chat": chat, **rights}).raise_for_status()

    def state(self):
        return self.api.get("/assistant").json()

    def wait_until_handled(self, number):
        """Until the assistant has decided about that message."""
        file = self.settings.folder("assistant") / "memory.json"

        def handled():
            return file.exists() and [chat["handled"] for chat in json.loads(file.read_text())["chats"].values()]

        wait_for(lambda: max(handled() or [0]) >= number, "the assistant's decision")

    @contextmanager
    def running(self, **overrides):
        with start_blocking_portal() as portal:
            task = portal.start_task_soon(Assistant(self.settings.model_copy(update=overrides), QUICK).run)
            try:
                yield
            finally:
                task.cancel()


@pytest.fixture(scope="session")
def shared_world(cluster):
    with ExitStack() as held:
        db, script = held.enter_context(cluster.database()), Script()
        _, port = held.enter_context(serving(script.app(), ("127.0.0.1", 0)))
        guard = held.enter_context(running_guard(db))
        shared = {"home": guard.settings.home, "assistant_url": f"http://127.0.0.1:{port}/v1"}
        console = held.enter_context(running_console(db, assistant_token="token-of-the-assistant", **shared))
        mcp_service = held.enter_context(running_mcp_service(db, **shared))
        own = {"mcp_port": mcp_service.settings.mcp_port, "assistant_key": KEY, "database_url": "", "owner_token": ""}
        yield World(guard, console, mcp_service, script, console.settings.model_copy(update=own | {"agent_token": ""}))


@pytest.fixture
def world(shared_world):
    world, db = shared_world, shared_world.guard.db
    db.admin.execute(
        """DELETE FROM token WHERE name <> 'agent'; DELETE FROM preview; DELETE FROM audit; DELETE FROM message;
           DELETE FROM file; DELETE FROM do_not_contact; UPDATE chat SET hidden = false;
           UPDATE assistant SET model = 'small', instructions = '', seen_at = NULL, report = '{}'"""
    )
    shutil.rmtree(world.settings.folder("assistant"), ignore_errors=True)
    world.guard.gateway.reset()
    world.guard.choose(locale="en", min_seconds_between_sends=0)
    world.script.answers, world.script.requests = [], []
    db.store(ACCOUNT, Contact(jid=ANA, at=0, saved_name="Ana Souza"), Contact(jid=BRUNO, at=0, saved_name="Bruno"))
    world.hears(ANA, "conversa antiga", lid=ANA_LID, at=1_700_000_000)
    world.hears(BRUNO, "segredo do Bruno", lid=BRUNO_LID, at=1_700_000_000)
    return world
