"""The archive's lock."""

from collections.abc import Iterator
from contextlib import contextmanager

from recado_core.db.connection import Connection


@contextmanager
def writing(connection: Connection) -> Iterator[None]:
    """Open a transaction that no other writer overlaps. Keep it under 50 ms: live messages wait for it.

    Without it a cursor over change numbers would skip rows that commit late.
    """
    with connection.transaction():
        connection.execute("SELECT pg_advisory_xact_lock(hashtext('archive'))")
        yield
