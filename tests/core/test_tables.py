import pytest

from recado_core.archive.tables import TABLES, Exempt, export_queries, statements

_REFERENCES = """SELECT conrelid::regclass::text AS name, confdeltype = 'c' AS cascades
    FROM pg_constraint WHERE confrelid = %s::regclass"""


def test_every_table_declares_how_it_is_merged_purged_and_exported(db):
    catalogue = {row.tablename for row in db.rows("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")}
    assert catalogue == TABLES.keys(), "declare each table in recado_core/archive/tables.py"
    assert list(TABLES)[-1] == "chat"


def test_a_table_that_refers_to_chats_has_merge_statements(db):
    by_column = """SELECT tablename AS name FROM pg_tables JOIN pg_attribute ON attrelid = to_regclass(tablename)
        WHERE schemaname = 'public' AND attname IN ('chat_id', 'sender_id', 'person_id')"""
    names = {row.name for row in db.rows(_REFERENCES, ["chat"]) + db.rows(by_column)}
    assert "message" in names and [name for name in names if not statements(TABLES[name].merge)] == []


def test_what_refers_to_a_message_goes_with_it(db):
    references = db.rows(_REFERENCES, ["message"])
    assert references and [row.name for row in references if not row.cascades] == []


def test_each_rule_has_statements_or_a_reason():
    rules = [rule for table in TABLES.values() for rule in vars(table).values()]
    assert all(rule.reason if isinstance(rule, Exempt) else rule and not isinstance(rule, str) for rule in rules)


@pytest.mark.parametrize("service", ["ingest", "worker", "console"])
def test_every_role_that_merges_or_purges_may_run_the_statements(db, service):
    connection = db.connect(service)
    for table in TABLES.values():
        for statement in (*statements(table.merge), *statements(table.purge)):
            assert connection.execute(statement, {"kept": 1, "gone": 2, "chat": 1}).rowcount <= 0


def test_the_console_may_run_the_export_queries(db):
    connection = db.connect("console")
    for query in export_queries().values():
        assert connection.execute(query, {"ids": [1], "jids": ["1@lid"]}).fetchall() == []
