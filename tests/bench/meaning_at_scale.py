"""Search by meaning with the Portuguese set among 1,000,000 other messages: recall, time, and the cost of indexing.

The others are the reading benchmark's words at their real frequencies. Embedding them would take most of an hour, and
they mean nothing, so each takes its bits at random from two of 21,000 real posts' embeddings. The cost of indexing is
measured on a sample. BENCH_SIZE sets another size.
"""

import os
import statistics
import time
from functools import partial

import numpy as np
import psutil

from recado_core import archive
from recado_core.db.connection import scalar
from recado_semantic.encoder import EMBEDDING_BYTES, to_bits
from recado_semantic.indexing import embed_newest, queue_new_messages
from tests.bench import meaning_data
from tests.bench.meaning import RememberingEncoder, ask_all
from tests.bench.reading_data import datasets
from tests.support.embeddings import embed_all, real_encoder
from tests.support.mcp_service import running_mcp_service
from tests.support.servers import Database

_SAMPLE = 5000  # messages


def main():
    size, encoder = int(os.environ.get("BENCH_SIZE", 1_000_000)), RememberingEncoder()
    with datasets([size]) as (dataset,):
        admin = Database(dataset.postgres, "postgres").admin
        if not scalar(admin, "SELECT 1 FROM pg_database WHERE datname = %s", [f"meaning{size}"]):
            admin.execute("DROP DATABASE IF EXISTS draft")
            admin.execute(f"CREATE DATABASE draft TEMPLATE corpus{size} STRATEGY FILE_COPY")
            _prepare(draft := Database(dataset.postgres, "draft"), encoder)
            draft.close()
            admin.execute(f"ALTER DATABASE draft RENAME TO meaning{size}")
        db = Database(dataset.postgres, f"meaning{size}")
        _measure_searches(db, size)
        _measure_indexing(db)


def _prepare(db, encoder):
    pool, rng = to_bits(encoder.encode(meaning_data.posts())), np.random.default_rng(1)
    encoder.save()
    numbers = scalar(db.admin, "SELECT array_agg(id ORDER BY at DESC) FROM message WHERE terms <> ''")
    first, second = pool[rng.integers(len(pool), size=(2, len(numbers)))]
    chosen = rng.integers(256, size=(len(numbers), EMBEDDING_BYTES), dtype=np.uint8)
    with db.admin.cursor().copy("COPY embedding (message_id, start, bits) FROM STDIN") as copy:
        for number, bits in zip(numbers, first & chosen | second & ~chosen, strict=True):
            copy.write_row((number, 0, bytes(bits)))
    db.admin.execute("UPDATE embedding_state SET queued_up_to = (SELECT max(id) FROM message)")
    db.admin.execute("""UPDATE preference SET chosen = chosen || '{"locale": "pt_BR"}'""")
    db.store(*meaning_data.portuguese().events())
    embed_all(db, encoder)
    db.admin.execute("VACUUM ANALYZE")


def _measure_searches(db, size):
    with running_mcp_service(db) as mcp_service:
        call = partial(mcp_service.json, "search_by_meaning")
        start = time.perf_counter()
        call(question="primeira pergunta")
        print(f"The first call, which loads the model and {size:,} embeddings: {time.perf_counter() - start:.1f} s")
        (searcher,) = (it for it in psutil.Process().children() if "recado_semantic.server" in it.cmdline())
        print(f"{'':16}{'evidence found, %':>18}{'median, ms':>12}{'p95, ms':>9}")
        for name, questions in (("pt", "questions"), ("pt-own-words", "questions_in_own_words")):
            recall, times = ask_all(call, db.admin, meaning_data.portuguese(questions))
            print(
                f"{name:16}{recall:18.0f}{statistics.median(times):12.0f}{statistics.quantiles(times, n=20)[-1]:9.0f}"
            )
        print(f"The search process holds {searcher.memory_full_info().pss / 1e6:.0f} MB (PSS)")


def _measure_indexing(db):
    """Embed the newest messages afresh, and take it back. Both this process's time and Postgres's count."""
    connection, encoder = db.connect(), real_encoder()
    server, writing = psutil.Process(connection.info.backend_pid), partial(archive.writing, connection)
    with connection.transaction(force_rollback=True):
        (first,) = connection.execute(
            "SELECT max(id) - %s FROM message WHERE wa_id NOT LIKE 'SET%%'", [_SAMPLE]
        ).fetchone()
        connection.execute("DELETE FROM embedding WHERE message_id > %s", [first])
        connection.execute("UPDATE embedding_state SET queued_up_to = %s", [first])
        count = scalar(connection, "SELECT count(*) FROM message WHERE id > %s", [first])
        start = time.process_time() + sum(server.cpu_times()[:2])
        queue_new_messages(connection, writing)
        while embed_newest(connection, encoder, writing):
            pass
        seconds = time.process_time() + sum(server.cpu_times()[:2]) - start
    print(
        f"Indexing {count:,} messages took {seconds:.1f} s of CPU: {seconds / count * 1e6 / 60:.0f} minutes a million"
    )


if __name__ == "__main__":
    main()
