from datetime import UTC, datetime, timedelta

import pytest
from fastapi import FastAPI, Request, Response

from recado_console.alerts import MAX_TIMES, Alerts, post_alert
from recado_core.config.settings import Settings
from recado_core.config.stored_preferences import choose_preferences, load_preferences
from recado_core.db.connection import open_pool
from recado_core.errors import Refusal
from recado_core.events import Contact
from tests.support.console import serving
from tests.support.samples import ANA, message
from tests.support.waiting import wait_for

START = datetime.now(UTC)


class AlertReceiver:
    def __init__(self):
        self.heard, self.status, self.app = [], 200, FastAPI()

        @self.app.post("/topic")
        async def hear(request: Request) -> Response:
            if self.status == 200:
                self.heard.append(f"{(await request.body()).decode()} {request.headers}")
            return Response(status_code=self.status)

        @self.app.post("/json")
        async def hear_json(alert: dict[str, str]) -> None:
            self.heard.append(alert["text"])


@pytest.fixture
def webhook(db):
    webhook = AlertReceiver()
    with serving(webhook.app, ("127.0.0.1", 0)) as (host, port):
        choose_preferences(db.admin, {"alert_url": f"http://{host}:{port}/topic"})
        yield webhook


@pytest.fixture
def pool(db):
    with open_pool(db.url("console")) as pool:
        yield pool


@pytest.fixture
def check(db, pool):
    """As a console that started at START, however often it is restarted."""

    def check(state, **later):
        db.admin.execute("UPDATE bridge SET state = %s, since = %s, beat_at = now()", [state, START])
        Alerts(pool, Settings(), START).check(START + timedelta(**later))

    return check


def test_a_bridge_that_needs_a_person_is_told_at_once_then_daily_a_few_times_and_so_is_its_return(webhook, check):
    check("connected")
    check("logged_out")
    check("logged_out", hours=23)
    assert len(webhook.heard) == 1
    assert "Logged out of WhatsApp" in webhook.heard[0]
    for days in range(2, 20, 2):
        check("logged_out", days=days)
    assert len(webhook.heard) == MAX_TIMES

    check("connected", days=20)
    check("connected", days=21)
    assert [alert[:9] for alert in webhook.heard[MAX_TIMES:]] == ["Connected"]


def test_what_mends_itself_is_told_only_after_minutes_and_once_while_it_flaps(webhook, check):
    check("network_down", minutes=2)
    check("connected", minutes=2)
    assert webhook.heard == []
    for minutes, state in enumerate(["network_down", "connecting", "network_down", "process_dead"], 4):
        check(state, minutes=minutes)
    assert [alert[:12] for alert in webhook.heard] == ["Network down"]


def test_an_alert_that_failed_is_told_when_the_address_works_again(webhook, check):
    webhook.status = 500
    with pytest.raises(Refusal, match="error 500"):
        check("logged_out")
    webhook.status = 200
    check("logged_out")
    assert len(webhook.heard) == 1


def test_a_webhook_that_takes_only_json_gets_json(db, webhook):
    post_alert(load_preferences(db.connect("console")).alert_url.replace("topic", "json"), "olá", "http://127.0.0.1/")
    assert webhook.heard == ["olá\nhttp://127.0.0.1/"]


def test_a_database_that_stays_down_is_told_once(db, webhook, pool):
    alerts = Alerts(pool, Settings(), START)
    alerts.check(START)
    pool.close()
    for minutes in (1, 4, 5):
        alerts.check(START + timedelta(minutes=minutes))
    assert [alert[:17] for alert in webhook.heard] == ["Recado's database"]


def test_the_running_console_tells_of_a_waiting_message_once_with_no_name_or_text(db, console, guard, webhook, pool):
    db.store(Contact(jid=ANA, at=0, saved_name="Ana Souza"), message(ANA, "segredo dela"))
    guard.waiting(ANA, "segredo meu")
    wait_for(lambda: db.value("SELECT count(*) FROM alert"), "the alert")
    Alerts(pool, console.settings, START).check(START)
    (alert,) = webhook.heard
    assert alert.startswith("1 message waits for your approval.")
    assert "/waiting" in alert
    assert not any(private in alert for private in ("segredo", "Ana", "0001"))


def test_a_scheduled_message_that_goes_back_raises_one_alert_with_no_name_or_text(db, guard, webhook):
    db.store(Contact(jid=ANA, at=0, saved_name="Ana Souza"))
    guard.clock.skip(-60)
    guard.confirm(guard.prepare(ANA, "segredo meu", send_in=30))
    guard.hears(ANA)
    guard.clock.skip(45)
    guard.clock.tick()
    wait_for(lambda: db.value("SELECT count(*) FROM alert") == 2, "the alert")
    (alert,) = webhook.heard
    assert alert.startswith("1 scheduled message needs you") and "segredo" not in alert and "Ana" not in alert


def test_the_test_button_reports_a_failing_address(owner, webhook):
    assert "was sent" in owner.submit("/settings/test-alert")
    webhook.status = 404
    assert "error 404" in owner.submit("/settings/test-alert")
    assert len(webhook.heard) == 1
