"""Uploading a phone's backup or a chat export, answering what the import asks, and undoing it."""

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse

from recado_console.api import archive, imports
from recado_console.folder_upload import tree_of_upload
from recado_console.http.dependencies import Config, Database
from recado_console.http.page_context import SECRET_FIELD, Context, Page, PageContext, redirect
from recado_core.api.imports import WhatsAppApp, undo_warning
from recado_core.errors import Refusal
from recado_core.i18n import N_, _
from recado_core.phone_backups.credentials import BackupCredentials

router = APIRouter(prefix="/import")
PAGE = Page(router, "/import", N_("Import"), "upload", "archive", N_("Older history from WhatsApp"))


@router.get("")
def show(ctx: Context, connection: Database) -> Response:
    return ctx.render("import.html", imports=imports.list_imports(connection, ctx.preferences))


@router.post("")
def upload(ctx: Context, connection: Database, settings: Config) -> Response:
    name, file = ctx.file("file")
    options = archive.UploadOptions(chat=ctx.text("chat"), file_name=name)
    job = archive.import_file(file, options, *_backup_fields(ctx), connection, settings)
    return redirect(f"/import/{job.id}")


@router.post("/folder/needed")
def list_needed_files(ctx: Context) -> Response:
    """Answer a folder's list of files with those to upload."""
    from recado_core.phone_backups.selection import needed_paths  # only an import needs its cryptography

    if needed := needed_paths(tree_of_upload(ctx.file("file")[1]), *_backup_fields(ctx)):
        return JSONResponse(needed)
    raise _no_backup()


@router.post("/folder")
def upload_folder(ctx: Context, connection: Database, settings: Config) -> Response:
    from recado_core.phone_backups.selection import pack, select_files

    (name, file), (credentials, app) = ctx.file("file"), _backup_fields(ctx)
    tree = tree_of_upload(file)
    if not (files := select_files(tree, credentials, app)):
        raise _no_backup()
    options = archive.UploadOptions(file_name=name)
    return redirect(
        f"/import/{archive.import_chunks(pack(tree, files, credentials), options, connection, settings).id}"
    )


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


def _backup_fields(ctx: PageContext) -> tuple[BackupCredentials, WhatsAppApp]:
    apps: dict[str, WhatsAppApp] = {"whatsapp": "whatsapp", "business": "business"}
    return BackupCredentials(str(ctx.form.get(SECRET_FIELD, ""))), apps.get(ctx.text("app"), "")


def _no_backup() -> Refusal:
    return Refusal(
        _("This folder holds no phone's backup. Choose the one with Databases and Media in it, or with Manifest.db.")
    )
