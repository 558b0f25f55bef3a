"""The page that sets up hosted apps, such as Claude's and ChatGPT, and where the owner approves their requests."""

from dataclasses import dataclass
from http import HTTPStatus

from fastapi import APIRouter, Response
from psycopg.rows import class_row

from recado_console.api import tokens
from recado_console.http.dependencies import Config, Database
from recado_console.http.page_context import Context, Page
from recado_core.api.console import TokenRequest
from recado_core.api.oauth import KNOWN_HOSTS, normalize_user_code
from recado_core.db.connection import Connection
from recado_core.errors import Refusal
from recado_core.i18n import N_, _
from recado_core.people.lookup import AmbiguousChat
from recado_core.people.tokens import digest_of
from recado_core.status.public_access import public_access_problem
from recado_core.text.escaping import plain_name

PATH = "/hosted-apps"
_NO_SUCH_REQUEST = N_("No request has that code. Check it, or connect again in the app: a code lasts 10 minutes.")
router = APIRouter(prefix=PATH)
PAGE = Page(router, PATH, N_("Hosted apps"), "phone", "agent", N_("Use Claude or ChatGPT from your phone"))


@dataclass(frozen=True)
class PendingRequest:
    user_code: str
    client_name: str
    redirect_host: str


@router.get("")
def show(ctx: Context, connection: Database, settings: Config) -> Response:
    names = {row.name for row in connection.execute("SELECT name FROM token WHERE is_grant AND revoked_at IS NULL")}
    grants = [token for token in tokens.list_tokens(connection) if token.name in names]
    return ctx.render(
        "hosted_apps.html",
        is_on=settings.oauth,
        url=f"{settings.public_mcp_url}/mcp",
        grants=grants,
        in_container=settings.in_container,
        port=settings.mcp_port,
    )


@router.post("/check")
def check(ctx: Context, settings: Config) -> Response:
    if problem := public_access_problem(settings):
        raise Refusal(problem)
    return ctx.flash(_("Recado answers at its public address. You can add it in the app."))


@router.post("/code")
def find(ctx: Context, connection: Database) -> Response:
    """Show who asks. A request is never listed or linked to: the owner must type its code."""
    request = _pending(connection, ctx.text("code"))
    return _ask_for_consent(ctx, request, _free_name(connection, request.redirect_host))


@router.post("/approve")
def approve(ctx: Context, connection: Database) -> Response:
    name, chats, read_only = ctx.text("name"), ctx.text("chats"), bool(ctx.text("read_only"))
    wanted = TokenRequest(name=name, read_only=read_only, chats=list(filter(str.strip, chats.splitlines())) or None)
    with connection.transaction():
        try:
            request = _pending(connection, ctx.text("code"))
        except Refusal as refusal:
            return ctx.flash(str(refusal), PATH, "bad")
        try:
            digest = digest_of(tokens.create_token(wanted, connection, ctx.preferences).secret)  # which is dropped
        except AmbiguousChat:
            raise  # it becomes a choice
        except Refusal as refusal:
            return _ask_for_consent(ctx, request, name, chats, read_only, str(refusal))
        connection.execute("UPDATE token SET is_grant = true WHERE digest = %s", [digest])
        connection.execute(
            "UPDATE oauth_request SET token_digest = %s WHERE user_code = %s", [digest, request.user_code]
        )
    return ctx.flash(_("Access is granted. Go back to the page that showed the code."), PATH)


@router.post("/deny")
def deny(ctx: Context, connection: Database) -> Response:
    query = "UPDATE oauth_request SET is_denied = true WHERE user_code = %s AND token_digest IS NULL"
    if not connection.execute(query, [ctx.text("code")]).rowcount:
        return ctx.flash(_(_NO_SUCH_REQUEST), PATH, "bad")
    return ctx.flash(_("The request is refused. That app gets nothing."), PATH)


def _ask_for_consent(
    ctx: Context, request: PendingRequest, name: str, chats: str = "", read_only: bool = True, problem: str = ""
) -> Response:
    """Show the consent form as the result of a post, which unlike a page of its own cannot be linked to."""
    return ctx.show_result(
        "oauth_consent.html",
        code=request.user_code,
        client_name=plain_name(request.client_name) or "?",
        host=request.redirect_host,
        is_known=request.redirect_host in KNOWN_HOSTS,
        name=name,
        chats=chats,
        read_only=read_only,
        problem=problem,
    )


def _pending(connection: Connection, typed: str) -> PendingRequest:
    query = """SELECT user_code, client_name, redirect_host FROM oauth_request
               WHERE user_code = %s AND expires_at > now() AND token_digest IS NULL AND NOT is_denied FOR UPDATE"""
    cursor = connection.cursor(row_factory=class_row(PendingRequest))
    if (request := cursor.execute(query, [normalize_user_code(typed)]).fetchone()) is None:
        raise Refusal(_(_NO_SUCH_REQUEST), HTTPStatus.NOT_FOUND)
    return request


def _free_name(connection: Connection, host: str) -> str:
    taken, base = {token.name for token in tokens.list_tokens(connection)}, host[:35] if host[0].isalnum() else "app"
    return next(name for name in (base, *(f"{base} {n}" for n in range(2, len(taken) + 3))) if name not in taken)
