"""The mcp service's entry point."""

import gc

from recado_core.config.settings import load_settings
from recado_core.db.connection import open_pool
from recado_core.http.server import server_for
from recado_core.logs import start_logging
from recado_mcp.app import create_app

CONNECTIONS = 4


def main() -> None:
    start_logging("mcp")
    settings = load_settings("mcp")
    with open_pool(settings.database_url, CONNECTIONS) as pool:
        app = create_app(settings, pool)
        gc.freeze()  # or each full collection would walk all that was imported, in the middle of a call
        server_for(app, (settings.listen_address, settings.mcp_port)).run()
