"""The page of the do-not-contact list."""

from fastapi import APIRouter, Response

from recado_console.api import sending
from recado_console.http.dependencies import Database, Guard
from recado_console.http.page_context import Context, Page, PageContext
from recado_core.api.guard import BlockReport, BlockRequest
from recado_core.i18n import N_, _
from recado_core.people.do_not_contact import MAX_LIST_BYTES
from recado_core.text.folding import fold
from recado_core.text.words import digits_of

LISTED = 100
NOTES_SHOWN = 50

router = APIRouter(prefix="/blocked")
PAGE = Page(router, "/blocked", N_("Do not contact"), "block", "agent", N_("People no agent may write to"))


@router.get("")
def show(ctx: Context, guard: Guard, q: str = "") -> Response:
    entries, words, digits = sending.blocked(guard), fold(q.strip()), digits_of(q)
    found = [e for e in entries if not words or words in fold(f"{e.who} {e.reason}") or (digits and digits in e.entry)]
    found.sort(key=lambda entry: entry.added_at, reverse=True)
    return ctx.render("blocked.html", entries=found[:LISTED], more=len(found[LISTED:]), q=q)


@router.post("")
def add(ctx: Context, guard: Guard, connection: Database) -> Response:
    request = BlockRequest(who=ctx.text("who"), reason=ctx.text("reason"))
    return _report(ctx, sending.block(request, guard, connection, ctx.preferences))


@router.post("/list")
def add_list(ctx: Context, guard: Guard) -> Response:
    _name, file = ctx.file("file")
    return _report(ctx, sending.block_list(file.read(MAX_LIST_BYTES + 1), guard))


@router.post("/remove")
def remove(ctx: Context, guard: Guard) -> Response:
    if others := guard.others_lifted(ctx.text("entry")).sentence:
        ctx.confirm(_("Remove the others too?"), others, _("Remove them all"))
    return _report(ctx, guard.unblock(ctx.text("entry")))


def _report(ctx: PageContext, report: BlockReport) -> Response:
    lines = [report.sentence, *report.unread, *report.notes[:NOTES_SHOWN]]
    return ctx.flash("\n".join(lines), tone="warn" if report.unread else "good")
