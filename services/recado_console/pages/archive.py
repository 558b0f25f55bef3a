"""Backing up and restoring the archive; exporting or forgetting one person."""

from fastapi import APIRouter, Response

from recado_console.api import archive
from recado_console.http.dependencies import Config, Connections, Database
from recado_console.http.page_context import Context, Page, redirect
from recado_core.errors import Refusal
from recado_core.i18n import N_, _

router = APIRouter(prefix="/keeping")
PAGE = Page(router, "/keeping", N_("Backup and privacy"), "archive", "archive", N_("Back up, export or forget"))


@router.get("")
def show(ctx: Context, connection: Database) -> Response:
    return ctx.render("archive.html", backup=archive.backup_summary(connection))


@router.post("/backup")
def backup(ctx: Context, pool: Connections, settings: Config) -> Response:
    return archive.backup(pool, settings)


@router.post("/restore")
def restore(ctx: Context, settings: Config) -> Response:
    if not ctx.text("confirmed"):
        raise Refusal(_("Tick the box to confirm. Nothing was changed."))
    _name, file = ctx.file("file")
    return ctx.flash("\n".join(archive.restore_file(file, settings).sentences))


@router.post("/export")
def export(ctx: Context, pool: Connections, settings: Config) -> Response:
    return archive.export(ctx.text("chat"), pool, settings, ctx.preferences)


@router.post("/forget")
def forget(ctx: Context, connection: Database) -> Response:
    # What is confirmed is an address, so that a name cannot come to mean someone else in between.
    held = archive.held(ctx.text("jid") or ctx.text("chat"), connection, ctx.preferences)
    effect = _(
        "They are erased with their transcripts and files, and no import or restore on this server brings them back. "
        "An older backup that is restored on a new server does, so make a new backup and delete the old ones."
    )
    ctx.confirm(_("Forget for good?"), f"{held.sentence} {effect}", _("Forget for good"), jid=held.jid)
    return redirect(f"/keeping/{archive.forget(archive.ForgetRequest(chat=held.jid), connection, ctx.preferences).id}")


@router.get("/{job_id}")
def follow(job_id: int, ctx: Context, connection: Database) -> Response:
    return ctx.render("job.html", title=_("Erasing their data"), page=PAGE, job=archive.follow(job_id, connection))
