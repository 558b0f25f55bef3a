"""What other bridges do, behind the same SDK: SQLite with FTS5 and with LIKE; and a tool that does nothing."""

import sqlite3
import sys
from datetime import datetime
from zoneinfo import ZoneInfo

from mcp.server.mcpserver import MCPServer

from recado_core.http.server import server_for

ZONE = ZoneInfo("America/Sao_Paulo")
HITS = 20


def serve(path, port):
    database = sqlite3.connect(f"file:{path}?mode=ro", uri=True, check_same_thread=False)
    database.execute("PRAGMA cache_size = -131072")  # as much as Postgres has
    server = MCPServer("rivals", log_level="ERROR")

    def lines(source, order, values):
        query = f"SELECT number, at, author, content FROM {source} ORDER BY {order} DESC LIMIT {HITS}"
        return "\n".join(
            f"[{datetime.fromtimestamp(at, ZONE):%Y-%m-%d %H:%M}] #{number} {author}: {content}"
            for number, at, author, content in reversed(database.execute(query, values).fetchall())
        )

    @server.tool(structured_output=False)
    def empty() -> str:
        return ""

    # `words` is like `casa|casas azul`, with `_` for a space: each group must occur, in any of its forms.
    @server.tool(structured_output=False)
    def fts5(words: str) -> str:
        match = " AND ".join("(" + " OR ".join(f'"{form}"' for form in word.split("|")) + ")" for word in words.split())
        source = "message_words JOIN message ON id = message_words.rowid WHERE message_words MATCH ?"
        return lines(source, "message_words.rowid", [match])

    @server.tool(structured_output=False)
    def like(words: str) -> str:
        groups = [word.split("|") for word in words.split()]
        where = " AND ".join("(" + " OR ".join(["words LIKE ?"] * len(forms)) + ")" for forms in groups)
        return lines(
            f"message WHERE {where}", "id", [f"% {form.replace('_', ' ')} %" for forms in groups for form in forms]
        )

    app = server.streamable_http_app()
    app.router.routes += server.sse_app().routes
    server_for(app, ("127.0.0.1", port)).run()


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]))
