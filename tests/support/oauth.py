"""An OAuth client's steps, one at a time, and the owner's."""

import base64
import hashlib
import re
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

import httpx2

from tests.support.console import Visitor, running_console
from tests.support.forms import open_page
from tests.support.mcp_service import running_mcp_service
from tests.support.stack import free_ports

CALLBACK = "https://app.example.test/callback"
VERIFIER = "v" * 50
CHALLENGE = base64.urlsafe_b64encode(hashlib.sha256(VERIFIER.encode()).digest()).decode().rstrip("=")


def query_of(response):
    return dict(parse_qsl(urlsplit(response.headers["location"]).query))


def code_on(page):
    return re.search(r'id="code">([A-Z-]{9})<', page.text)[1]


@dataclass
class Hosted:
    mcp_service: object
    owner: Visitor
    browser: httpx2.Client  # follows no redirect

    def register(self, **metadata):
        defaults = {"client_name": "Invented app", "redirect_uris": [CALLBACK], "token_endpoint_auth_method": "none"}
        return self.browser.post("/register", json=defaults | metadata)

    def authorize(self, client_id, **changes):
        params = {"client_id": client_id, "redirect_uri": CALLBACK, "response_type": "code", "state": "s 1"}
        params |= {
            "code_challenge": CHALLENGE,
            "scope": "anything",
            "resource": str(self.browser.base_url.join("/mcp")),
        }
        return self.browser.get("/authorize", params=params | changes)

    def consent_form(self, code):
        return open_page(self.owner, "/hosted-apps").press("See who is asking", code=code)

    def approved_code(self, client_id, **choices):
        self.authorize(client_id)
        self.consent_form(code_on(self.browser.get("/consent"))).press("Give access", **choices)
        return query_of(self.browser.get("/consent"))["code"]

    def exchange(self, client_id, code, **changes):
        form = {"grant_type": "authorization_code", "client_id": client_id, "code": code, "code_verifier": VERIFIER}
        return self.browser.post("/token", data=form | {"redirect_uri": CALLBACK} | changes)

    def refresh(self, client_id, token):
        form = {"grant_type": "refresh_token", "client_id": client_id, "refresh_token": token, "scope": "anything"}
        return self.browser.post("/token", data=form)

    def grant(self, **choices):
        """Returns the client's id and its tokens."""
        client_id = self.register().json()["client_id"]
        return client_id, self.exchange(client_id, self.approved_code(client_id, **choices)).json()

    def status_with(self, access_token):
        return self.browser.get("/api/list_chats", headers={"Authorization": f"Bearer {access_token}"}).status_code


@contextmanager
def running_oauth(db, **overrides):
    (port,) = free_ports(1)
    settings = {"mcp_port": port, "mcp_url": f"http://127.0.0.1:{port}", "oauth": True}
    with (
        running_mcp_service(db, oauth_key="key-for-tests", **settings | overrides) as mcp_service,
        running_console(db, **settings) as console,
        Visitor(console.url) as owner,
        httpx2.Client(base_url=mcp_service.url, trust_env=False, verify=False) as browser,
    ):
        yield Hosted(mcp_service, owner.sign_in(), browser)
