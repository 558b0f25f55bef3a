"""Nothing private reaches a log or Flower, and nothing connects anywhere but WhatsApp and the model hub.

One stack lives through everything once. Its connections are only watched: by an audit hook in each Python process, by
a look at every process's sockets, and by the loopback WhatsApp's proxy, which notes each host that it refuses.
"""

import base64
import os
import re
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import httpx2
import psutil
import pytest

from recado_core.db.connection import connect, scalar
from tests.fake_whatsapp import HistorySync
from tests.fake_whatsapp.protos import Message
from tests.support.console import Visitor
from tests.support.documents import pdf
from tests.support.media import GARDEN
from tests.support.probes import redis_of, rest_of
from tests.support.stack import AGENT_TOKEN, OWNER_TOKEN, running_stack

MARKER, SPOKEN = "zebrafish", "yellow flowers"
ANA, BRUNO = "5541990000001", "5541990000002"
_HOOK = """
import os, sys

def note(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    with open({record!r}, "a") as record:
        print(host, file=record)

if "RECADO_HOME" in os.environ:
    sys.addaudithook(note)
"""


@dataclass
class Traces:
    log: str = ""
    flower: str = ""
    secrets: set = field(default_factory=set)
    hosts: set = field(default_factory=set)  # dialled or looked up
    listening: set = field(default_factory=set)


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    folder, traces = tmp_path_factory.mktemp("watch"), Traces()
    (folder / "sitecustomize.py").write_text(_HOOK.format(record=str(folder / "hosts")))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
        with running_stack(min_seconds_between_sends=0) as stack, watching_sockets(stack, traces):
            traces.secrets |= receive(stack) | secrets_on_disk(stack)
            use_as_agent(stack)
            use_as_owner(stack, folder)
            traces.flower = read_flower(stack)
            break_things(stack)
            stack.stop()
            traces.log = stack.log()
    traces.hosts |= {*(folder / "hosts").read_text().split(), *stack.wa.refused_hosts}
    return traces


@contextmanager
def watching_sockets(stack, traces):
    """This sees Postgres, Valkey and the libraries in Go and C too."""
    has_ended = threading.Event()

    def watch():
        while not has_ended.wait(0.5):
            with suppress(psutil.Error):
                for socket in (each for process in stack.processes() for each in process.net_connections()):
                    if socket.raddr:
                        traces.hosts.add(socket.raddr.ip)
                    elif socket.status == psutil.CONN_LISTEN:
                        traces.listening.add(socket.laddr.ip)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        has_ended.set()
        watcher.join()


def receive(stack):
    """Returns the media keys and links, in each spelling that a log might give them."""
    wa, words = stack.wa, f"{MARKER} https://{MARKER}.invalid/x"
    wa.person(ANA, f"Ana {MARKER}")
    wa.save_contacts({BRUNO: f"Bruno {MARKER}"})
    stack.run("vocabulary", "add", f"Senhor {MARKER}")
    files = [
        wa.voice_note(GARDEN, seconds=4),
        *(wa.voice_note(f"{words} {number}".encode(), seconds=4) for number in range(3)),
        wa.voice_note(b"OggS" + words.encode(), seconds=4),
        wa.media("image", words.encode(), caption=words),
        wa.media("document", pdf(MARKER), fileName=f"{MARKER}.pdf"),
        wa.media("document", b"%PDF-1.7 " + words.encode(), fileName=f"{MARKER} 2.pdf"),
    ]
    wa.fail_media(files[1], 410)
    wa.fail_media(files[2], 503, times=1)
    for content in (words, f"{words}\0", *files, Message(contactMessage={"displayName": MARKER, "vcard": words})):
        wa.deliver(ANA, content)
    wa.deliver(ANA, words, group=wa.group(f"Obra {MARKER}", [ANA]))
    wa.deliver(BRUNO, words, garbled=True)
    wa.deliver(BRUNO, words, at=2**50)
    history = HistorySync(syncType=HistorySync.FULL)
    row = history.conversations.add(ID=f"{MARKER}@nowhere", name=MARKER).messages.add().message
    row.key.ID, row.message.conversation = MARKER, words
    wa.history(history)
    stack.wait_to_read(SPOKEN, chat=ANA)
    media = [content.ListFields()[0][1] for content in files]
    spellings = (bytes.hex, lambda key: base64.b64encode(key).decode(), lambda key: repr(key)[2:-1])
    return {spell(each.mediaKey) for each in media for spell in spellings} | {each.directPath for each in media}


def secrets_on_disk(stack):
    return {path.read_text() for path in (stack.home / "setup").iterdir()} | {AGENT_TOKEN, OWNER_TOKEN}


