"""One run: bursts of messages, a fault in the middle of each, and now and then a look at whether all came back."""

import random
import time
from collections import Counter
from contextlib import contextmanager, suppress

import httpx2
import psycopg

from recado_core.db.connection import connect, scalar
from recado_core.status.bridge import load_health
from tests.faults import injection
from tests.faults.impatient import FILE, SETUP_ID, ImpatientAgent
from tests.faults.traffic import Traffic
from tests.faults.verdict import ROWS, judge_archive, judge_sends, text_of
from tests.support.stack import OWNER_TOKEN, running_stack

QUICK_FAULTS = (*injection.SERVICES, *injection.CHILDREN, "wiped Redis", "dropped socket")
SEND_FAULTS = ("guard", "session", "gateway", "mcp", "console", "postgres", "backend", "dropped socket")
_SENDS_BETWEEN_FAULTS = 7
_UNSETTLED = (
    "SELECT count(*) FROM preview LEFT JOIN audit ON uid = attempt WHERE state = 'scheduled' OR event = 'sending'"
)
_AIM_SECONDS = 1.5  # for the gateway to get into a burst. If it is down, the fault falls all the same
_RECOVERY_SECONDS = 180
_ROOMY = {"approval": "relay", "max_sends_per_hour": 300, "min_seconds_between_sends": 0, "language": "en"}


@contextmanager
def ordeal(seed, burst, voice_share, longest_calm=0, agents=1, **settings):
    """A calm of some seconds after each fault lets the next find more services at work, not only starting."""
    with running_stack(**_ROOMY, **settings) as stack, ImpatientAgent(stack, agents) as agent:
        yield FaultRun(stack, agent, seed, burst, voice_share, longest_calm)


