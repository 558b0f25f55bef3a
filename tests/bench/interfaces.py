"""Every tool over REST, and every owner's route, command and console page, at 10,000 and 1,000,000 messages.

It works on a copy of the reading benchmark's archives, with a stand-in for the gateway and no pause for typing. What
takes as long as its data (import, forget, backup, restore) is in the archive benchmark. Speech and search by meaning
have their own.
"""

import itertools
import os
import random
import statistics
import subprocess
import time
from collections import defaultdict
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta

from recado_console.pages import all_pages
from recado_core.db.connection import connect
from recado_launcher.invocation import program
from tests.bench import corpus
from tests.bench.reading_cases import reads
from tests.bench.reading_data import datasets
from tests.support.console import Visitor, running_console
from tests.support.guard import running_guard
from tests.support.mcp_service import running_mcp_service
from tests.support.servers import Database

SIZES = (10_000, 1_000_000)
ROUNDS, WORST = 5, 3
COMMAND_LIMIT_MS = 500
STRANGER = "+55 41 98888-0000"
_LISTS = """status waiting scheduled sends blocked hidden tokens preferences vocabulary retranscription pairing
    assistant groups imports webhooks backup/summary"""


def main():
    with datasets(SIZES) as archives:
        small, large = map(measure, archives)
    print(f"{f'median of {ROUNDS}, ms':44}", *(f"{size:>10,}" for size in SIZES))
    for interface, names in itertools.groupby(large, lambda name: name[0]):
        print(interface)
        for name in names:
            print(f"  {name[1]:42} {small[name]:10.1f} {large[name]:10.1f}")
    print(f"\nThe worst at {SIZES[-1]:,}")
    for interface, names in itertools.groupby(large, lambda name: name[0]):
        worst = sorted(names, key=large.get, reverse=True)[:WORST]
        print(f"  {interface}:", "; ".join(f"{name[1]} {large[name]:.0f}" for name in worst))
    slow = [name[1] for name in large if name[0] == "Commands" and max(small[name], large[name]) > COMMAND_LIMIT_MS]
    print(f"Commands over {COMMAND_LIMIT_MS} ms: {', '.join(slow) or 'none'}")


def measure(archive):
    with (
        _copy_of(archive) as db,
        running_console(db) as console,
        running_guard(db, home=console.settings.home) as guard,
        running_mcp_service(db, home=console.settings.home) as mcp_service,
        Visitor(console.url) as browser,
    ):
        console.settings.mcp_port = mcp_service.settings.mcp_port
        guard.choose(approval="relay", max_chats_per_hour=60, min_seconds_between_sends=0)
        db.admin.execute("UPDATE bridge SET state = 'connected', beat_at = now() + interval '1 hour'")
        tour = Tour(archive.size, db, console, guard, mcp_service, browser.sign_in())
        for part in (tour.tools, tour.routes, tour.pages, tour.commands):
            for _round in range(ROUNDS):
                part()
    return {name: 1000 * statistics.median(seconds) for name, seconds in tour.seconds.items()}


@contextmanager
def _copy_of(archive):
    with connect(archive.url()) as admin:
        admin.execute("DROP DATABASE IF EXISTS interfaces")
        admin.execute(f"CREATE DATABASE interfaces TEMPLATE corpus{archive.size} STRATEGY FILE_COPY")
        try:
            with closing(Database(archive.postgres, "interfaces")) as db:
                yield db
        finally:
            admin.execute("DROP DATABASE interfaces WITH (FORCE)")


