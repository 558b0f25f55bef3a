import json

import anyio
import httpx2
import psycopg
import pytest
from mcp import Client
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client
from pydantic import ValidationError

from recado_core.config.settings import Settings
from recado_core.status.public_access import public_access_problem
from recado_mcp import rate_limit
from recado_mcp.oauth import clients, provider
from tests.support.agent import text_of
from tests.support.console import words_on
from tests.support.mcp_service import running_mcp_service
from tests.support.oauth import CALLBACK, code_on, query_of, running_oauth
from tests.support.reading import CONTACTS
from tests.support.samples import ANA, BRUNO, message
from tests.support.servers import AGENT_TOKEN
from tests.support.stack import free_ports


@pytest.fixture(scope="module")
def shared(cluster):
    with cluster.database() as db, running_oauth(db) as hosted:
        db.admin.execute("""UPDATE preference SET chosen = '{"locale": "en"}'""")
        db.store(*CONTACTS, message(ANA, "da Ana"), message(BRUNO, "do Bruno"))
        yield hosted


@pytest.fixture
def hosted(shared, monkeypatch):
    monkeypatch.setattr(rate_limit, "PER_SECOND", 10_000)
    shared.mcp_service.db.admin.execute("DELETE FROM token WHERE is_grant; DELETE FROM oauth_request")
    return shared


def test_the_sdks_client_discovers_registers_is_approved_for_one_chat_and_refreshes(hosted):
    def consent(url):
        with httpx2.Client(follow_redirects=True, trust_env=False) as browser:
            page = browser.get(url)
            assert "<input" not in page.text and "Invented app" in page.text
            hosted.consent_form(code_on(page).lower().replace("-", " ")).press("Give access", chats="Ana")
            browser.get(page.url)

    async def read_twice():
        async with anyio.create_task_group() as tasks:

            async def open_url(url):
                tasks.start_soon(anyio.to_thread.run_sync, consent, url)

            async with (
                httpx2.AsyncClient(auth=BrowserAuth("Invented app", open_url=open_url), trust_env=False) as http,
                Client(streamable_http_client(f"{hosted.mcp_service.url}/mcp", http_client=http)) as client,
            ):
                first = await client.call_tool("read_messages", {})
                hosted.mcp_service.db.admin.execute("UPDATE oauth_access SET expires_at = now()")
                return [text_of(first), text_of(await client.call_tool("read_messages", {}))]

    for text in anyio.run(read_twice):
        assert "da Ana" in text and "Bruno" not in text
    assert hosted.mcp_service.db.rows("SELECT name, reads, writes FROM token WHERE is_grant") == [
        ("127.0.0.1", [ANA], [])
    ]


def test_discovery_leads_from_a_401_to_what_hosted_clients_require(hosted):
    url, challenge = hosted.mcp_service.url, hosted.browser.post("/mcp").headers["www-authenticate"]
    resource = hosted.browser.get(challenge.split('"')[1]).json()
    server = hosted.browser.get("/.well-known/oauth-authorization-server").json()
    assert (resource["resource"], resource["authorization_servers"], server["issuer"]) == (f"{url}/mcp", [url], url)
    assert server["client_id_metadata_document_supported"] and "none" in server["token_endpoint_auth_methods_supported"]
    assert server["code_challenge_methods_supported"] == ["S256"]


def test_with_oauth_off_its_routes_answer_404_and_no_grant_works(hosted):
    _client, tokens = hosted.grant()
    with running_mcp_service(hosted.mcp_service.db) as mcp_service:
        paths = ("/.well-known/oauth-protected-resource/mcp", "/.well-known/oauth-authorization-server", "/register")
        assert {httpx2.get(mcp_service.url + path, trust_env=False).status_code for path in paths} == {404}
        assert mcp_service.post("list_chats", token=tokens["access_token"]).status_code == 401


@pytest.mark.parametrize("url", ["", "http://nas.lan:8765"])
def test_oauth_needs_an_https_address(url):
    with pytest.raises(ValidationError, match="RECADO_MCP_URL"):
        Settings(oauth=True, mcp_url=url)


