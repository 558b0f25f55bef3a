"""Embeddings through an archive's life: an upgrade, the worker, forgetting, retention and a restore."""

import random
import time

import numpy as np
import psutil
import pytest

from recado_core.config.settings import Settings
from recado_core.config.stored_preferences import choose_preferences
from recado_core.db import schema
from recado_core.db.connection import as_json, connect, scalar
from recado_core.events import Contact, Edit, Revoke
from recado_core.search.terms import LINK_TERM, index_terms
from recado_core.status.indexing import indexing_status
from recado_semantic.vectors import VectorCache
from recado_worker.retention import expiry
from tests.support.embeddings import embed_all, real_encoder
from tests.support.samples import ANA, BRUNO, CARLA, message
from tests.support.servers import PASSWORD
from tests.support.workers import running_workers

_EMBEDDED = "SELECT text FROM embedding LEFT JOIN message ON id = message_id ORDER BY serial"


def test_the_first_releases_messages_get_their_new_terms_and_wait_for_embeddings(cluster, db):
    texts = ["@5541990000001 oi", "@\u2068João\u2069 veja", "HTTPS://a.b", "exemplo.com.br", "a@b.com.br", "fim.Oi"]
    db.admin.execute("CREATE DATABASE unindexed")
    with connect(cluster.postgres.url("postgres", PASSWORD, "unindexed")) as connection:
        schema.migrate_tables(connection, 8)
        connection.execute(
            """INSERT INTO message (at, chat_id, from_me, origin, kind, wa_id, text, terms)
               SELECT now(), 1, true, 'live', 'text', text, text, 'old' FROM json_to_recordset(%s) AS it (text text)""",
            [as_json({"text": text} for text in texts)],
        )
        schema.migrate(connection)
        for text in texts:
            added = {term for term in index_terms(text).split() if term[0] == "@" or term == LINK_TERM}
            stored = scalar(connection, "SELECT tsvector_to_array(terms) FROM message WHERE text = %s", [text])
            assert set(stored) == {"old", *added}, text
        assert indexing_status(connection, Settings()).waiting == len(texts)
    db.admin.execute("DROP DATABASE unindexed WITH (FORCE)")


def test_the_worker_embeds_newest_first_in_a_process_that_ends(db, redis_url, wa, tmp_path):
    real_encoder()
    now = int(time.time())
    db.store(*(message(text=f"mensagem {age}", at=now - age) for age in [*range(300, 600), *range(300)]))
    with running_workers(db, redis_url, wa, tmp_path) as workers:
        workers.start("worker", search_model="", model_idle_seconds=1)
        workers.wait_for(lambda: indexing_status(db.admin, Settings()).waiting == 0, "the index")
        assert [row.text for row in db.rows(_EMBEDDED)] == [f"mensagem {age}" for age in range(600)]
        workers.wait_for(lambda: not psutil.Process(workers.processes["worker"].pid).children(), "the process to end")


def test_without_its_model_the_job_waits_and_the_status_says_so(db, redis_url, wa, tmp_path, monkeypatch):
    db.store(message(), message())
    with running_workers(db, redis_url, wa, tmp_path) as workers:
        monkeypatch.setenv("HF_ASSETS_CACHE", str(tmp_path / "models"))
        workers.start("worker", search_model=tmp_path / "nothing")
        workers.wait_for(lambda: "held up" in indexing_status(db.admin, Settings()).sentence, "a failure")
        assert indexing_status(db.admin, Settings()).waiting == 2 and "RECADO_SEARCH_MODEL" in workers.log()


@pytest.fixture
def embedded(archive_services, db):
    now = int(time.time())
    db.store(Contact(jid=ANA, at=0, saved_name="Ana"), message(ANA, "da Ana"), message(BRUNO, "do Bruno", id="B"))
    db.store(message(CARLA, "antiga", at=now - 40 * 86_400), message(CARLA, "temporária", expires_in=3600))
    embed_all(db)
    return lambda: {row.text for row in db.rows(_EMBEDDED)}


def test_forgetting_expiry_and_retention_remove_embeddings(archive_services, db, embedded):
    archive_services.run("forget", ANA, "--yes")
    assert embedded() == {"do Bruno", "antiga", "temporária"}
    db.admin.execute("UPDATE message SET expires_at = now() WHERE expires_at IS NOT NULL")
    choose_preferences(db.admin, {"message_retention_days": 30})
    for handler in expiry.HANDLERS.values():
        archive_services.run_job(handler)
    assert embedded() == {"do Bruno"} and indexing_status(db.admin, Settings()).waiting == 0


def test_a_restore_keeps_embeddings_but_none_of_what_was_removed_since(archive_services, db, embedded, tmp_path):
    archive_services.run("backup", tmp_path / "backup.zip")
    archive_services.run("forget", ANA, "--yes")
    db.store(Revoke(chat=BRUNO, target="B", at=int(time.time())), message(BRUNO, "depois"))
    embed_all(db)
    version = db.value("SELECT version FROM embedding_head")
    archive_services.run("restore", tmp_path / "backup.zip", "--yes")
    assert embedded() == {"antiga", "temporária", "depois"}
    assert db.value("SELECT version FROM embedding_head") != version
    db.store(message(BRUNO, "nova"))
    embed_all(db)
    assert "nova" in embedded()


def test_a_copy_of_the_embeddings_follows_edits_and_deletions_without_being_loaded_again(db):
    def catch_up(cache):
        (head,) = db.rows("SELECT * FROM embedding_head")
        cache.catch_up(db.admin, head.first_serial, head.last_serial, head.removed)
        return head.version

    def scores(cache):
        if not len(cache):
            return []
        ((messages, found),) = cache.nearest(question, [lambda messages: np.zeros(len(messages["id"]), np.float32)])
        return sorted(zip(messages["id"].tolist(), found.round(4).tolist(), strict=True))

    rng, now, question = random.Random(1), int(time.time()), real_encoder().encode(["calhas"])[0]
    left = [f"M{number}" for number in range(8)]
    db.store(*(message(ANA, f"{id} telhado " * rng.choice([1, 100]), id=id) for id in left))
    embed_all(db)
    version = catch_up(kept := VectorCache())
    while left:
        for target in rng.sample(left, min(len(left), 2)):
            if rng.random() < 0.6:
                db.store(Edit(chat=ANA, target=target, at=(now := now + 1), text=f"obra {now}"))
            else:
                db.store(Revoke(chat=ANA, target=target, at=now))
                left.remove(target)
        if rng.random() < 0.7:
            embed_all(db)
        assert catch_up(kept) == version == catch_up(fresh := VectorCache())
        assert scores(kept) == scores(fresh)

    db.store(*(message(BRUNO, f"aviso {number}") for number in range(250)))
    embed_all(db)
    db.admin.execute("DELETE FROM message")
    assert catch_up(VectorCache()) != version and db.value("SELECT removed FROM embedding_head") == []
