import json
import threading
from contextlib import contextmanager

import pytest
from fastapi import FastAPI, Request, Response
from standardwebhooks import Webhook

from recado_console.api import webhooks as api
from recado_core.api.console import WebhookRequest
from recado_core.config.preferences import Preferences
from recado_core.errors import Refusal
from recado_core.events import Revoke
from recado_mcp import webhooks
from tests.support.archive_fixture import running_archive_services
from tests.support.console import serving
from tests.support.mcp_service import running_mcp_service
from tests.support.reading import days_ago, transcribe
from tests.support.samples import ANA, BRUNO, message, voice_note
from tests.support.waiting import wait_for


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    for name in ("POLL_SECONDS", "FIRST_RETRY_SECONDS", "LONGEST_RETRY_SECONDS"):
        monkeypatch.setattr(webhooks, name, 0.05)


@pytest.fixture
def mcp_service(db):
    with running_mcp_service(db) as mcp_service:
        yield mcp_service


class Receiver:
    def __init__(self):
        self.attempts, self.taken, self.failing = [], [], threading.Event()

    def texts(self):
        return [json.loads(body)["data"]["text"] for body, _headers in self.taken]


@contextmanager
def receiving():
    app, receiver = FastAPI(), Receiver()

    @app.post("/hook")
    async def hook(request: Request):
        receiver.attempts.append((await request.body(), dict(request.headers)))
        if receiver.failing.is_set():
            return Response(status_code=500)
        receiver.taken.append(receiver.attempts[-1])
        return Response(status_code=204)

    with serving(app, ("127.0.0.1", 0)) as (_host, port):
        receiver.url = f"http://127.0.0.1:{port}/hook"
        yield receiver


def add(db, url, token="agent"):
    return api.add_webhook(WebhookRequest(url=url, token=token), db.connect("console"), Preferences())


def listed(db):
    return api.list_webhooks(db.admin, Preferences())


def test_new_and_changed_messages_arrive_signed_and_old_history_does_not(mcp_service, db):
    db.store(message(text="antes"))
    with receiving() as receiver:
        verifier = Webhook(add(db, receiver.url).secret)
        db.store(message(text="de 2019", origin="history", at=days_ago(2000)), voice_note())
        wait_for(lambda: receiver.taken, "the voice note")
        transcribe(db, "bom dia")
        wait_for(lambda: len(receiver.taken) == 2, "its transcript")
    events = [verifier.verify(*delivery) for delivery in receiver.taken]
    assert [(event["type"], event["data"]["transcript"]) for event in events] == [
        ("message.new", ""),
        ("message.updated", "bom dia"),
    ]
    assert events[1]["data"] == mcp_service.json("read_messages")["messages"][-1]


def test_a_failing_address_gets_everything_in_order_after_a_restart_and_the_console_says_so(db):
    with receiving() as receiver:
        receiver.failing.set()
        add(db, receiver.url)
        with running_mcp_service(db):
            db.store(*(message(text=str(number)) for number in range(30)))
            wait_for(lambda: len(receiver.attempts) > 2, "retries")
        assert listed(db)[0].is_failing and "error 500" in listed(db)[0].sentence
        assert len({headers["webhook-id"] for _body, headers in receiver.attempts}) == 1
        db.store(message(text="30"))
        receiver.failing.clear()
        with running_mcp_service(db):
            wait_for(lambda: "30" in receiver.texts(), "the last message")
    assert receiver.texts() == [str(number) for number in range(31)]
    assert not listed(db)[0].is_failing


def test_nothing_out_of_scope_hidden_or_deleted_meanwhile_goes_out_and_a_revoked_token_stops_it(mcp_service, db):
    mcp_service.new_token(reads=[ANA])
    with receiving() as scoped, receiving() as whole:
        whole.failing.set()
        add(db, scoped.url, "scoped")
        add(db, whole.url)
        db.store(message(BRUNO, "do advogado"), message(ANA, "engano", id="A"))
        wait_for(lambda: scoped.taken and whole.attempts, "the first attempts")
        db.admin.execute("UPDATE chat SET hidden = true WHERE jid = %s", [BRUNO])
        db.admin.execute("UPDATE token SET revoked_at = now() WHERE name = 'scoped'")
        mcp_service.new_token()  # of the same name, and with every chat
        db.store(Revoke(chat=ANA, at=1, target="A"), message(ANA, "depois"))
        wait_for(lambda: b"engano" not in whole.attempts[-1][0] and b"advogado" not in whole.attempts[-1][0], "a retry")
        whole.failing.clear()
        wait_for(lambda: len(whole.taken) == 2, "the rest")
    assert (scoped.texts(), sorted(whole.texts())) == (["engano"], ["", "depois"])
    assert "revoked" in listed(db)[0].sentence


@pytest.mark.parametrize(("url", "token"), [("nas.lan/hook", "agent"), ("file:///x", "agent"), ("http://a.test", "x")])
def test_a_bad_address_or_token_is_refused(db, url, token):
    with pytest.raises(Refusal, match=r"http://|no token"):
        add(db, url, token)
    assert listed(db) == []


def test_a_restore_sends_a_webhook_nothing_old_and_makes_a_cursor_skip_nothing(mcp_service, db, cluster, tmp_path):
    old = [message(text=f"antiga {number}", at=days_ago(9)) for number in range(6)]
    with cluster.database() as old_db, running_archive_services(old_db) as old_server:
        old_db.store(*old)
        old_server.run("backup", tmp_path / "backup")
    with running_archive_services(db) as server, receiving() as receiver:
        receiver.failing.set()
        add(db, receiver.url)
        cursor = mcp_service.json("catch_up", since="now")["cursor"]
        db.admin.execute("SELECT nextval('change_number')")  # as a change that a later one replaced
        db.store(message(BRUNO, "atrasada", at=days_ago(1)))
        server.run("restore", tmp_path / "backup", "--yes")
        db.store(message(BRUNO, "nova"))
        receiver.failing.clear()
        wait_for(lambda: "nova" in receiver.texts(), "the last message")
    assert receiver.texts() == ["atrasada", "nova"]
    given = [it["text"] for it in mcp_service.json("catch_up", cursor=cursor)["messages"]]
    assert sorted(given) == [*(it.text for it in old), "atrasada", "nova"]
