"""The page that adds and removes webhooks, and shows how their deliveries go."""

from fastapi import APIRouter, Response

from recado_console.api import tokens, webhooks
from recado_console.http.dependencies import Database
from recado_console.http.page_context import Context, Page
from recado_core.api.console import WebhookRequest
from recado_core.i18n import N_, _

router = APIRouter(prefix="/webhooks")
PAGE = Page(router, "/webhooks", N_("Webhooks"), "send", "agent", N_("Send new messages to another program"))


@router.get("")
def show(ctx: Context, connection: Database) -> Response:
    listed = webhooks.list_webhooks(connection, ctx.preferences)
    return ctx.render("webhooks.html", webhooks=listed, tokens=tokens.list_tokens(connection))


@router.post("")
def add(ctx: Context, connection: Database) -> Response:
    webhook = webhooks.add_webhook(
        WebhookRequest(url=ctx.text("url"), token=ctx.text("token")), connection, ctx.preferences
    )
    return ctx.show_result("new_webhook.html", url=webhook.url, secret=webhook.secret)


@router.post("/{webhook_id}/remove")
def remove(webhook_id: int, ctx: Context, connection: Database) -> Response:
    ctx.confirm(_("Remove this webhook?"), _("Messages that wait for it are not sent."), _("Remove"))
    return ctx.flash(webhooks.remove_webhook(webhook_id, connection).sentence)