class FaultRun:
    def __init__(self, stack, agent, seed, burst, voice_share, longest_calm):
        self.stack, self.agent, self.rng = stack, agent, random.Random(seed)
        self._burst, self._longest_calm = burst, longest_calm
        self.traffic = Traffic(stack.wa, random.Random(seed), voice_share)
        self._chance = random.Random(seed)  # for draws whose number depends on timing
        self.faults = Counter()
        self._kills = []
        self._began = time.monotonic()

    def strike(self, *names):
        """Each of these quick faults, in an order of the seed's choosing."""
        for name in self.rng.sample(names, len(names)):
            with self.amid_a_burst(name):
                self.stack.wait_for(lambda name=name: self._try_striking(name), f"a chance at {name}")

    def strike_a_send(self):
        """Chance seldom finds the moment when a message has arrived and WhatsApp has yet to say so."""
        wa = self.stack.wa
        wa.swallow_next_ack()
        arrived = len(wa.sent)
        self.stack.wait_for(lambda: len(wa.sent) > arrived, "a send")
        self.strike("session", self.rng.choice(["guard", "mcp", "postgres"]))

    def strike_among_sends(self, count):
        """Let this many more sends through, with a fault on their way after every few. Call it after a recovery."""
        stack, goal = self.stack, len(self.stack.wa.sent) + count
        stack.wait_for(self._age_the_sends)
        while (arrived := len(stack.wa.sent)) < goal:
            aim = arrived + _SENDS_BETWEEN_FAULTS
            stack.wait_for(lambda aim=aim: len(stack.wa.sent) >= aim, "some sends", _RECOVERY_SECONDS)
            self.strike(self._chance.choice(SEND_FAULTS))

    def sends_by_path(self):
        return Counter(self.agent.paths.get(text_of(sent), "unasked") for sent in self.stack.wa.sent)

    @contextmanager
    def amid_a_burst(self, name):
        start, deadline = self.traffic.acknowledged, time.monotonic() + _AIM_SECONDS
        self.traffic.burst(self._burst)
        aim = start + self.rng.randrange(self._burst)
        self.stack.wait_for(lambda: self.traffic.acknowledged > aim or time.monotonic() > deadline)
        self.say(name)
        yield
        self.faults[name] += 1
        injection.last(time.monotonic(), self.rng.uniform(0, self._longest_calm))

    def wait_for_recovery(self):
        """Nobody helps: a new voice note gets its text, a new message goes out, and nothing is left waiting."""
        stack, sent = self.stack, len(self.agent.told_sent)
        self.traffic.message(is_voice=True)
        steps = {
            "Postgres": self._age_the_sends,
            "every acknowledgement": self._is_acknowledged,
            "a send": lambda: len(self.agent.told_sent) > sent,
            "the archive to catch up": self._is_stored,
            "every voice note": lambda: stack.status().get("voice_notes_waiting") == 0,
            "Flower": self._flower_answers,
        }
        for what, is_done in steps.items():
            stack.wait_for(is_done, what, _RECOVERY_SECONDS)
            self.say(f"  came back: {what}")

    def verdict(self):
        """Call it after a recovery."""
        self.agent.stop()
        with connect(self.stack.database_url()) as connection:
            self.stack.wait_for(lambda: not scalar(connection, _UNSETTLED), "the scheduled sends", _RECOVERY_SECONDS)
        self.stack.wait_for(self._is_stored, "the last send to be stored")
        with connect(self.stack.database_url()) as connection:
            rows = [row for row in connection.execute(ROWS) if not row.wa_id.startswith(SETUP_ID)]
            attempts = connection.execute("SELECT text, event FROM audit WHERE is_attempt ORDER BY at").fetchall()
            dead_letters = scalar(connection, "SELECT count(*) FROM dead_letter")
        verdict = judge_archive(self.traffic.deliveries, rows, self._kills)
        wa, paths = self.stack.wa, self.agent.paths
        received, reactions = list(map(text_of, wa.sent)), [text for text in paths if paths[text] == "reaction"]
        verdict.breaches += judge_sends(received, self.agent.told_sent, attempts, rows, reactions)
        verdict.breaches += [f"{text!r} arrived, and nobody approved it" for text in received if text not in paths]
        files = [sent for sent in wa.sent if paths.get(text_of(sent)) == "file"]
        verdict.breaches += [f"{sent.id} carried other bytes" for sent in files if wa.file_of(sent) != FILE]
        verdict.breaches += [f"{tool} answered 500" for tool in self.agent.server_errors]
        verdict.breaches += [f"{dead_letters} events were set aside"] * bool(dead_letters)
        self.say(
            f"{self.faults.total()} faults: {dict(self.faults)}\n"
            f"Delivered: {dict(Counter(delivery.kind for delivery in set(self.traffic.deliveries)))}; "
            f"{self.traffic.asked_again} asked for again\n"
            f"Sends: {len(received)} arrived, {dict(self.sends_by_path())}; "
            f"the audit log has {dict(Counter(event for _, event in attempts))}\n"
            f"Lost at each kill -9 of the WhatsApp session's process: {verdict.losses}"
        )
        return verdict

    def say(self, words):
        print(f"{time.monotonic() - self._began:4.0f} s {self.traffic.acknowledged:6} acknowledged  {words}")

    def _try_striking(self, name):
        wa = self.stack.wa
        if name == "wiped Redis":
            return injection.wipe_redis(self.stack)
        if name in ("dropped socket", "session") and not wa.connected:
            return False
        if name in ("dropped socket", "session") and not wa.pending:
            self.traffic.burst(self._burst // 2)  # or there would be nothing to lose
        if name == "dropped socket":
            wa.drop()
            return True
        logins = len(wa.logins)
        has_struck = injection.kill(self.stack, name, self._chance)
        if has_struck and name == "session":
            wa.wait_for(lambda: not wa.connected or len(wa.logins) > logins, "its last acknowledgements")
            self._kills.append(self.traffic.acknowledged)
        return has_struck

    def _age_the_sends(self):
        """The run sends more than any hourly limit allows, so its earlier sends are moved back by an hour."""
        with suppress(psycopg.OperationalError), connect(self.stack.database_url()) as connection:
            connection.execute(
                """UPDATE audit SET at = at - interval '1 hour', finished_at = finished_at - interval '1 hour'
                   WHERE is_attempt AND at BETWEEN now() - interval '1 hour' AND now() - interval '30 seconds'"""
            )
            return True

    def _is_acknowledged(self):
        self.traffic.answer_retries()
        return not self.stack.wa.pending

    def _is_stored(self):
        """A heartbeat says what has waited in the spool for two seconds, so it takes one that is later than that."""
        asked_at = time.time()

        def fresh_health():
            with suppress(psycopg.OperationalError), connect(self.stack.database_url()) as connection:
                is_fresh = scalar(connection, "SELECT beat_at FROM bridge").timestamp() > asked_at + 2
                return is_fresh and load_health(connection)

        health = self.stack.wait_for(fresh_health, "a heartbeat", _RECOVERY_SECONDS)
        return health.state == "connected" and not health.live_waiting and self._is_acknowledged()

    def _flower_answers(self):
        with suppress(httpx2.TransportError):
            return httpx2.get(f"{self.stack.flower_url}/tasks", auth=("", OWNER_TOKEN), verify=False).is_success
