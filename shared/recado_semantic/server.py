"""The search process: it answers its parent's requests, and ends when idle, so that its memory comes back."""

import json
import logging
import select
import sys

import psycopg

from recado_core.config.settings import Settings
from recado_core.db.connection import Connection, connect
from recado_core.logs import start_logging
from recado_core.people.tokens import act_as
from recado_semantic.encoder import Encoder
from recado_semantic.model import installed_model
from recado_semantic.protocol import REPLY, REQUEST, Ranking, SearchRequest
from recado_semantic.ranking import Ranker

log = logging.getLogger(__name__)

# Each statement is planned for its own words, and reads a few scattered pages through an index.
_SESSION = """SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
              SET effective_io_concurrency = 0; SET max_parallel_workers_per_gather = 0;
              SET statement_timeout = '20s'; SET default_transaction_read_only = on"""


class Server:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._connection: Connection | None = None
        self.ranker = Ranker()

    def answer(self, request: SearchRequest) -> Ranking | None:
        """Return None if the database cannot be reached."""
        if self.ranker.encoder is None and (folder := installed_model(self._settings)):
            self.ranker.encoder = Encoder(folder)
        for _attempt in range(2):  # the server may have restarted since the last request
            try:
                connection = self._connected()
                act_as(connection, request.token_digest)
                with connection.transaction():  # one snapshot, so every step sees the same chats and messages
                    return self.ranker.rank(connection, request)
            except psycopg.OperationalError:
                if self._connection and not self._connection.closed:
                    raise
        return None

    def _connected(self) -> Connection:
        if self._connection is None or self._connection.closed:
            self._connection = connect(self._settings.database_url)
            self._connection.prepare_threshold = None
            self._connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
            self._connection.execute(_SESSION)
        return self._connection


def main() -> None:
    start_logging("search")
    requests, replies = sys.stdin.buffer, sys.stdout.buffer
    sys.stdout = sys.stderr
    settings = Settings(**json.loads(requests.readline()))
    server = Server(settings)
    while line := requests.readline():
        try:
            replies.write(REPLY.dump_json(server.answer(REQUEST.validate_json(line))) + b"\n")
        except Exception:
            log.exception("A search by meaning met an error.")  # Python's own report could quote the question
            sys.exit(1)
        replies.flush()
        if not select.select([requests], [], [], settings.model_idle_seconds)[0]:
            break


if __name__ == "__main__":
    main()
