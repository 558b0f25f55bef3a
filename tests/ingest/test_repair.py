"""Damaged files of Postgres."""

from pathlib import Path
from zoneinfo import ZoneInfo

import psutil
import pytest

from recado_core.db.connection import DatabaseDamaged, scalar
from recado_core.status.bridge import load_health
from recado_ingest.repair import IndexRepair
from tests.support.samples import message
from tests.support.waiting import wait_for

BY_INDEX = "SELECT jid FROM address WHERE jid > '' ORDER BY jid"


def damage(db, relation, change):
    """Moving it to a new file takes its pages out of Postgres's cache."""
    db.admin.execute(f"ALTER DATABASE {db.admin.info.dbname} SET enable_seqscan = off")
    db.admin.execute("SET allow_in_place_tablespaces = on")
    space = f"{db.admin.info.dbname}_{relation}"
    db.admin.execute(f"CREATE TABLESPACE {space} LOCATION ''")
    for target in (space, "pg_default"):
        db.admin.execute(f"ALTER TABLE {relation} SET TABLESPACE {target}")
    db.admin.execute("CHECKPOINT")
    db.admin.execute(f"DROP TABLESPACE {space}")
    file = Path(
        psutil.Process(db.admin.info.backend_pid).cwd(), db.value("SELECT pg_relation_filepath(%s)", [relation])
    )
    file.write_bytes(change(file.read_bytes()))


@pytest.mark.parametrize("change", [lambda _: b"", lambda data: bytes(len(data)), lambda data: b"x" * len(data)])
def test_an_index_that_any_service_finds_damaged_is_rebuilt(db, change):
    db.store(message())
    repair = IndexRepair(db.connect("ingest"))
    damage(db, "address_pkey", change)
    worker = db.connect("worker")
    with pytest.raises(DatabaseDamaged):
        worker.execute(BY_INDEX)

    def is_readable():
        repair.run_if_needed()
        return db.value("SELECT pg_relation_filenode('address_pkey')") != before

    before = db.value("SELECT pg_relation_filenode('address_pkey')")
    wait_for(is_readable)
    assert scalar(worker, BY_INDEX) and load_health(db.admin).database_damage is None


def test_a_truncated_index_is_found_at_the_start(db):
    db.store(message())
    damage(db, "address_pkey", lambda _: b"")
    IndexRepair(db.connect("ingest")).run_if_needed()
    assert scalar(db.connect("worker"), BY_INDEX)


def test_damaged_rows_are_named_with_the_way_out(db):
    db.store(message())
    repair = IndexRepair(db.connect("ingest"))
    damage(db, "address", lambda data: b"x" * len(data))
    with pytest.raises(DatabaseDamaged):
        db.connect("worker").execute("SELECT * FROM address")
    wait_for(lambda: repair.run_if_needed() or load_health(db.admin).state == "damaged")
    assert "restore a backup" in load_health(db.admin).sentence(ZoneInfo("UTC"))
