"""Posts to the owner's alert address when they are needed. An alert holds no name and no message text."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from typing import Any

import httpx2
import psycopg

from recado_core.archive.sending_records import unsent_schedules, waiting_since
from recado_core.config.preferences import Preferences
from recado_core.config.settings import Settings
from recado_core.config.stored_preferences import load_preferences
from recado_core.db.connection import Connection, Pool, scalar
from recado_core.errors import Refusal
from recado_core.i18n import _, ngettext, use_locale
from recado_core.status.bridge import NEEDS_A_PERSON, load_health

CHECK_SECONDS = 3
LONGEST_PAUSE_SECONDS = 60  # while an address fails; well within a preview's life, so that its alert is not missed
POST_SECONDS = 5
DOWN_FOR = timedelta(minutes=3)  # before an outage that may end by itself is reported
REMIND_AFTER = timedelta(days=1)
MAX_TIMES = 3  # for one problem
MAX_WAITING_PER_HOUR = 30
_WRONG_FORMAT = (HTTPStatus.BAD_REQUEST, HTTPStatus.UNSUPPORTED_MEDIA_TYPE, HTTPStatus.UNPROCESSABLE_ENTITY)

log = logging.getLogger(__name__)


def post_alert(url: str, text: str, link: str) -> None:
    """Post as plain text, which ntfy wants, then as JSON if the webhook refuses that."""
    message = f"{text}\n{link}"
    headers = {"Content-Type": "text/plain; charset=utf-8", "Title": "Recado", "Click": link}
    status = _post(url, content=message, headers=headers)
    if status in _WRONG_FORMAT:
        status = _post(url, json={"text": message, "content": message})
    if not httpx2.codes.is_success(status):
        sentence = _("The alert address answered with error {status}. Check it in the settings.")
        raise Refusal(sentence.format(status=status), HTTPStatus.BAD_GATEWAY)


def _post(url: str, **request: Any) -> int:
    """Post and return the status. The response's body is never read."""
    try:
        with httpx2.stream("POST", url, timeout=POST_SECONDS, **request) as response:
            return response.status_code
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError):
        sentence = _("The alert address could not be reached. Check it in the settings.")
        raise Refusal(sentence, HTTPStatus.BAD_GATEWAY) from None


class Alerts:
    def __init__(self, pool: Pool, settings: Settings, now: datetime) -> None:
        self._pool, self._console = pool, settings.public_console_url
        self._started_at = now
        self._preferences = Preferences()  # the last that were read, for when Postgres is what is down
        self._read_at: datetime | None = now  # None once the outage has been reported

    def check(self, now: datetime) -> None:
        """Send the alerts that are due. If the address fails it raises a `Refusal`, and they stay due."""
        try:
            with self._pool.connection() as connection:
                self._preferences, self._read_at = load_preferences(connection), now
                if self._preferences.alert_url:
                    with use_locale(self._preferences.locale):
                        self._check_bridge(connection, now)
                        self._check_unsent(connection, now)
                        self._check_waiting(connection, now)
        except psycopg.OperationalError:
            if self._preferences.alert_url and self._read_at and now - self._read_at > DOWN_FOR:
                with use_locale(self._preferences.locale):
                    self._send(_("Recado's database has been down for minutes. Restart Recado and read its log."))
                self._read_at = None

    def _check_bridge(self, connection: Connection, now: datetime) -> None:
        health = load_health(connection)
        sentence = health.sentence(self._preferences.zone, for_owner=True)
        if health.state == "connected":
            if scalar(connection, "SELECT count(*) FROM alert WHERE subject LIKE 'bridge %'"):
                self._send(sentence)
                connection.execute("DELETE FROM alert WHERE subject LIKE 'bridge %'")
            return
        # The outage spans the states that a reconnecting gateway goes through; ours began no earlier than we did.
        outage_began = scalar(connection, "SELECT min(started_at) FROM outage WHERE ended_at IS NULL")
        down_since = max(min(outage_began or health.since, health.since), self._started_at)
        if health.state not in NEEDS_A_PERSON and now - down_since < DOWN_FOR:
            return
        subject = f"bridge {health.state if health.state in NEEDS_A_PERSON else 'down'}"
        told = connection.execute("SELECT * FROM alert WHERE subject = %s", [subject]).fetchone()
        if told is None or (told.times < MAX_TIMES and now - told.told_at > REMIND_AFTER):
            self._send(sentence)
            _record_sent(connection, [subject], now)

    def _check_unsent(self, connection: Connection, now: datetime) -> None:
        """Tell of each scheduled message that has ended without being sent or cancelled, once."""
        if not (unsent := {f"unsent {row.uid}": row.code for row in unsent_schedules(connection)}):
            return
        told = scalar(connection, "SELECT array_agg(subject) FROM alert WHERE subject = ANY (%s)", [list(unsent)])
        if news := sorted(unsent.keys() - set(told or ())):
            text = ngettext(
                "{count} scheduled message needs you: it was not sent, or WhatsApp did not confirm it.",
                "{count} scheduled messages need you: they were not sent, or WhatsApp did not confirm them.",
                len(news),
            )
            self._send(text.format(count=len(news)), "/waiting")
            # One that now waits needs no second alert for that.
            _record_sent(connection, [*news, *{f"waiting {unsent[subject]}" for subject in news}], now)
            connection.execute(
                "DELETE FROM alert WHERE subject LIKE 'unsent %%' AND subject <> ALL (%s)", [list(unsent)]
            )

    def _check_waiting(self, connection: Connection, now: datetime) -> None:
        codes = waiting_since(connection)
        if not codes:
            return
        told = connection.execute("SELECT * FROM alert WHERE subject LIKE 'waiting %'").fetchall()
        news = {f"waiting {code}" for code in codes} - {alert.subject for alert in told}
        this_hour = {alert.told_at for alert in told if now - alert.told_at < timedelta(hours=1)}
        if news and len(this_hour) < MAX_WAITING_PER_HOUR:
            text = ngettext(
                "{count} message waits for your approval.", "{count} messages wait for your approval.", len(codes)
            )
            self._send(text.format(count=len(codes)), "/waiting")
            _record_sent(connection, sorted(news), now)
            connection.execute(
                "DELETE FROM alert WHERE subject LIKE 'waiting %%' AND told_at < %s", [now - timedelta(days=7)]
            )

    def _send(self, text: str, path: str = "/") -> None:
        post_alert(self._preferences.alert_url, text, self._console + path)


def _record_sent(connection: Connection, subjects: list[str], now: datetime) -> None:
    connection.execute(
        """INSERT INTO alert (subject, told_at) SELECT unnest(%s::text[]), %s
           ON CONFLICT (subject) DO UPDATE SET told_at = excluded.told_at, times = alert.times + 1""",
        [subjects, now],
    )


@contextmanager
def watch(pool: Pool, settings: Settings) -> Iterator[None]:
    stopped = threading.Event()

    def loop() -> None:
        alerts, pause = Alerts(pool, settings, datetime.now(UTC)), CHECK_SECONDS
        while not stopped.wait(pause):
            try:
                alerts.check(datetime.now(UTC))
                pause = CHECK_SECONDS
            except Exception as error:
                pause = min(pause * 2, LONGEST_PAUSE_SECONDS)
                log.warning(
                    "An alert was not delivered; trying again in %d s", pause, exc_info=not isinstance(error, Refusal)
                )

    threading.Thread(target=loop, name="alerts", daemon=True).start()
    try:
        yield
    finally:
        stopped.set()
