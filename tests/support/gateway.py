"""The real gateway process, against the loopback WhatsApp."""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
import psutil

from recado_core.config.settings import Settings
from tests.fake_whatsapp import FakeWhatsApp
from tests.support.waiting import wait_for

COMMAND = [sys.executable, "-c", "from recado_gateway.main import main; main()"]


class Gateway:
    """`wa` is WhatsApp's side, `api` a client of the control socket, and `log` the file that gets the output."""

    def __init__(self, wa, settings):
        self.wa, self.settings = wa, settings
        self.log = settings.home / "gateway.log"
        transport = httpx2.HTTPTransport(uds=str(settings.socket("gateway")))
        self.api = httpx2.Client(transport=transport, base_url="http://gateway", timeout=60, trust_env=False)
        self.process = None

    def environment(self):
        names = ("home", "run_folder", "redis_url", "backend", "min_free_mb")
        own = {f"RECADO_{name.upper()}": str(getattr(self.settings, name)) for name in names}
        return os.environ | self.wa.env() | own

    def start(self, until="connected", **environment):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(COMMAND, env=self.environment() | environment, stdout=log, stderr=log)
        if until:
            self.wait_for_state(until)

    def wait_for_state(self, state):
        """`connected` also waits for the messages that WhatsApp kept meanwhile."""

        def has_reached():
            assert self.process.poll() is None, self.log.read_text()
            with suppress(httpx2.TransportError):
                head = self.api.get("/head").json()
                return head["state"] == state and not head["catching_up"]

        wait_for(has_reached, f"the state {state}")

    def sessions(self):
        """The process that runs neonize, if there is one."""
        return psutil.Process(self.process.pid).children()

    def stop(self):
        """As a supervisor would. Returns the exit status."""
        self.process.terminate()
        return self.process.wait(30)

    def kill(self):
        """With its session process, as the end of a container would."""
        if self.process and self.process.poll() is None:
            doomed = psutil.Process(self.process.pid)
            doomed.suspend()
            for session in doomed.children():
                session.kill()
            self.process.kill()
            self.process.wait()


@contextmanager
def stopped_gateway(folder, redis_url, paired=True, **settings):
    Path(folder).mkdir(parents=True, exist_ok=True)
    # A socket's path must be short.
    with FakeWhatsApp(folder, timeout=60) as wa, tempfile.TemporaryDirectory(prefix="recado-test-") as run_folder:
        gateway = Gateway(wa, Settings(home=folder, run_folder=run_folder, redis_url=redis_url, **settings))
        if paired:
            wa.seed_session(gateway.settings.folder("gateway") / "session.db")
        try:
            yield gateway
        finally:
            gateway.kill()
            gateway.api.close()


@contextmanager
def running_gateway(folder, redis_url, **settings):
    """Paired and connected."""
    with stopped_gateway(folder, redis_url, **settings) as gateway:
        gateway.start()
        yield gateway
