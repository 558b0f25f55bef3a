"""The job that undoes an import: it removes the rows that the import added, and puts back those that it changed."""

from collections.abc import Iterator
from typing import Any

from psycopg import sql

from recado_core import archive
from recado_core.api.imports import JobReport, no_such_import
from recado_core.archive import attachments, files, quotes
from recado_core.config.stored_preferences import load_preferences
from recado_core.db.connection import Connection, scalar
from recado_core.i18n import _
from recado_core.storage.paths import file_path
from recado_core.text.formatting import format_number
from recado_worker.runtime.job import Job

_BATCH = 300
# By table: the column of `import_change` that names a changed row, and the row's own.
_KEYS = {
    "message": ("message_id", "id"),
    "attachment": ("message_id", "message_id"),
    "file": ("sha256", "sha256"),
    "chat": ("chat_id", "id"),
}
# A message that came later may have needed no download thanks to this file, and its link may have expired since.
_IS_NEEDED_LATER = """EXISTS (
    SELECT FROM attachment JOIN message ON id = message_id
    WHERE attachment.sha256 = file.sha256 AND (
        at > (SELECT started_at FROM import_run WHERE id = %(import)s) OR message.import_id > %(import)s
        OR attachment.import_id > %(import)s OR (origin = 'import' AND message.import_id IS NULL)
    )
)"""
# A transcript that the import's file brought about goes with it, so the state is put back whatever became of it.
_IS_UNCHANGED = f"""CASE
    WHEN columns = 'state' THEN NOT EXISTS (
        SELECT FROM attachment JOIN file USING (sha256)
        WHERE message_id = change.message_id AND (on_disk OR outcome IS NOT NULL)
    )
    WHEN columns = 'on_disk' THEN NOT (SELECT {_IS_NEEDED_LATER} FROM file WHERE sha256 = change.sha256)
    ELSE md5(pick_columns(to_jsonb(changed), columns)::text) = after_digest
END"""


def undo_import(job: Job) -> dict[str, Any]:
    """Undo an import, in batches. Its row goes last, so a job that was cut short can be run again."""
    connection, run = job.connection, {"import": job.arguments["import_id"]}
    total = scalar(connection, "SELECT messages FROM import_run WHERE id = %(import)s", run)
    if total is None:
        raise no_such_import()
    counts = {"messages": 0, "files": 0}
    hashes: list[bytes] = []
    # Noted first, since the job that erases unused files may get to them before this one does.
    on_disk = {row.sha256 for row in connection.execute("SELECT sha256 FROM file WHERE on_disk")}
    for rows in _delete_in_batches(job, "message", "(SELECT sha256 FROM attachment WHERE message_id = id)", run):
        counts["messages"] += len(rows)
        hashes += [row.sha256 for row in rows if row.sha256]
        job.report(done=counts["messages"], total=total)
    hashes += _remove_added_rows(job, run)
    hashes += _revert_changes(job, run)
    for sha256 in set(hashes):
        with job.writing():
            _unsettle(connection, sha256)
            files.erase_if_unused(connection, job.settings, sha256)
            counts["files"] += sha256 in on_disk and not file_path(job.settings, sha256).exists()
    with job.writing():
        connection.execute("DELETE FROM import_run WHERE id = %(import)s", run)
        _remove_empty_chats(connection, run)
    numbers = {name: format_number(count) for name, count in counts.items()}
    sentences = [_("The import was undone. Messages removed: {messages}. Files removed: {files}.").format(**numbers)]
    if counts["messages"] < total:
        sentences.append(_("Any messages that WhatsApp itself has delivered since were kept."))
    return JobReport(sentences=sentences, counts=counts).model_dump()


def _remove_added_rows(job: Job, run: dict[str, int]) -> list[bytes]:
    """Remove what the import added to messages that stay. Returns the hashes of the files concerned."""
    connection, hashes = job.connection, []
    for rows in _delete_in_batches(job, "attachment", "message_id, sha256", run):
        archive.reindex(connection, [row.message_id for row in rows])
        hashes += [row.sha256 for row in rows if row.sha256]
    for table in ("reaction", "vote"):
        target = f"(SELECT max(id) FROM message WHERE (chat_id, wa_id) = ({table}.chat_id, target)) AS id"
        for rows in _delete_in_batches(job, table, target, run):
            archive.reindex(connection, [row.id for row in rows if row.id])
    for table in ("amendment", "admin_change", "member"):
        for _rows in _delete_in_batches(job, table, "import_id", run):
            pass
    for rows in _delete_in_batches(job, "file", "sha256", run, f"NOT {_IS_NEEDED_LATER}"):
        for row in rows:
            _unsettle(connection, row.sha256)
            hashes.append(row.sha256)
    return hashes


