"""A reply keeps its own copy of what it quotes only while the archive lacks the original."""

from recado_core.db.connection import Connection

_ORIGINAL_IS_STORED = """
    original.chat_id = reply.chat_id AND original.wa_id = reply.quote_id AND reply.quote_text IS NOT NULL
    AND (original.kind <> 'undecryptable' OR original.deleted_at IS NOT NULL)
"""


def drop_copies_since(connection: Connection, change: int) -> None:
    """Where the reply or its original changed after that change number."""
    connection.execute(
        f"""UPDATE message SET quote_text = NULL WHERE id = ANY (ARRAY(
                SELECT reply.id FROM message reply,
                    LATERAL (SELECT FROM message original WHERE {_ORIGINAL_IS_STORED} LIMIT 1) original
                WHERE reply.change > %(change)s AND reply.quote_text IS NOT NULL
                UNION ALL
                SELECT reply.id FROM message original,
                    LATERAL (SELECT id FROM message reply WHERE {_ORIGINAL_IS_STORED} OFFSET 0) reply
                WHERE original.change > %(change)s
            ))""",
        {"change": change},
    )


def drop_copies_in(connection: Connection, chat_id: int) -> None:
    connection.execute(
        f"""UPDATE message reply SET quote_text = NULL
            WHERE chat_id = %s AND quote_text IS NOT NULL
                AND EXISTS (SELECT FROM message original WHERE {_ORIGINAL_IS_STORED})""",
        [chat_id],
    )