class Tour:
    """Each part undoes its changes, so that it can be repeated. Whatever takes a chat is given the largest."""

    def __init__(self, size, db, console, guard, mcp_service, browser):
        self.seconds = defaultdict(list)
        self._size, self._console, self._guard, self._mcp, self._browser = size, console, guard, mcp_service, browser
        self._rng, self._texts = random.Random(1), (f"resposta {number}" for number in itertools.count())
        self._jid, self._name = corpus.chats_of(size)[0]
        self._group = corpus.chats_of(size)[1][1]
        self._smallest = corpus.chats_of(size)[-1][0]
        self._oldest = db.value(
            "SELECT id FROM message WHERE chat_id = (SELECT id FROM chat WHERE jid = %s) ORDER BY at LIMIT 1",
            [self._jid],
        )
        self._voice_note = db.value("SELECT max(id) FROM message WHERE kind = 'voice'")
        db.admin.execute(
            """WITH heard AS (
                   UPDATE attachment SET state = 'done', sha256 = claimed_sha256 WHERE message_id = %s RETURNING sha256
               )
               INSERT INTO file (sha256, size, outcome, text) SELECT sha256, 1, 'transcript', 'bom dia' FROM heard""",
            [self._voice_note],
        )
        db.admin.execute(  # or its export would wait for a worker to fetch them
            """WITH expired AS (
                   UPDATE attachment SET state = 'expired', given_up_at = now() FROM message, chat
                   WHERE message.id = message_id AND chat.id IN (chat_id, sender_id) AND jid = %s
                   RETURNING message_id::text
               )
               DELETE FROM job WHERE kind = 'download' AND subject IN (TABLE expired)""",
            [self._smallest],
        )
        self._place = db.value("SELECT max(id) FROM message WHERE kind = 'location'")
        db.admin.execute(
            """UPDATE message SET detail = '{"latitude": "-25.4", "longitude": "-49.2"}' WHERE id = %s""", [self._place]
        )
        self._receiver = f"http://127.0.0.1:{mcp_service.settings.mcp_port}/healthz"  # removed before any delivery

    def tools(self):
        def call(name, tool, arguments):
            return self._request("Tools over REST", name, self._mcp.rest, "POST", tool, json=arguments).json()

        chat = {"chat": self._name}
        for name, (tool, arguments) in reads(self._size, self._rng).items():
            call(name, tool, arguments)
        call("search_messages", "search_messages", {"query": self._rng.choice(corpus.vocabulary()[0][:2000])})
        call("get_media", "get_media", {"message": self._voice_note})
        call("dismiss_follow_up", "dismiss_follow_up", chat)
        message = chat | {"text": next(self._texts)}
        code = call("prepare_message", "prepare_message", message)["code"]
        self._guard.clock.skip(5)
        call("send_message", "send_message", message | {"code": code})
        for name, more in {
            "an attachment": {"attach": self._place},
            "a reaction": {"react_to": self._oldest, "text": "👍"},
            "for later": {"send_at": "in 2 hours", "text": next(self._texts)},
        }.items():
            call(f"prepare_message, {name}", "prepare_message", chat | more)
        self._guard.owner.allow_group(corpus.chats_of(self._size)[1][0], True)
        call("prepare_message, to a group", "prepare_message", {"chat": self._group, "text": next(self._texts)})
        call("do_not_contact", "do_not_contact", {"chat": STRANGER})
        self._guard.owner.unblock(STRANGER)

    def routes(self):
        def call(route, body=None, *, at="", **options):
            method, path = route.split()[:2]
            path = path.replace("X", at)
            return self._request("The owner's routes", route, self._console.api, method, path, json=body, **options)

        chat = {"chat": self._name}
        for name in _LISTS.split():
            call(f"GET /{name}")
        call("GET /vocabulary for a chat", params=chat)
        call("GET /held", params=chat)
        call("GET /export of a small chat", params={"chat": self._smallest})
        call("POST /connect")
        call("POST /sign-in-links")
        call("POST /pairing", {})
        call("PATCH /preferences", {"transcribe_groups": False})
        call("PATCH /assistant", {"instructions": "Seja breve."})
        call("POST /hide", chat)
        call("POST /unhide", chat)
        call("POST /blocked", {"who": STRANGER})
        call("POST /blocked/list", content=STRANGER)
        call("POST /unblock", {"who": STRANGER})
        call("POST /tokens", {"name": (token := next(self._texts)), "chats": [self._name]})
        call("DELETE /tokens/X", at=token)
        call("POST /groups/allow", {"chat": self._group})
        call("POST /groups/deny", {"chat": self._group})
        webhook = call("POST /webhooks", {"url": self._receiver, "token": "agent"}).json()
        call("DELETE /webhooks/X", at=str(webhook["id"]))
        call("POST /vocabulary/words", {"text": "Batel: bateu"})
        call("PUT /vocabulary/words", {"text": ""})
        call("POST /vocabulary/packs", {"name": "obras-br"})
        call("DELETE /vocabulary", params={"name": "obras-br"})
        call("GET /waiting/X", at=(code := self._preview()))
        call("POST /waiting/X/approve", at=code)
        call("POST /waiting/X/decline", at=self._preview())

    def pages(self):
        paths = {page.path: page.path for page in all_pages()} | {
            "/pair/history": "/pair/history",
            "a waiting message": f"/waiting/{self._preview()}",
            "the largest chat": f"/chats/{self._jid}",
            "its oldest page": f"/chats/{self._jid}?at={self._oldest}",
            "a day in it": f"/chats/{self._jid}?day={datetime.now(UTC) - timedelta(500):%F}",
            "the largest group": f"/chats/{corpus.chats_of(self._size)[1][0]}",
            "search, a common word": "/chats/search?q=que",
            "search, a word found nowhere": "/chats/search?q=xilofonista&by=words",
        }
        for name, path in paths.items():
            self._request("Console pages", name, self._browser, "GET", path)

    def commands(self):
        def run(words, *more):
            with self._timing("Commands", words):
                done = subprocess.run([program(), *words.split(), *more], env=environment, capture_output=True)
            assert done.returncode == 0, (words, done.stderr)

        environment = os.environ | self._console.environment
        for words in ("--help", "--version", "status", "connect", "sends", "vocabulary", "token list"):
            run(words)
        for words in ("approve", "groups", "imports", "webhook list"):
            run(words)
        run("groups allow", self._group, "--yes")
        run("groups deny", self._group, "--yes")
        run("hide", self._name)
        run("unhide", self._name)
        run("block", STRANGER)
        run("unblock", STRANGER, "--yes")
        run("token create", token := next(self._texts), "--yes")
        run("token revoke", token, "--yes")
        run("vocabulary add", "Batel")
        run("vocabulary remove", "Batel")
        run("approve --yes", self._preview())
        run("export", self._smallest, "--output", "-")

    def _preview(self):
        return self._guard.prepare(self._jid, next(self._texts)).code

    def _request(self, interface, name, client, method, path, **options):
        with self._timing(interface, name):
            response = client.request(method, path, **options)
        assert response.is_success, (name, response.text)
        return response

    @contextmanager
    def _timing(self, *name):
        began = time.perf_counter()
        yield
        self.seconds[name].append(time.perf_counter() - began)