def use_as_agent(stack):
    with stack.agent() as agent, rest_of(stack) as rest:
        assert MARKER in agent.call("search_messages", query=MARKER)
        numbers = re.findall(r"#(\d+) .*\[(?:photo|document)", agent.call("read_messages", chat=ANA))
        assert any(MARKER in str(agent.result("get_media", message=int(number)).content) for number in numbers[::-1])
        for tool in ("read_messages", "search_messages", "get_media", "send_message", MARKER):
            for arguments in ({"chat": MARKER * 2}, {"query": "\0" + MARKER, "cursor": MARKER}, {MARKER: [MARKER]}):
                with suppress(Exception):
                    agent.result(tool, **arguments)
                assert rest.get(f"/{tool}", params=arguments).is_client_error
        for path in ("/mcp", "/api/read_messages", f"/messages/?session_id={MARKER}"):
            for body in (f'{{"{MARKER}', f'{{"jsonrpc": "2.0", "id": 1, "method": "{MARKER}", "params": "{MARKER}"}}'):
                headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
                assert rest.post(stack.mcp_url + path, content=body, headers=headers).is_client_error
        assert rest.get("/list_chats", headers={"Authorization": f"Bearer {MARKER}"}).status_code == 401

        stack.wa.fail_next_send(463)
        for chat, arrivals in ((BRUNO, stack.wa.rejected), (ANA, stack.wa.sent)):
            message = {"chat": chat, "text": f"{MARKER} https://{MARKER}.invalid/{chat}"}
            code = rest.post("/prepare_message", json=message).json()["code"]
            assert agent.refusal("send_message", code=code, chat=chat, text=MARKER)
            stack.run("approve", code, "--yes", check=False)
            assert MARKER in arrivals[0].text
        agent.call("do_not_contact", chat=BRUNO, reason=MARKER)


def use_as_owner(stack, folder):
    (export := folder / f"{MARKER}.txt").write_text(f"{MARKER}: not an export\n")
    assert stack.run("import", export, "--chat", ANA, check=False).returncode
    with stack.owner() as api, Visitor(stack.console_url) as browser:
        assert api.post("/restore", content=MARKER).is_client_error
        assert api.post("/hide", json={"chat": {MARKER: MARKER}}).is_client_error
        browser.post("/sign-in", data={"password": MARKER})
        assert MARKER in browser.sign_in(OWNER_TOKEN).read("/chats/search", q=MARKER)
        assert browser.get(f"/chats/{MARKER}", params={"at": MARKER}).is_client_error


def read_flower(stack):
    with httpx2.Client(base_url=stack.flower_url, auth=("", OWNER_TOKEN), verify=False, timeout=30) as flower:
        tasks = flower.get("/api/tasks").raise_for_status().json()
        workers = flower.get("/api/workers", params={"refresh": 1}).raise_for_status().json()
        paths = ["/", "/tasks", "/broker", "/metrics", "/workers?json=1", "/api/queues/length"]
        paths += [f"/task/{id}" for id in tasks] + [f"/worker/{name}" for name in workers]
        assert workers and {"download", "transcribe", "extract", "import"} <= {task["name"] for task in tasks.values()}
        return "\n".join([str(tasks), str(workers), *(flower.get(path).text for path in paths)])


def break_things(stack):
    """Errors that nobody foresaw, whose own words quote the row or the event."""
    with redis_of(stack) as redis, connect(stack.database_url()) as connection, rest_of(stack) as rest:
        redis.xadd("recado:heartbeats", {"json": MARKER})
        redis.xadd("recado:batches:history", {"spool": "x", "floor": 0, "start": 0, "end": 1, "lines": MARKER})
        stack.wait_for(
            lambda: scalar(connection, "SELECT count(*) FROM dead_letter WHERE payload = %s", [MARKER.encode()])
        )
        with pytest.raises(Exception, match=MARKER):
            connection.execute(f"SELECT '{MARKER}'::int")
        connection.execute("UPDATE preference SET chosen = jsonb_build_object('timezone', %s::text)", [MARKER])
        rest.get("/search_messages", params={"query": MARKER})
        with stack.owner() as api:
            api.get("/held", params={"chat": MARKER})


@pytest.mark.parametrize(("place", "sign_of_life"), [("log", "ValidationError"), ("flower", "transcribe")])
def test_no_text_name_transcript_token_or_media_key_shows(traces, place, sign_of_life):
    shown = getattr(traces, place)
    private = {MARKER, SPOKEN, ANA, BRUNO, *traces.secrets}
    assert sign_of_life in shown
    assert [line for line in shown.lower().splitlines() if any(word.lower() in line for word in private)] == []


def test_nothing_listens_or_connects_beyond_this_machine(traces):
    """WhatsApp is on loopback here, and the model was fetched beforehand."""
    assert traces.hosts == traces.listening == {"127.0.0.1"}
