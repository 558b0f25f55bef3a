"""The guard service."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from recado_core.config.settings import Settings, load_settings
from recado_core.db.connection import open_pool
from recado_core.http.server import server_for
from recado_core.logs import start_logging
from recado_guard.context import Clock, Dependencies
from recado_guard.gateway import GatewayClient
from recado_guard.lid_look_ups import LidLookUps
from recado_guard.routes import agent_app, owner_app
from recado_guard.scheduler import Scheduler
from recado_guard.service import SendService

POOL_SIZE = 10


def main() -> None:
    start_logging("guard")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    settings, clock = load_settings("guard"), Clock()
    with guarding(settings, clock) as broken, open_pool(settings.database_url, 1) as pool:
        look_ups = LidLookUps(Dependencies(pool, GatewayClient(settings.socket("gateway")), clock))
        threading.Thread(target=look_ups.run, args=[broken], name="LID look-ups", daemon=True).start()
        broken.wait()
    sys.exit("A socket of the guard could not be served.")


@contextmanager
def guarding(settings: Settings, clock: Clock) -> Iterator[threading.Event]:
    """Serve both sockets and run the scheduler, each in a thread. The event is set if either server ends."""
    ended = threading.Event()
    with open_pool(settings.database_url, POOL_SIZE) as pool:
        deps = Dependencies(pool, GatewayClient(settings.socket("gateway")), clock)
        service = SendService(deps)
        servers = [
            server_for(agent_app(deps, service), settings.socket("agent")),
            server_for(owner_app(deps, service), settings.socket("owner")),
        ]

        def serve(place: int) -> None:
            try:
                servers[place].run()
            finally:
                ended.set()

        threads = [threading.Thread(target=serve, args=[place], daemon=True) for place in range(len(servers))]
        threading.Thread(target=Scheduler(deps, service).run, args=[ended], name="scheduler", daemon=True).start()
        try:
            for thread in threads:
                thread.start()
            yield ended
        finally:
            ended.set()
            service.stop()
            for server in servers:
                server.should_exit = True
            for thread in threads:
                thread.join(timeout=3)
