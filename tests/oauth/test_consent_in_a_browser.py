import shutil
from urllib.parse import urlencode

import pytest
from fastapi import FastAPI

from tests.console.test_browser import DEVICES, look_over
from tests.support.console import OWNER_TOKEN, serving
from tests.support.oauth import CHALLENGE, running_oauth

pytestmark = pytest.mark.browser


def test_the_owner_types_the_code_and_the_waiting_page_goes_on_by_itself(db):
    from playwright.sync_api import sync_playwright

    db.admin.execute("""UPDATE preference SET chosen = '{"locale": "pt_BR"}'""")
    app, codes = FastAPI(), []

    @app.get("/callback")
    def callback(code: str):
        codes.append(code)

    with running_oauth(db) as hosted, serving(app, ("127.0.0.1", 0)) as (_, port), sync_playwright() as playwright:
        phone = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_context(
            locale="pt-BR", **DEVICES["phone"]
        )
        redirect = f"http://127.0.0.1:{port}/callback"
        client_id = hosted.register(redirect_uris=[redirect]).json()["client_id"]
        query = {"client_id": client_id, "redirect_uri": redirect, "response_type": "code", "code_challenge": CHALLENGE}
        public, console = phone.new_page(), phone.new_page()
        public.goto(f"{hosted.mcp_service.url}/authorize?{urlencode(query)}")
        code = public.locator("#code").inner_text()
        console.goto(str(hosted.owner.base_url.join("/hosted-apps")))
        console.locator("input[type=password]").fill(OWNER_TOKEN)
        console.keyboard.press("Enter")
        console.get_by_label("Código").fill(code.lower())
        look_over(console, "hosted apps")
        console.get_by_role("button", name="Ver quem está pedindo").click()
        console.get_by_text("O app se apresenta como Invented app").wait_for()
        look_over(console, "hosted apps consent")
        console.get_by_role("button", name="Dar acesso").click()
        public.wait_for_url(f"{redirect}?**")
        tokens = hosted.exchange(client_id, codes[0], redirect_uri=redirect).json()
        assert hosted.status_with(tokens["access_token"]) == 200
