"""The audit log's page."""

from fastapi import APIRouter, Response

from recado_console.api import sending
from recado_console.http.dependencies import Guard
from recado_console.http.page_context import Context, Page
from recado_core.i18n import N_

LISTED = 50

router = APIRouter()
PAGE = Page(router, "/audit", N_("Audit log"), "list", "agent", N_("What was sent or refused"))


@router.get("/audit")
def show(ctx: Context, guard: Guard, before: int = 0) -> Response:
    rows = sending.sends(guard, LISTED + 1, before)
    return ctx.render("audit.html", rows=rows[:LISTED], older=rows[LISTED - 1].id if len(rows) > LISTED else None)
