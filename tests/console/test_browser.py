"""The console in Chromium, on the whole stack. Set SCREENSHOTS to a folder to keep a picture of every page."""

import os
import re
import shutil
from contextlib import contextmanager
from datetime import datetime
from io import BytesIO
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
import zxingcpp
from PIL import Image

from recado_console.pages import all_pages
from tests.support.conversation import LIVE_TEXT, play_conversation
from tests.support.stack import AGENT_TOKEN, OWNER_TOKEN, free_ports, new_stack, running_demo

pytestmark = pytest.mark.browser

# To a browser this is a plain-HTTP address on a home network, with none of loopback's privileges.
HOME_NETWORK = "recado.test"
DEVICES = {
    "phone": {"viewport": {"width": 360, "height": 760}, "is_mobile": True, "has_touch": True, "user_agent": "Mobile"},
    "desktop": {"viewport": {"width": 1280, "height": 860}},
}
REPLY = "Combinado, Ana! Te espero amanhã às 16h."
FAULTS = Path(__file__).with_name("faults.js").read_text()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or pytest.fail("Install Chromium, so that `chromium` is on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=[f"--host-resolver-rules=MAP {HOME_NETWORK} 127.0.0.1"]
        )


@pytest.fixture(scope="module")
def demo():
    (port,) = free_ports(1)
    with running_demo(console_port=port, console_url=f"http://{HOME_NETWORK}:{port}") as stack:
        stack.wait_to_read("transcript]", chat="Ana Souza")
        yield stack


@contextmanager
def opened(browser, stack, device, scheme="light", **options):
    """Any script error, refused resource or request to another site fails the test."""
    url, complaints = stack.settings.public_console_url, []
    with browser.new_context(base_url=url, color_scheme=scheme, **DEVICES[device], **options) as context:
        page = context.new_page()
        page.on("pageerror", complaints.append)
        page.on("console", lambda line: line.type == "error" and complaints.append(line.text))
        page.on("request", lambda request: request.url.startswith((url, "data:")) or complaints.append(request.url))
        yield page
    assert complaints == []


def sign_in(page, path):
    page.goto(path)
    page.get_by_label("Owner token").fill(OWNER_TOKEN)
    page.keyboard.press("Enter")
    page.get_by_role("navigation").wait_for()


def look_over(page, name):
    assert page.evaluate(FAULTS) == [], page.url
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{re.sub(r'[^a-z]+', '-', name).strip('-')}.png"))


def waiting_link(stack, chat, text):
    with stack.agent() as agent:
        code = re.search(r"code: (\w+)", agent.call("prepare_message", chat=chat, text=text))[1]
        result = agent.result("send_message", code=code, chat=chat, text=text)
    return re.search(rf"http\S+/waiting/{code}", result.content[0].text)[0]


def tab_to(page, label):
    for _press in range(60):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.innerText").strip() == label:
            assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"
            return
    pytest.fail(f"The keyboard never reached {label}")


def test_a_tool_results_link_leads_through_sign_in_to_the_message_which_the_keyboard_approves(browser, demo):
    with opened(browser, demo, "desktop") as page:
        sign_in(page, waiting_link(demo, "Ana Souza", REPLY))
        assert page.locator(".draft").inner_text() == REPLY
        tab_to(page, "Skip to the content")
        page.keyboard.press("Enter")
        tab_to(page, "Approve and send")
        page.keyboard.press("Enter")
        page.get_by_text("Nothing is waiting").wait_for()
        assert REPLY in demo.call("read_messages", chat="Ana Souza")

        waiting_link(demo, "Bruno Lima", "Bom dia, Bruno! Mando o orçamento hoje à tarde.")
        page.locator(".draft", has_text="Mando o orçamento").wait_for()  # with no reload
        page.reload()
        first = page.locator(".decide").bounding_box()
        waiting_link(demo, "Ana Souza", "Pode ser às 17h também.")
        page.locator(".draft", has_text="às 17h também").wait_for()
        assert page.locator(".decide").first.bounding_box() == first


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("device", DEVICES)
def test_every_page_fits_is_labelled_and_is_legible(browser, demo, device, scheme):
    paths = [page.path for page in all_pages()] + ["/more", "/chats/Ana Souza", "/chats/search?q=calhas"]
    with opened(browser, demo, device, scheme) as page:
        page.goto("/sign-in")
        look_over(page, f"{device} {scheme} sign-in")
        sign_in(page, "/")
        for path in paths:
            page.goto(path)
            look_over(page, f"{device} {scheme} {path}")


