"""The console service."""

import threading

import psycopg
from tenacity import retry, retry_if_exception_type, wait_fixed

from recado_console.http.sessions import BrowserSessions
from recado_core.config.settings import Settings, load_settings
from recado_core.db.connection import connect
from recado_core.logs import start_logging
from recado_core.render.qr import terminal_qr


def main() -> None:
    start_logging("console")
    settings = load_settings("console")
    threading.Thread(target=_print_sign_in_link, args=[settings], daemon=True).start()
    # Slow to import. The link goes first, so that a log's last QR code is the one for WhatsApp.
    from recado_console.app import create_app
    from recado_core.http.server import server_for

    server_for(create_app(settings), (settings.listen_address, settings.console_port)).run()


@retry(retry=retry_if_exception_type(psycopg.OperationalError), wait=wait_fixed(1))
def _print_sign_in_link(settings: Settings) -> None:
    """Print a link until the owner has signed in once. After that it would only let in whoever reads the log."""
    with connect(settings.database_url) as connection:
        sessions = BrowserSessions(connection, settings)
        if sessions.has_signed_in:
            print(
                f"Sign in at {settings.public_console_url} with the owner token, or run `recado connect`.", flush=True
            )
            return
        link = sessions.new_link()
    print(
        f"\nThis code opens Recado's console. Scan it with a camera, not with WhatsApp.\n{terminal_qr(link)}\n"
        f"Sign in to the console, once, within a day: {link}\n",
        flush=True,
    )
