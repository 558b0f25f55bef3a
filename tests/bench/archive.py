"""Backup, restore, import and its undoing, export and forgetting on a large archive, each through its command."""

import os
import tempfile
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from recado_core.events import Alias, Message
from recado_core.identifiers import phone_jid
from tests.bench import corpus
from tests.support.archive_fixture import running_archive_services
from tests.support.samples import ANA_LID, message
from tests.support.servers import running_postgres

MESSAGES = int(os.environ.get("BENCH_MESSAGES", 1_000_000))
IMPORTED, UNLINKED = 50_000, 500
NUMBER = "5541990009999"
# Copies of the imported chat, under other people: far quicker than ingesting a million.
_MULTIPLY = """
    WITH people AS (
        INSERT INTO chat (jid) SELECT 5541980000000 + n || '@s.whatsapp.net' FROM generate_series(1, %s) n
        RETURNING id, jid
    ), addressed AS (INSERT INTO address SELECT jid, id FROM people)
    INSERT INTO message (at, chat_id, sender_id, from_me, wa_id, kind, origin, text, terms)
    SELECT at, people.id, CASE WHEN NOT from_me THEN people.id END, from_me, md5(wa_id), kind, 'history', text, terms
    FROM message, people ORDER BY message.id
"""
_WAIT_FOR_LOCK = """SELECT 1000 * date_part('epoch', clock_timestamp() - statement_timestamp()) AS ms
    FROM pg_advisory_xact_lock(hashtext('archive'))"""


@contextmanager
def timing(db, what):
    """Also how long a live message would have waited for the archive's lock meanwhile."""
    probe, waits, has_ended = db.connect(), [0.0], threading.Event()

    def keep_asking():
        while not has_ended.wait(0.01):
            waits.append(probe.execute(_WAIT_FOR_LOCK).fetchone().ms)

    thread, start = threading.Thread(target=keep_asking), time.perf_counter()
    thread.start()
    try:
        yield
    finally:
        seconds = time.perf_counter() - start
        has_ended.set()
        thread.join()
    waits.sort()
    lock = f"median {waits[len(waits) // 2]:.0f} ms, p95 {waits[len(waits) * 19 // 20]:.0f}, longest {waits[-1]:.0f}"
    print(f"{what}: {seconds:.1f} s (wait for the lock: {lock})", flush=True)


def main():
    texts = [event.text for event in corpus.events(IMPORTED) if isinstance(event, Message)]
    lines = (
        f"{datetime.fromtimestamp(1_700_000_000 + 600 * n, UTC):%d/%m/%Y %H:%M} - {('Ana', 'Marina')[n % 2]}: {text}\n"
        for n, text in enumerate(texts)
    )
    with (
        running_postgres(durable=True) as cluster,
        cluster.database() as db,
        running_archive_services(db) as archive_services,
        tempfile.TemporaryDirectory() as folder,
    ):

        def timed(what, *arguments):
            with timing(db, what):
                archive_services.run(*arguments)

        export, backup = archive_services.write("chat.txt", "".join(lines)), Path(folder, "backup")
        timed(f"import of {len(texts):,} lines", "import", export, "--chat", NUMBER)
        timed("undoing it", "imports", "undo", "1", "--yes")
        archive_services.run("import", export, "--chat", NUMBER)
        timed("importing what is already there", "import", export, "--chat", NUMBER)
        db.admin.execute(_MULTIPLY, [round(MESSAGES / len(texts)) - 1])
        db.admin.execute("ANALYZE")
        timed(f"backup of {db.value('SELECT count(*) FROM message'):,} messages", "backup", backup)
        with cluster.database() as empty_db, running_archive_services(empty_db, paired=False) as new_server:
            with timing(empty_db, f"restore of those {backup.stat().st_size / 1e6:.0f} MB into an empty archive"):
                new_server.run("restore", backup, "--yes")
            assert empty_db.value("SELECT count(*) FROM message") == db.value("SELECT count(*) FROM message")
        timed("export of the imported chat", "export", NUMBER, "--output", folder)
        db.store(*(message(ANA_LID, text) for text in texts[:UNLINKED]))
        with timing(db, f"a late link of that chat to {UNLINKED} messages under its LID"):
            db.store(Alias(phone=phone_jid(NUMBER), lid=ANA_LID))
        timed("forgetting it", "forget", NUMBER, "--yes")


if __name__ == "__main__":
    main()
