"""Under the mcp role and its views, no read may pass over the archive: Postgres counts the rows that each visits."""

from contextlib import contextmanager, nullcontext

from recado_core.config.settings import Settings
from recado_core.db.connection import open_pool, scalar
from recado_core.people.tokens import digest_of
from recado_mcp.auth import Caller
from recado_mcp.changes import ChangeListener
from recado_mcp.definition import Call
from recado_mcp.request_state import Archive
from recado_mcp.toolsets import toolset_named
from tests.support.servers import AGENT_TOKEN

MESSAGES = 40_000
# The wide token has a page from each of its hundred chats to choose from, and may search all 10,000 of their messages.
MOST_VISITS = {AGENT_TOKEN: 4000, "scoped": 4000, "wide": 15_000}
SMALL, GROUP = "5541990000200@s.whatsapp.net", "2@g.us"
WIDE = ",".join(f"{5541990000000 + n}@s.whatsapp.net" for n in range(100, 201))
_CHATS = f"""
    INSERT INTO chat (jid, saved_name, hidden)
    SELECT CASE n WHEN 2 THEN '{GROUP}' ELSE 5541990000000 + n || '@s.whatsapp.net' END, 'Pessoa ' || n, n = 7
    FROM generate_series(1, 200) n;
    INSERT INTO chat (jid, chosen_name) SELECT n || '@lid', 'Visitante ' || n FROM generate_series(1, 20) n;
    INSERT INTO address SELECT jid, id FROM chat;
    INSERT INTO token (name, digest, reads) VALUES ('scoped', '{digest_of("scoped")}', '{{{SMALL},{GROUP}}}'),
        ('wide', '{digest_of("wide")}', '{{{WIDE},{GROUP}}}');
    ALTER TABLE message SET (autovacuum_enabled = false);
"""
# Half are in one chat. `par` and `impar` are both common, and never together.
_MESSAGES = f"""
    INSERT INTO message (at, chat_id, sender_id, from_me, wa_id, kind, origin, text, terms)
    SELECT now() - ({MESSAGES} - n) * interval '10 minutes', chat,
        CASE chat WHEN 2 THEN 3 + n %% 7 ELSE chat END, false, n,
        CASE WHEN n %% 500 = 0 THEN 'photo' WHEN n %% 199 = 0 THEN 'poll' ELSE 'text' END,
        'live', words, to_tsvector('simple', words)
    FROM generate_series(%s::int, %s::int) n,
        LATERAL (SELECT CASE WHEN n = 1 THEN 200 WHEN n %% 2 = 0 THEN 1 ELSE 2 + n %% 199 END AS chat) c,
        concat_ws(' ', 'que', CASE n %% 3 WHEN 0 THEN 'par' ELSE 'impar' END, CASE WHEN n < 9 THEN 'calha' END) words
"""
_VISITED = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'message'"
CALLS = [
    *(("search_messages", {"query": query}) for query in ("que", "calha", "par impar", "calia", "nenhures", "quee")),
    *(("search_messages", {"query": "que", name: value}) for name, value in (("kind", "photo"), ("sender", SMALL))),
    ("search_messages", {"query": "nenhures", "sender": "Pessoa 200", "kind": "voice"}),
    ("search_messages", {"query": "calha", "chat": SMALL}),
    ("search_messages", {"query": "que", "before": "200d"}),
    ("read_messages", {}),
    ("read_messages", {"chat": SMALL, "before": "100d"}),
    ("read_messages", {"after": "100d"}),
    ("read_messages", {"around": 1}),
    ("last_interaction", {"chat": SMALL}),
    ("list_chats", {}),
    ("list_chats", {"query": "Pessoa"}),
    ("list_chats", {"query": "Visitante"}),
    *(("chat_info", {"chat": chat}) for chat in (GROUP, SMALL)),
    ("search_messages", {"kind": "poll"}),
    ("list_follow_ups", {"who": "waiting_for_me"}),
    ("list_follow_ups", {"who": "i_promised", "days": 3650}),
    ("briefing", {}),
    ("catch_up", {"since": "200d"}),
    ("bridge_status", {}),
]


def visits(archive, token):
    """How many messages each call visited."""
    toolset, digest = toolset_named("recado"), digest_of(token)
    call = Call(Settings(), toolset, archive, Caller(token, digest, archive.request_state(digest)))
    counts = {}
    # The counters are exact within a transaction, so every statement goes through this one.
    with archive.seen_by(digest) as connection, connection.transaction():
        call.database = lambda: nullcontext(connection)
        archive.follow_ups.open_chats(connection, digest)  # a token's first call reads the end of every chat
        for name, arguments in CALLS:
            before = scalar(connection, _VISITED)
            toolset.tools[name].run(call, arguments)
            counts[f"{token}: {name} {arguments}"] = scalar(connection, _VISITED) - before
    return counts


def assert_quick(archive):
    for token, most in MOST_VISITS.items():
        counts = visits(archive, token)
        assert max(counts.values()) > 0
        assert not {call: rows for call, rows in counts.items() if rows > most}


@contextmanager
def grown_from(cluster, few):
    """Statistics and plans were made while the archive was tiny."""
    with cluster.database() as db, open_pool(db.url("mcp"), 1) as pool:
        archive = Archive(pool, ChangeListener(db.url("mcp")))
        db.admin.execute(_CHATS)
        db.admin.execute(_MESSAGES, [1, few])
        db.admin.execute("ANALYZE")
        assert_quick(archive)
        db.admin.execute(_MESSAGES, [few + 1, MESSAGES])
        yield db, archive


def test_no_read_visits_more_than_a_few_thousand_messages_even_before_statistics_catch_up(cluster):
    with grown_from(cluster, 500) as (db, archive):
        assert_quick(archive)
        db.admin.execute("ANALYZE")
        assert_quick(archive)


def test_reads_are_quick_once_ingest_has_noticed_a_first_sync_into_a_near_empty_archive(cluster):
    with grown_from(cluster, 1) as (db, archive), db.connect("ingest") as ingest:
        ingest.execute("SELECT refresh_early_statistics()")
        assert_quick(archive)