def _delete_in_batches(
    job: Job, table: str, returning: str, run: dict[str, int], condition: str = "true"
) -> Iterator[list[Any]]:
    """Yield each batch of deleted rows, still inside its transaction."""
    while True:
        with job.writing():
            rows = job.connection.execute(
                f"""DELETE FROM {table} WHERE ctid = ANY (ARRAY(
                        SELECT ctid FROM {table} WHERE import_id = %(import)s AND {condition} LIMIT {_BATCH}
                    )) RETURNING {returning}""",
                run,
            ).fetchall()
            if not rows:
                return
            yield rows


def _revert_changes(job: Job, run: dict[str, int]) -> list[bytes]:
    """Put back the earlier values. Returns the hashes of the files concerned."""
    connection, hashes = job.connection, []
    groups = connection.execute(
        """SELECT table_name, columns FROM import_change WHERE import_id = %(import)s
           GROUP BY 1, 2 ORDER BY columns = 'state', 1, 2""",
        run,
    ).fetchall()
    for table, columns in groups:
        named_by, key = _KEYS[table]
        statement = f"""
            WITH change AS (
                DELETE FROM import_change WHERE ctid = ANY (ARRAY(
                    SELECT ctid FROM import_change
                    WHERE (import_id, table_name, columns) = (%(import)s, %(table)s, %(columns)s) LIMIT {_BATCH}
                )) RETURNING *
            ),
            reverted AS (
                UPDATE {table} changed SET ({{0}}) = (SELECT {{0}} FROM jsonb_populate_record(changed, before))
                FROM change WHERE changed.{key} = change.{named_by} AND {_IS_UNCHANGED}
            )
            SELECT message_id, sha256 FROM change"""
        query = sql.SQL(statement).format(sql.SQL(", ").join(map(sql.Identifier, columns.split(","))))
        while True:
            with job.writing():
                changed = connection.execute(query, run | {"table": table, "columns": columns}).fetchall()
                last_change = scalar(connection, "SELECT coalesce(max(change), 0) FROM message")
                archive.reindex(connection, [row.message_id for row in changed if row.message_id])
                quotes.drop_copies_since(connection, last_change)
            if not changed:
                break
            hashes += [row.sha256 for row in changed if row.sha256]
    return hashes


def _unsettle(connection: Connection, sha256: bytes) -> None:
    """Reopen the attachments that were done thanks to a file or a transcript that is gone."""
    reopened = connection.execute(
        """UPDATE attachment SET state = CASE WHEN media_key IS NULL THEN 'absent' ELSE 'new' END
           WHERE sha256 = %(hash)s AND state = 'done'
               AND NOT EXISTS (SELECT FROM file WHERE sha256 = %(hash)s AND outcome IS NOT NULL)
           RETURNING message_id""",
        {"hash": sha256},
    )
    if message_ids := [row.message_id for row in reopened]:
        attachments.apply_policy(connection, message_ids, load_preferences(connection))
        archive.reindex(connection, message_ids)


def _remove_empty_chats(connection: Connection, run: dict[str, int]) -> None:
    """Remove the chats that the import created, unless anything has been learned of them since."""
    references = connection.execute(
        """SELECT conrelid::regclass::text AS name, attname AS column FROM pg_constraint
           JOIN pg_attribute ON (attrelid, attnum) = (conrelid, conkey[1])
           WHERE confrelid = 'chat'::regclass AND conrelid <> 'address'::regclass
               AND has_table_privilege(conrelid, 'SELECT')"""
    )
    is_unused = "".join(f" AND NOT EXISTS (SELECT FROM {it.name} WHERE {it.column} = chat.id)" for it in references)
    chat_ids = scalar(
        connection,
        f"""SELECT array_agg(id) FROM chat
            WHERE import_id = %(import)s AND message_count = 0 AND name IS NULL AND timer = 0
                AND NOT (hidden OR is_self) AND forgotten_at IS NULL
                AND (SELECT count(*) FROM address WHERE chat_id = chat.id) = 1
                AND NOT EXISTS (SELECT FROM message WHERE sender_id = chat.id AND sender_id <> chat_id) {is_unused}""",
        run,
    )
    connection.execute("DELETE FROM address WHERE chat_id = ANY (%s)", [chat_ids or []])
    connection.execute("DELETE FROM chat WHERE id = ANY (%s)", [chat_ids or []])