def test_a_request_is_shown_only_to_its_browser_and_approved_only_by_its_code(hosted):
    client_id = hosted.register(client_name="<b>Claude</b>").json()["client_id"]
    assert hosted.authorize(client_id).status_code == 302
    page = hosted.browser.get("/consent")
    assert "<b>" not in page.text and "frame-ancestors 'none'" in page.headers["content-security-policy"]
    assert httpx2.get(f"{hosted.mcp_service.url}/consent", trust_env=False).status_code == 404
    assert code_on(page) not in hosted.owner.get("/hosted-apps").text
    assert "No request has that code" in words_on(hosted.consent_form("BBBB-BBBB").response)
    form = hosted.consent_form(code_on(page))
    assert "app.example.test" in words_on(form.response) and "neither Claude's" in words_on(form.response)
    refused = form.press("Give access", chats="ninguém")
    assert refused.value("chats") == "ninguém" and "No chat" in words_on(refused.response)
    assert hosted.browser.get("/consent").status_code == 200
    hosted.consent_form(code_on(page)).press("Refuse")
    assert query_of(hosted.browser.get("/consent")) == {
        "error": "access_denied",
        "state": "s 1",
        "iss": hosted.mcp_service.url,
    }
    assert "No request has that code" in words_on(hosted.consent_form(code_on(page)).response)


def test_the_mcp_service_cannot_approve_a_request_or_make_a_grant_of_another_token(hosted):
    mcp = hosted.mcp_service.db.connect("mcp")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        mcp.execute("UPDATE oauth_request SET token_digest = 'x'")
    main = hosted.mcp_service.db.value("SELECT digest FROM token WHERE name = 'agent'")
    mcp.execute("INSERT INTO oauth_grant VALUES (%s, '', '{}', '', '', 'infinity')", [main])
    mcp.execute("SELECT end_grant(%s)", [main])
    assert mcp.execute("SELECT FROM active_grant").rowcount == 0 and hosted.status_with(AGENT_TOKEN) == 200


def test_a_code_needs_its_verifier_client_and_secret_and_a_second_use_ends_the_grant(hosted):
    client, other = (hosted.register(token_endpoint_auth_method="client_secret_post").json() for _ in range(2))
    client_id, secret = client["client_id"], {"client_secret": client["client_secret"]}
    code = hosted.approved_code(client_id)
    assert hosted.browser.get("/consent").status_code == 404
    attempts = [
        hosted.exchange(client_id, code, code_verifier="w" * 50, **secret),
        hosted.exchange(client_id, code, client_secret=other["client_secret"]),
        hosted.exchange(other["client_id"], code, client_secret=other["client_secret"]),
        hosted.exchange(client_id[1:], code, **secret),
    ]
    assert [it.json()["error"] for it in attempts] == ["invalid_grant", "invalid_client"] * 2
    access = hosted.exchange(client_id, code, **secret).json()["access_token"]
    assert hosted.status_with(access) == 200
    assert hosted.exchange(client_id, code, **secret).json()["error"] == "invalid_grant"
    assert hosted.status_with(access) == 401


def test_refresh_rotates_and_any_earlier_refresh_token_ends_the_grant(hosted):
    client_id, first = hosted.grant()
    second = hosted.refresh(client_id, first["refresh_token"]).json()
    third = hosted.refresh(client_id, second["refresh_token"]).json()
    assert (hosted.status_with(third["access_token"]), third["expires_in"]) == (200, 3600)
    assert hosted.status_with(third["refresh_token"]) == 401
    assert hosted.refresh(client_id, first["refresh_token"]).json()["error"] == "invalid_grant"
    assert hosted.status_with(third["access_token"]) == 401
    assert hosted.refresh(client_id, third["refresh_token"]).json()["error"] == "invalid_grant"


def test_a_grant_is_listed_and_the_owner_or_the_client_revokes_it_at_once(hosted):
    (first_client, first), (second_client, second) = hosted.grant(), hosted.grant()
    assert "app.example.test 2" in hosted.owner.read("/tokens")
    hosted.owner.submit("/tokens/revoke", name="app.example.test", confirmed="1")
    assert [hosted.status_with(tokens["access_token"]) for tokens in (first, second)] == [401, 200]
    assert hosted.refresh(first_client, first["refresh_token"]).json()["error"] == "invalid_grant"
    hosted.browser.post("/revoke", data={"client_id": second_client, "token": second["access_token"]})
    assert hosted.status_with(second["access_token"]) == 401


