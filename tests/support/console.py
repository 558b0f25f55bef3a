"""The console on a real port, over a test database."""

import re
import tempfile
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from html import unescape
from pathlib import Path

import httpx2
from typer.testing import CliRunner

from recado_console.app import create_app
from recado_core.config.settings import Settings
from recado_core.http.server import server_for
from recado_core.i18n import use_locale
from tests.support.servers import AGENT_TOKEN
from tests.support.waiting import wait_for

OWNER_TOKEN = "owner-token-for-tests"


class Visitor(httpx2.Client):
    """As much of a browser as forms need: cookies, redirects and the page's CSRF token."""

    def __init__(self, url, **options):
        super().__init__(base_url=url, follow_redirects=True, trust_env=False, verify=False, timeout=60, **options)

    def sign_in(self, password=OWNER_TOKEN):
        self.csrf = re.search(
            r'name="csrf" value="(\w+)"', self.post("/sign-in", data={"password": password, "next": "/more"}).text
        )[1]
        return self

    def read(self, path, **query):
        response = self.get(path, params=query or None)
        assert response.status_code == 200, words_on(response)
        return words_on(response)

    def submit(self, path, /, back="/more", files=None, **fields):
        """Returns the words on the page that it leads to."""
        return words_on(self.post(path, data={"csrf": self.csrf, "back": back} | fields, files=files))


def words_on(response):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", response.text.partition("<main")[2].partition(">")[2])).split())


def finished(stack, owner, path, files=None, **fields):
    """The page of the job that this form starts, once it has ended."""
    page = owner.post(path, data={"csrf": owner.csrf} | fields, files=files).url
    stack.wait_for(lambda: "Working on it" not in owner.read(page), "the job", 30)
    return owner.get(page)


@dataclass
class RunningConsole:
    settings: Settings
    api: httpx2.Client  # with the owner's token; paths are relative to /api

    @property
    def url(self):
        return self.settings.inner_url("console")

    @property
    def environment(self):
        """What points the CLI at this console."""
        names = ("home", "console_port", "mcp_port", "owner_token")
        return {f"RECADO_{name.upper()}": str(getattr(self.settings, name)) for name in names}

    def run(self, commands, *arguments, **options):
        """A `typer.Typer`'s command, in this process. A refusal is the result's `exception`."""
        with use_locale("en"):  # which undoes the language that the command takes up
            return CliRunner().invoke(commands, list(map(str, arguments)), env=self.environment, **options)


@contextmanager
def serving(app, address):
    """In a thread. Yields the address that it got."""
    server = server_for(app, address)
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        wait_for(lambda: server.started or not thread.is_alive(), "a server")
        yield server.servers[0].sockets[0].getsockname()
    finally:
        server.should_exit = True
        thread.join()


@contextmanager
def running_console(db, **overrides):
    with tempfile.TemporaryDirectory(prefix="recado-test-") as home:
        values = {"home": Path(home), "database_url": db.url("console")}
        settings = Settings(**values | {"owner_token": OWNER_TOKEN, "agent_token": AGENT_TOKEN} | overrides)
        with serving(create_app(settings), ("127.0.0.1", 0)) as (_, settings.console_port):
            base_url, headers = f"{settings.inner_url('console')}/api", {"Authorization": f"Bearer {OWNER_TOKEN}"}
            with httpx2.Client(base_url=base_url, headers=headers, trust_env=False, verify=False, timeout=60) as api:
                yield RunningConsole(settings, api)
