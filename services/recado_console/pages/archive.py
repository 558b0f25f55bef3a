"""Backing up and restoring everything; exporting or forgetting one person."""

from fastapi import APIRouter, Response

from recado_console.api import archive
from recado_console.http.dependencies import Config, Connections, Database
from recado_console.http.page_context import Page, View, redirect
from recado_core.errors import Refusal
from recado_core.i18n import N_, _

router = APIRouter(prefix="/keeping")
PAGE = Page(router, "/keeping", N_("Backup and privacy"), "archive", "archive", N_("Back up, export or forget"))


@router.get("")
def show(view: View) -> Response:
    return view.render("archive.html")


@router.post("/backup")
def backup(view: View, pool: Connections, settings: Config) -> Response:
    return archive.backup(pool, settings)


@router.post("/restore")
def restore(view: View, settings: Config) -> Response:
    if not view.text("confirmed"):
        raise Refusal(_("Tick the box to confirm. Nothing was changed."))
    _name, file = view.file("file")
    return view.done("\n".join(archive.restore_file(file, settings).sentences))


@router.post("/export")
def export(view: View, pool: Connections, settings: Config) -> Response:
    return archive.export(view.text("chat"), pool, settings, view.preferences)


@router.post("/forget")
def forget(view: View, connection: Database) -> Response:
    # What is confirmed is an address, so that a name cannot come to mean someone else in between.
    held = archive.held(view.text("jid") or view.text("chat"), connection, view.preferences)
    effect = _("They are erased with their transcripts and files, and no import or restore brings them back.")
    view.ask_again(_("Forget for good?"), f"{held.sentence} {effect}", _("Forget for good"), jid=held.jid)
    return redirect(f"/keeping/{archive.forget(archive.Forget(chat=held.jid), connection, view.preferences).id}")


@router.get("/{job_id}")
def follow(job_id: int, view: View, connection: Database) -> Response:
    return view.render("job.html", title=_("Forgetting"), page=PAGE, job=archive.follow(job_id, connection))
