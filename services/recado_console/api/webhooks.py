"""Routes that add, list and remove webhooks. The mcp service delivers to them."""

import base64
import secrets
from http import HTTPStatus
from typing import Any

from fastapi import APIRouter
from pydantic import HttpUrl, ValidationError

from recado_console.http.dependencies import Database, Prefs
from recado_core.api.console import ActionResult, NewWebhook, WebhookInfo, WebhookRequest
from recado_core.config.preferences import Preferences
from recado_core.db.connection import scalar
from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.people.tokens import MAIN_TOKEN
from recado_core.text.formatting import format_time

MAX_WEBHOOKS = 10

router = APIRouter(prefix="/webhooks")


@router.get("")
def list_webhooks(connection: Database, preferences: Prefs) -> list[WebhookInfo]:
    rows = connection.execute("SELECT *, id IN (SELECT id FROM active_webhook) AS is_active FROM webhook ORDER BY id")
    return [_webhook_info(row, preferences) for row in rows]


@router.post("")
def add_webhook(request: WebhookRequest, connection: Database, preferences: Prefs) -> NewWebhook:
    try:
        url = str(HttpUrl(request.url.strip()))
    except ValidationError:
        raise Refusal(_("Give a whole address that starts with http:// or https://.")) from None
    if scalar(connection, "SELECT count(*) FROM webhook") >= MAX_WEBHOOKS:
        raise Refusal(_("There can be {count} webhooks at most. Remove one first.").format(count=MAX_WEBHOOKS))
    secret = secrets.token_bytes(32)
    row = connection.execute(
        """INSERT INTO webhook (url, secret, token_name, token_digest, last_change, last_number)
           SELECT %s, %s, name, CASE WHEN name <> %s THEN digest END, change, message
           FROM token, newest_numbers WHERE name = %s AND revoked_at IS NULL
           RETURNING *, true AS is_active""",
        [url, secret, MAIN_TOKEN, request.token],
    ).fetchone()
    if row is None:
        raise Refusal(_("There is no token named {name}.").format(name=request.token), HTTPStatus.NOT_FOUND)
    return NewWebhook(**vars(_webhook_info(row, preferences)), secret=f"whsec_{base64.b64encode(secret).decode()}")


@router.delete("/{webhook_id}")
def remove_webhook(webhook_id: int, connection: Database) -> ActionResult:
    if not connection.execute("DELETE FROM webhook WHERE id = %s", [webhook_id]).rowcount:
        raise Refusal(_("There is no such webhook. It may have been removed already."), HTTPStatus.NOT_FOUND)
    return ActionResult(sentence=_("The webhook is removed. Nothing more is sent to it."))


def _webhook_info(row: Any, preferences: Preferences) -> WebhookInfo:
    if not row.is_active:
        sentence = _("Stopped, because its token was revoked.")
    elif row.failing_since and row.failure:
        sentence = _("Failing since {time}: the address answers with error {status}. Messages wait, in order.")
    elif row.failing_since:
        sentence = _("Failing since {time}: the address does not answer. Messages wait, in order.")
    else:
        sentence = _("Last delivered at {time}.") if row.delivered_at else _("Nothing has been delivered yet.")
    time = format_time(row.failing_since or row.delivered_at or row.created_at, preferences.zone)
    return WebhookInfo(
        id=row.id,
        url=row.url,
        token=row.token_name,
        is_failing=bool(row.failing_since) or not row.is_active,
        sentence=sentence.format(time=time, status=row.failure),
    )