@pytest.mark.parametrize(
    "uri", ["http://app.example.test/cb", "javascript:alert(1)", "https://a.test/#x", "https://claude.ai@a.test/"]
)
def test_an_unsafe_redirect_cannot_be_registered(hosted, uri):
    assert hosted.register(redirect_uris=[uri]).json()["error"] == "invalid_redirect_uri"


def test_a_request_must_name_its_own_redirect_and_this_server(hosted):
    client_id = hosted.register(redirect_uris=[CALLBACK, "http://localhost/cb"]).json()["client_id"]
    uris = (f"{CALLBACK}/x", "http://localhost:5000/other", "http://localhost:5000/cb")
    assert [hosted.authorize(client_id, redirect_uri=uri).status_code for uri in uris] == [400, 400, 302]
    refused = query_of(hosted.authorize(client_id, resource="https://other.example.test/mcp"))
    assert (refused["error"], refused["iss"]) == ("invalid_target", hosted.mcp_service.url)
    assert query_of(hosted.authorize(client_id, code_challenge_method="plain"))["error"] == "invalid_request"


def test_metadata_is_fetched_only_from_named_hosts_and_an_outage_there_does_not_stop_refreshing(hosted, monkeypatch):
    known, fetched = "https://claude.ai/oauth/mcp-oauth-client-metadata", []

    async def fetch(url):
        fetched.append(url)
        return json.dumps({"client_id": known, "client_name": "Claude", "redirect_uris": [CALLBACK]}).encode()

    monkeypatch.setattr(clients, "fetch_document", fetch)
    for url in (
        "https://a.test/oauth/c",
        "https://claude.ai.a.test/oauth/c",
        "https://claude.ai/oauth/../share/x",
        "https://claude.ai/share/x",
        "https://claude.ai/oauth/other",
    ):
        assert hosted.authorize(url).status_code == 400
    tokens = hosted.exchange(known, hosted.approved_code(known)).json()
    assert fetched == ["https://claude.ai/oauth/other", known]

    async def fail(url):
        raise httpx2.ConnectError("down")

    monkeypatch.setattr(clients, "fetch_document", fail)
    with running_oauth(hosted.mcp_service.db) as restarted:
        assert restarted.status_with(restarted.refresh(known, tokens["refresh_token"]).json()["access_token"]) == 200


def test_what_a_stranger_can_store_or_ask_is_bounded_and_a_working_token_is_not_held_up(hosted, monkeypatch):
    _client, tokens = hosted.grant()
    hosted.status_with(tokens["access_token"])
    monkeypatch.setattr(provider, "MAX_REQUESTS", 3)
    client_id = hosted.register().json()["client_id"]
    for _request in range(6):
        hosted.authorize(client_id)
    assert hosted.mcp_service.db.value("SELECT count(*) FROM oauth_request WHERE token_digest IS NULL") == 3
    assert query_of(hosted.authorize(client_id, state="s" * 5000))["error"] == "invalid_request"
    assert hosted.register(client_name="x" * 20_000).status_code == 413
    monkeypatch.setattr(rate_limit, "PER_SECOND", 0.01)
    monkeypatch.setattr(rate_limit, "BURST", 3.5)

    def status(token, address):
        headers = {"Authorization": f"Bearer {token}", "X-Forwarded-For": f"{token}, {address}"}
        return hosted.browser.get("/api/list_chats", headers=headers).status_code

    assert [status(f"guess{n}", "first") for n in range(5)] == [401, 401, 401, 429, 429]
    assert (status(tokens["access_token"], "first"), status("guess", "second")) == (200, 401)


def test_the_check_names_the_missing_step(hosted):
    def problem(url):
        return public_access_problem(Settings(oauth=True, mcp_url=url))

    assert problem(hosted.mcp_service.url) == ""
    assert "Nothing answers" in problem(f"http://127.0.0.1:{free_ports(1)[0]}")
    assert "not as this Recado" in problem(str(hosted.owner.base_url))
    assert "turned off" in public_access_problem(Settings())
    assert "answers at its public address" in hosted.owner.submit("/hosted-apps/check")
