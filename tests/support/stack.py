"""The whole product, as `recado up` runs it, on the loopback WhatsApp or the demo."""

import functools
import json
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx2
import psutil

from recado_core.config.settings import Settings
from recado_launcher.invocation import program
from recado_launcher.probe import answers
from recado_launcher.secrets import file_of
from tests.fake_whatsapp import FakeWhatsApp
from tests.support.agent import connected_agent
from tests.support.waiting import wait_for

MODEL = "openai/whisper-tiny"
AGENT_TOKEN, OWNER_TOKEN = "agent-token-of-the-stack", "owner-token-of-the-stack"
TOUR_ENDS = "Ctrl-C stops the demo"
_FETCH_MODEL = f"""
from recado_core.config.settings import Settings
from recado_speech import open_engine
open_engine(Settings(model={MODEL!r})).prepare()
"""
_SERVERS = {"postgres": "postgres", "valkey": "valkey-server"}


@functools.cache
def fetch_model():
    """Beforehand, since a stack on the loopback WhatsApp trusts that server's certificate and no other."""
    subprocess.run([sys.executable, "-c", _FETCH_MODEL], check=True)


def free_ports(count):
    with ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Stack:
    """Settings are named in lower case with no prefix, and None unsets one. `environment` holds them, to edit."""

    def __init__(self, folder, wa=None, *, recado=None, **settings):
        self.wa, self.recado, self.process = wa, str(recado or program()), None
        self._log = Path(folder, "up.log")
        ports = dict(zip(("mcp_port", "console_port", "flower_port", "webhook_port"), free_ports(4), strict=True))
        defaults = {"home": Path(folder, "home"), "model": MODEL, "search_model": "off", "locale": "en", **ports}
        settings = defaults | {"agent_token": AGENT_TOKEN, "owner_token": OWNER_TOKEN} | settings
        settings = {name: value for name, value in settings.items() if value is not None}
        self.settings = Settings(**settings)
        self.home, self.mcp_url = self.settings.home, self.settings.inner_url("mcp")
        self.console_url = self.settings.inner_url("console")
        self.flower_url = f"http://127.0.0.1:{self.settings.flower_port}"
        variables = {f"RECADO_{name.upper()}": str(value) for name, value in settings.items()}
        self.environment = os.environ | (wa.env() if wa else {}) | variables

    def start(self, *arguments, **process_options):
        """Returns at once: see `wait_until_open` and `wait_for_state`."""
        self.launch([self.recado, "up", *arguments], **process_options)

    def launch(self, command, **process_options):
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                command,
                env=self.environment,
                cwd=self._log.parent,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **process_options,
            )

    def stop(self):
        """With SIGTERM. Returns the exit status."""
        self.process.terminate()
        try:
            return self.process.wait(90)
        finally:
            self.process.kill()

    def wait_for(self, condition, what="a condition", seconds=120):
        """Like the plain one, but it gives up if the stack has ended, and its failure shows the log."""

        def check():
            assert self.process.poll() is None, "recado up has ended"
            return condition()

        try:
            return wait_for(check, what, seconds)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.log()[-6000:]}") from None

    def wait_until_open(self):
        for url in map(self.settings.inner_url, ("mcp", "console")):
            self.wait_for(lambda url=url: answers(url), url)

    def wait_for_state(self, state):
        self.wait_for(lambda: self.status().get("state") == state, f"the state {state}")

    def status(self):
        """As `recado status --json` gives it."""
        return json.loads(self.run("status", "--json", check=False).stdout or "{}")

    def log(self):
        return self._log.read_text(errors="replace")

    def run(self, *arguments, check=True, **options):
        """A `recado` command with the stack's environment. Options go to `subprocess.run`."""
        options = {"env": self.environment, "text": True, "timeout": 120, "cwd": self._log.parent} | options
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        done = subprocess.run([self.recado, *map(str, arguments)], capture_output=True, **options)
        assert not check or done.returncode == 0, f"recado {arguments[0]} failed: {done.stdout} {done.stderr}"
        return done

    def agent(self, token=AGENT_TOKEN, path="/sse", **client_options):
        """A context manager: one MCP session for many calls."""
        return connected_agent(self.mcp_url + path, token, **client_options)

    def call(self, tool, **arguments):
        """One tool call over /sse, in a session of its own. Returns the text."""
        with self.agent() as agent:
            return agent.call(tool, **arguments)

    def wait_to_read(self, words, **arguments):
        """Returns the first `read_messages` that holds the words, in any letter case."""
        with self.agent() as agent:

            def read():
                result = agent.result("read_messages", **arguments)
                return not result.is_error and words.lower() in (text := result.content[0].text).lower() and text

            return self.wait_for(read, f"a read with {words!r}")

    def owner(self):
        """An HTTP client for the console's routes."""
        headers = {"Authorization": f"Bearer {OWNER_TOKEN}"}
        return httpx2.Client(base_url=f"{self.console_url}/api", headers=headers, timeout=60)

    def processes(self):
        """All that `recado up` has started, and itself."""
        root = psutil.Process(self.process.pid)
        return [root, *root.children(recursive=True)]

    def pid(self, name):
        """Of a service, `postgres` or `valkey`. It waits for one that is being restarted."""

        def find():
            for child in psutil.Process(self.process.pid).children():
                with suppress(psutil.Error):
                    if child.cmdline()[-1:] == [name] or child.name() == _SERVERS.get(name):
                        return is_running(child) and child.pid
            return None

        return self.wait_for(find, f"the process of {name}")

    def run_folder(self):
        """Where the sockets are."""
        return Path(psutil.Process(self.pid("valkey")).cwd())

    def database_url(self):
        """Under the console's role, which sees every table."""
        return file_of(self.settings, "console", "database_url").read_text()


@contextmanager
def new_stack(whatsapp=True, **settings):
    """Not started yet. With `whatsapp`, `stack.wa` is a loopback WhatsApp with no device linked."""
    with ExitStack() as held:
        folder = held.enter_context(tempfile.TemporaryDirectory(prefix="recado-stack-"))
        stack = Stack(folder, held.enter_context(FakeWhatsApp(folder, timeout=90)) if whatsapp else None, **settings)
        if stack.settings.transcription == "local" and stack.settings.model == MODEL:
            fetch_model()
        try:
            yield stack
        finally:
            if stack.process:
                stack.stop()


@contextmanager
def running_stack(**settings):
    """Paired with the loopback WhatsApp, and connected. It starts sooner with `transcription="off"`."""
    with new_stack(**settings) as stack:
        (stack.home / "gateway").mkdir(parents=True)
        stack.wa.seed_session(stack.home / "gateway/session.db")
        stack.start()
        stack.wait_until_open()
        stack.wait_for_state("connected")
        yield stack


@contextmanager
def running_demo(**settings):
    with new_stack(whatsapp=False, **settings) as stack:
        stack.start("--demo")
        stack.wait_until_open()
        stack.wait_for_state("connected")
        yield stack
