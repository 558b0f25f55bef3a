"""Listing imports, and undoing one."""

from fastapi import APIRouter

from recado_console.api.archive import JobStatus, submit
from recado_console.http.dependencies import Database, Prefs
from recado_core.api.imports import ImportSummary, no_such_import
from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.jobs import queue
from recado_core.people.names import CHAT_COLUMNS, ChatRef
from recado_core.text.formatting import format_number, format_time

router = APIRouter()


@router.get("/imports")
def list_imports(connection: Database, preferences: Prefs) -> list[ImportSummary]:
    """Every import that has not been undone, newest first."""
    runs, running = connection.execute("TABLE import_run ORDER BY id DESC").fetchall(), queue.uploads_in_use(connection)
    rows = connection.execute(f"SELECT {CHAT_COLUMNS} FROM chat WHERE id IN (SELECT chat_id FROM import_run)")
    chats = {row.id: ChatRef.of(row) for row in rows}
    summaries = []
    for run in runs:
        chat = chats.get(run.chat_id)
        state = "done" if run.finished_at else "running" if run.upload in running else "incomplete"
        parts = [
            format_time(run.started_at, preferences.zone),
            chat.title if chat else run.source,
            _("messages added: {messages}, files added: {files}").format(
                messages=format_number(run.messages), files=format_number(run.files)
            ),
            {"running": _("still running"), "incomplete": _("stopped before its end")}.get(state),
        ]
        fields = run._asdict() | {"chat": chat and chat.jid, "state": state}
        summaries.append(ImportSummary(**fields, description=" · ".join(filter(None, parts))))
    return summaries


@router.get("/imports/{import_id}")
def find_import(import_id: int, connection: Database, preferences: Prefs) -> ImportSummary:
    for summary in list_imports(connection, preferences):
        if summary.id == import_id:
            return summary
    raise no_such_import()


@router.post("/imports/{import_id}/undo")
def undo_import(import_id: int, connection: Database, preferences: Prefs) -> JobStatus:
    if find_import(import_id, connection, preferences).state == "running":
        raise Refusal(_("This import is still running. Undo it when it has ended."), 409)
    return submit(connection, "undo_import", {"import_id": import_id})