def test_on_a_phone_a_search_leads_to_a_voice_note_that_plays_and_its_chat_can_be_hidden(browser, demo):
    with opened(browser, demo, "phone") as page:
        sign_in(page, "/")
        page.get_by_role("link", name="Chats").tap()
        page.get_by_role("searchbox").fill("emily")
        page.keyboard.press("Enter")
        page.get_by_role("link", name="Emily Carter").first.tap()
        assert page.locator("audio").last.evaluate("audio => audio.play().then(() => audio.duration)") > 1

        page.get_by_role("button", name="hide, export or forget").tap()
        look_over(page, "phone chat actions")
        with page.expect_download() as download:
            page.get_by_role("button", name="Export", exact=True).tap()
        assert download.value.suggested_filename.endswith(".zip")
        page.get_by_role("button", name="Hide from agents").tap()
        page.get_by_role("status").wait_for()
        assert "Emily" not in demo.call("list_chats")


def test_what_was_typed_outlives_another_form_a_question_and_the_back_button(browser, demo):
    with opened(browser, demo, "phone") as page:
        sign_in(page, "/assistant")
        page.get_by_label("Instructions").fill("Seja breve.")
        page.get_by_label("Name or number").fill("Nobody")
        page.get_by_role("button", name="Add").tap()
        page.get_by_role("alert").filter(has_text="No chat").wait_for()
        assert page.get_by_label("Instructions").input_value() == "Seja breve."
        look_over(page, "phone unsaved")

        page.goto("/settings")
        page.get_by_label("Days to keep messages").fill("30000")
        page.keyboard.press("Enter")
        page.get_by_text("Delete what is older?").wait_for()
        page.reload()
        page.go_back()
        assert page.get_by_label("Days to keep messages").input_value() == "30000"


def test_back_brings_no_old_value_into_a_fresh_form(browser, demo):
    with opened(browser, demo, "desktop") as page:
        sign_in(page, "/settings")
        page.get_by_label("Messages an hour").fill("21")
        page.get_by_role("button", name="Save changes").click()
        page.get_by_role("status").wait_for()
        page.get_by_label("Messages an hour").fill("20")
        page.get_by_role("button", name="Save changes").click()
        page.goto("/audit")
        for _step in range(2):
            page.go_back()
        assert page.get_by_label("Messages an hour").input_value() == "20"


def test_an_open_home_page_that_is_signed_out_stops_saying_connected(browser, demo):
    with opened(browser, demo, "phone") as page:
        sign_in(page, "/")
        page.get_by_role("heading", name="Connected").wait_for()
        page.context.clear_cookies()
        page.get_by_label("Owner token").wait_for()


def test_the_set_up_is_copied_over_plain_http(browser, demo):
    with opened(browser, demo, "desktop") as page:
        sign_in(page, "/connect")
        assert page.evaluate("isSecureContext") is False
        page.get_by_role("button", name="Copy").first.click()
        page.goto("/vocabulary")
        page.get_by_label("Your words").clear()
        page.keyboard.press("ControlOrMeta+v")
        assert re.fullmatch(rf"claude mcp add .*{AGENT_TOKEN}'", page.get_by_label("Your words").input_value())


@pytest.mark.parametrize("device", DEVICES)
def test_a_first_run_needs_no_terminal(browser, device):
    with new_stack(transcription="off") as stack, opened(browser, stack, device, timezone_id="America/Cuiaba") as page:
        stack.start()
        stack.wait_until_open()
        stack.wait_for_state("unpaired")
        page.goto(re.search(r"http\S+/sign-in\?key=\S+", stack.log())[0])
        page.get_by_role("button", name="Sign in").click()
        if device == "phone":
            page.get_by_label("Your WhatsApp number").fill(f"+{stack.wa.owner.phone}")
            page.get_by_role("button", name="Get a code").click()
            code = page.locator(".pairing-code pre").inner_text()
            look_over(page, "phone first pair")
            stack.wa.type_code(code)
        else:
            (code,) = zxingcpp.read_barcodes(Image.open(BytesIO(page.get_by_alt_text("QR code").screenshot())))
            look_over(page, "desktop first pair")
            stack.wa.scan(code.text)

        page.get_by_role("link", name="Continue").click()
        assert page.get_by_label("Time zone").input_value() == "America/Cuiaba"
        page.get_by_label("Time zone").select_option("America/Manaus")
        page.get_by_text(f"It is {datetime.now(ZoneInfo('America/Manaus')):%H}:").wait_for()
        look_over(page, f"{device} first place")
        page.get_by_role("button", name="Continue").click()
        page.get_by_text("Waiting for your phone").wait_for()
        play_conversation(stack.wa)
        page.locator(".figure").get_by_text("3", exact=True).wait_for()
        look_over(page, f"{device} first history")
        page.get_by_role("link", name="Continue").click()
        look_over(page, f"{device} first agent")
        page.get_by_role("link", name="Finish").click()
        page.get_by_role("heading", name="Connected").wait_for()
        assert "America/Manaus" in stack.wait_to_read(LIVE_TEXT)
