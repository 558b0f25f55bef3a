"""The home page, and the menu page for small screens."""

from fastapi import APIRouter, Response

from recado_console.activity import disk_use, recent_activity
from recado_console.api.bridge import read_status
from recado_console.api.preferences import has_confirmed_zone
from recado_console.api.webhooks import list_webhooks
from recado_console.http.dependencies import Config, Database
from recado_console.http.page_context import Context, Page, redirect
from recado_console.states import headline
from recado_core.http.headers import LOOPBACK_HOSTS
from recado_core.i18n import N_
from recado_core.status.bridge import NEEDS_A_PERSON

router = APIRouter()
PAGE = Page(router, "/", N_("Home"), "home", "main")


@router.get("/")
def show(ctx: Context, connection: Database, settings: Config) -> Response:
    status = read_status(connection, ctx.preferences, settings)
    if not (status.account or status.messages) and status.state == "unpaired":
        return redirect("/pair")
    return ctx.render(
        "home.html",
        status=status,
        headline=headline,
        tone="good" if status.state == "connected" else "bad" if status.state in NEEDS_A_PERSON else "warn",
        has_failing_webhook=any(hook.is_failing for hook in list_webhooks(connection, ctx.preferences)),
        activity=recent_activity(connection, ctx.preferences.zone),
        disk=disk_use(connection, settings),
        is_set_up=settings.backend == "demo" or has_confirmed_zone(connection),
        # Flower answers on this machine alone.
        flower_url=f"http://127.0.0.1:{settings.flower_port}" if ctx.request.url.hostname in LOOPBACK_HOSTS else "",
    )


@router.get("/more")
def more(ctx: Context) -> Response:
    return ctx.render("more.html")


@router.get("/result/{key}")
def show_result(key: str, ctx: Context, back: str = "/") -> Response:
    """Show the page that answered a form or, once that is gone, the form's own."""
    page = ctx.results.get(key, ctx.session)
    return ctx.render(page.template, result_key=key, **page.context) if page else redirect(back)
