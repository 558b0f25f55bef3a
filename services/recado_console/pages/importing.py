"""Uploading a chat export, and answering what the import asks."""

from fastapi import APIRouter, Response

from recado_console.api import archive
from recado_console.http.dependencies import Config, Database
from recado_console.http.page_context import Page, View, redirect
from recado_core.api.imports import ImportOptions
from recado_core.i18n import N_, _

router = APIRouter(prefix="/import")
PAGE = Page(router, "/import", N_("Import a chat"), "upload", "archive", N_("Older history from WhatsApp"))


@router.get("")
def show(view: View) -> Response:
    return view.render("import.html")


@router.post("")
def upload(view: View, connection: Database, settings: Config) -> Response:
    name, file = view.file("file")
    progress = archive.import_file(file, name, ImportOptions(chat=view.text("chat")), connection, settings)
    return redirect(f"/import/{progress.id}")


@router.get("/{job_id}")
def follow(job_id: int, view: View, connection: Database) -> Response:
    return view.render("job.html", title=_("Importing"), page=PAGE, job=archive.follow(job_id, connection))


@router.post("/{job_id}")
def answer(job_id: int, view: View, connection: Database) -> Response:
    value = view.text("other") or view.text("choice")
    return redirect(f"/import/{archive.answer(job_id, archive.Answer(value=value), connection).id}")


@router.post("/{job_id}/discard")
def discard(job_id: int, view: View, connection: Database, settings: Config) -> Response:
    archive.discard(job_id, connection, settings)
    return view.done(_("The upload was dropped. Nothing was imported."), "/import")
