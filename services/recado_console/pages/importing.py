"""Uploading a chat export, answering what the import asks, and undoing it."""

from fastapi import APIRouter, Response

from recado_console.api import archive, imports
from recado_console.http.dependencies import Config, Database
from recado_console.http.page_context import Context, Page, redirect
from recado_core.api.imports import ImportOptions, undo_warning
from recado_core.i18n import N_, _

router = APIRouter(prefix="/import")
PAGE = Page(router, "/import", N_("Import a chat"), "upload", "archive", N_("Older history from WhatsApp"))


@router.get("")
def show(ctx: Context, connection: Database) -> Response:
    return ctx.render("import.html", imports=imports.list_imports(connection, ctx.preferences))


@router.post("")
def upload(ctx: Context, connection: Database, settings: Config) -> Response:
    name, file = ctx.file("file")
    job = archive.import_file(file, name, ImportOptions(chat=ctx.text("chat")), connection, settings)
    return redirect(f"/import/{job.id}")


@router.post("/undo/{import_id}")
def undo(import_id: int, ctx: Context, connection: Database) -> Response:
    summary = imports.find_import(import_id, connection, ctx.preferences)
    ctx.confirm(_("Undo this import?"), f"{summary.description}\n{undo_warning()}", _("Undo the import"))
    return redirect(f"/import/undoing/{imports.undo_import(import_id, connection, ctx.preferences).id}")


@router.get("/undoing/{job_id}")
def follow_undo(job_id: int, ctx: Context, connection: Database) -> Response:
    return ctx.render("job.html", title=_("Undoing an import"), page=PAGE, job=archive.follow(job_id, connection))


@router.get("/{job_id}")
def follow(job_id: int, ctx: Context, connection: Database) -> Response:
    return ctx.render("job.html", title=_("Importing"), page=PAGE, job=archive.follow(job_id, connection))


@router.post("/{job_id}")
def answer(job_id: int, ctx: Context, connection: Database) -> Response:
    value = ctx.text("other") or ctx.text("choice")
    return redirect(f"/import/{archive.answer(job_id, archive.ImportAnswer(value=value), connection).id}")


@router.post("/{job_id}/discard")
def discard(job_id: int, ctx: Context, connection: Database, settings: Config) -> Response:
    archive.discard(job_id, connection, settings)
    return ctx.flash(_("The upload was dropped. Nothing was imported."), "/import")
