"""Who gets in, and what a request from elsewhere can do."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi.routing import APIRoute
from psycopg.conninfo import make_conninfo

from recado_cli.main import app
from recado_console import api
from recado_console.http.login_throttle import MAX_GUESSES
from recado_console.pages import all_pages
from recado_core.db.connection import connect
from tests.support.console import OWNER_TOKEN, Visitor, running_console, words_on
from tests.support.servers import AGENT_TOKEN


def addresses(routers):
    return [
        (method, re.sub(r"{.*?}", "1", route.path))
        for router in routers
        for route in router.routes
        if isinstance(route, APIRoute)
        for method in route.methods
    ]


PAGES = addresses(page.router for page in all_pages())


@pytest.fixture
def stranger(console):
    with Visitor(console.url) as visitor:
        yield visitor


def is_signed_in(visitor):
    return visitor.get("/more").url.path == "/more"


def new_link(console):
    return console.api.post("/sign-in-links").json()["url"]


def test_only_health_and_the_sign_in_page_answer_a_stranger(stranger):
    assert stranger.get("/healthz").status_code == 200
    assert len(PAGES) > 30
    for method, path in PAGES:
        response = stranger.request(method, path, headers={"Authorization": f"Bearer {AGENT_TOKEN}"})
        assert response.url.path == "/sign-in", path


def test_the_owners_routes_take_neither_the_agents_token_nor_a_browsers_session(console, owner):
    for method, path in addresses(api.ROUTERS):
        for headers in ({}, {"Authorization": f"Bearer {AGENT_TOKEN}"}, {"Authorization": "Bearer"}):
            assert owner.request(method, f"/api{path}", headers=headers).status_code == 401, path
    assert console.api.get("/status").status_code == 200


def test_no_form_works_without_its_own_sessions_csrf_token(console, owner, stranger):
    others = stranger.sign_in().csrf
    for path in (path for method, path in PAGES if method == "POST"):
        for fields in ({}, {"csrf": others}):
            assert owner.post(path, data=fields).status_code == 403, path
    from_elsewhere = owner.post("/sign-out", data={"csrf": owner.csrf}, headers={"Origin": "http://127.0.0.1:1"})
    assert from_elsewhere.status_code == 403
    assert is_signed_in(owner)


def test_a_link_outlives_previews_and_signs_in_once_for_thirty_days(console, stranger):
    link = new_link(console)
    for fetch in (stranger.head, stranger.get, stranger.get):
        assert fetch(link).status_code == 200
    assert not is_signed_in(stranger)

    key = {"key": link.rpartition("=")[2]}
    cookie = stranger.post("/sign-in", data=key, follow_redirects=False).headers["set-cookie"]
    assert {"Max-Age=2592000", "HttpOnly", "SameSite=lax"} <= set(cookie.split("; "))
    assert "Secure" not in cookie
    assert is_signed_in(stranger)

    with Visitor(console.url) as second:
        assert "already used" in words_on(second.get(link))
        assert second.post("/sign-in", data=key).status_code == 401
        assert not is_signed_in(second)


def test_links_and_sessions_expire_and_neither_passes_for_the_other(db, console, owner, stranger):
    key = new_link(console).rpartition("=")[2]
    ((name, session),) = owner.cookies.items()
    assert stranger.get("/more", headers={"Cookie": f"{name}={key}"}).url.path == "/sign-in"
    assert stranger.post("/sign-in", data={"key": session}).status_code == 401

    db.admin.execute("UPDATE sign_in SET expires_at = now()")
    assert stranger.post("/sign-in", data={"key": key}).status_code == 401
    assert not is_signed_in(owner)


def test_signing_in_leads_to_the_page_asked_for_but_never_off_the_site(stranger):
    assert 'name="next" value="/waiting/AB12"' in stranger.get("/waiting/AB12").text
    targets = {"/waiting/AB12": "/waiting/AB12", "//elsewhere.invalid": "/", "/\\elsewhere.invalid": "/"}
    for wanted, reached in (targets | {"https://elsewhere.invalid": "/", "/\t/elsewhere.invalid": "/"}).items():
        response = stranger.post("/sign-in", data={"password": OWNER_TOKEN, "next": wanted}, follow_redirects=False)
        assert response.headers["location"] == reached


def test_guesses_are_limited_and_typos_in_the_browser_leave_a_link_working(console, stranger):
    statuses = [stranger.post("/sign-in", data={"password": f"é{n}"}).status_code for n in range(MAX_GUESSES + 1)]
    assert statuses == [401] * MAX_GUESSES + [429]
    assert "Try again in 10 minutes" in words_on(stranger.post("/sign-in", data={"password": OWNER_TOKEN}))

    stranger.post("/sign-in", data={"key": new_link(console).rpartition("=")[2]})
    assert is_signed_in(stranger)

    for n in range(MAX_GUESSES):
        console.api.get("/status", headers={"Authorization": f"Bearer guess-{n}"})
    assert console.api.get("/status").status_code == 429


def test_signing_out_ends_the_session_on_the_server(console, owner, stranger):
    stranger.sign_in()
    link = new_link(console)
    owner.submit("/devices/end-others")
    assert is_signed_in(owner)
    assert not is_signed_in(stranger)
    assert stranger.get(link).status_code == 401

    stranger.cookies = owner.cookies
    owner.submit("/sign-out")
    assert not is_signed_in(stranger)


def test_a_new_owner_token_signs_every_browser_out(db, owner):
    (session,) = owner.cookies.values()
    for token, page in ((OWNER_TOKEN, "/more"), ("another", "/sign-in")):
        with running_console(db, owner_token=token) as restarted, Visitor(restarted.url) as visitor:
            visitor.cookies = {f"recado_{restarted.settings.console_port}": session}
            assert visitor.get("/more").url.path == page


def test_only_its_own_host_names_are_answered(db):
    with running_console(db, host="NAS.lan", console_url="https://recado.example.net") as console:
        answers = {
            host: console.api.get("/status", headers={"Host": host}).status_code
            for host in ("nas.lan:8766", "recado.example.net", "localhost:9", "[::1]:8766", "nas.lan.invalid", "[")
        }
        assert list(answers.values()) == [200, 200, 200, 200, 421, 421]
        with Visitor(console.url, headers={"Origin": "https://recado.example.net"}) as proxied:
            response = proxied.post("/sign-in", data={"password": OWNER_TOKEN}, follow_redirects=False)
            assert "Secure" in response.headers["set-cookie"]


def test_bad_requests_get_a_sentence(console, owner, stranger):
    assert "nothing at this address" in words_on(owner.get("/nowhere"))
    assert "nothing at this address" in words_on(owner.get("/media/99999999999999999999"))
    assert owner.get("/chats/search?q=%00").status_code == 400
    assert "'chat' is not valid" in console.api.post("/hide", json={"chat": 5}).json()["detail"]
    assert console.api.post(
        "/hide", content=b'{"chat": "\\ud800"}', headers={"Content-Type": "application/json"}
    ).status_code in (404, 422)
    assert stranger.post("/sign-in", data={"password": "x" * 100_000}).status_code == 413
    assert stranger.post("/sign-in", data={"key": "\0", "next": "\0"}).status_code == 401


def test_a_body_past_the_limit_is_refused_unless_it_is_an_upload(console):
    huge = {"chat": "x" * (5 << 20)}
    refused = console.api.post("/hide", json=huge)
    assert refused.status_code == 413 and "4 MiB at most" in refused.json()["detail"]
    assert console.api.post("/imports", json=huge).is_success


def test_a_burst_of_requests_is_answered_in_full(console, owner):
    with ThreadPoolExecutor(100) as burst:
        asked = [burst.submit(client.get, path) for client, path in [(owner, "/chats"), (console.api, "/status")] * 50]
    assert {answer.result().status_code for answer in asked} == {200}


def test_with_the_database_down_a_page_and_the_status_say_so(db, console, owner):
    with connect(make_conninfo(db.url(), dbname="postgres")) as cluster:
        cluster.execute(f"ALTER DATABASE {db.name} ALLOW_CONNECTIONS false")
        cluster.execute("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", [db.name])
    with ThreadPoolExecutor() as meanwhile:
        page = meanwhile.submit(owner.get, "/")
        status = console.run(app, "status", "--json")
    assert (page.result().status_code, "archive is not answering" in words_on(page.result())) == (503, True)
    assert (status.exit_code, json.loads(status.stdout)["state"]) == (1, "process_dead")
