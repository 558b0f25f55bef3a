"""What the pipeline adds to a voice note, from WhatsApp's server to a transcript read over MCP, on a warm stack.

The whole product runs on the loopback WhatsApp. The download, from loopback, is left in every figure.
"""

import itertools
import logging
import random
import statistics
import tempfile
import time
from pathlib import Path

from PIL import Image

from recado_core.config.settings import Settings
from recado_core.db.connection import connect, scalar
from recado_speech import open_engine
from tests.support.documents import encoded, pdf, word_document
from tests.support.media import TRAIN
from tests.support.stack import MODEL, running_stack
from tests.support.workers import speech_service

SENDER = "5541990000001"
NOTES, BACKLOG, FILES = 30, 200, 5
TARGET_MS = 300

_serials = itertools.count()


def main():
    logging.getLogger("pypdf").setLevel(logging.ERROR)
    print(f"{'':<58}{'median':>9}{'p95':>9}")
    with (
        speech_service() as service,
        running_stack(transcription="api", transcription_url=service.url) as stack,
        stack.agent() as agent,
        connect(stack.database_url()) as db,
    ):
        added = [time_note(stack, agent, db) for _ in range(NOTES + 2)][2:]
        report("Arrival to transcript, with a service that answers at once", added)
        time_files(stack, agent, db)
        time_backlog(stack, db)

    engine = open_engine(Settings(model=MODEL))
    with running_stack() as stack, stack.agent() as agent, connect(stack.database_url()) as db:
        pairs = [(time_note(stack, agent, db), time_engine(engine)) for _ in range(NOTES + 2)][2:]
    report(f"Arrival to transcript, with {MODEL}", [whole for whole, _ in pairs])
    report("  the engine alone, on the same note and hint", [alone for _, alone in pairs])
    report(f"  added by the pipeline (target: under {TARGET_MS} ms)", [whole - alone for whole, alone in pairs])


def unique(content):
    """Readers ignore bytes after the end, and the hash differs."""
    return content + f"\n{next(_serials)}".encode()


def wait_for_transcripts(db, count):
    deadline = time.monotonic() + 120
    while transcripts(db) < count:
        assert time.monotonic() < deadline, "a note was not transcribed"
        time.sleep(0.005)


def transcripts(db):
    return scalar(db, "SELECT count(*) FROM file WHERE outcome = 'transcript'")


def time_note(stack, agent, db):
    note, before = stack.wa.voice_note(unique(TRAIN), 4), transcripts(db)
    time.sleep(0.2)  # notes come to a worker at rest
    started = time.perf_counter()
    stack.wa.deliver(SENDER, note, wait=False)
    wait_for_transcripts(db, before + 1)
    read = agent.call("read_messages", chat=SENDER, limit=1)
    seconds = time.perf_counter() - started
    assert "train" in read, read
    return seconds


def time_engine(engine):
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(TRAIN)
        started = time.perf_counter()
        engine.transcribe(Path(file.name), hint="WhatsApp, Owner", fallback_language="en")
        return time.perf_counter() - started


def time_files(stack, agent, db):
    grain = Image.frombytes("RGB", (400, 300), random.Random(1).randbytes(360_000))
    samples = {
        "a 1,600-pixel photo": ("image", encoded(grain.resize((1600, 1200)), "JPEG")),
        "a 12-megapixel photo": ("image", encoded(grain.resize((4000, 3000)), "JPEG")),
        "a one-page PDF": ("document", pdf("Contrato")),
        "a one-page Word document": ("document", word_document()),
    }
    for name, (kind, content) in samples.items():
        timings = []
        for _ in range(FILES):
            sent = stack.wa.deliver(SENDER, stack.wa.media(kind, unique(content)))
            number = stack.wait_for(lambda sent=sent: scalar(db, "SELECT id FROM message WHERE wa_id = %s", [sent]))
            started = time.perf_counter()
            agent.call("get_media", message=number)
            timings.append(time.perf_counter() - started)
        report(f"get_media, first time, {name}", timings)


def time_backlog(stack, db):
    notes, before = [stack.wa.voice_note(unique(TRAIN), 4) for _ in range(BACKLOG)], transcripts(db)
    started = time.perf_counter()
    for note in notes:
        stack.wa.deliver(SENDER, note, wait=False)
    wait_for_transcripts(db, before + BACKLOG)
    each = (time.perf_counter() - started) / BACKLOG
    print(f"{f'Each of {BACKLOG} notes sent together, with that service':<58}{each * 1000:>6.0f} ms")


def report(what, seconds):
    p95 = statistics.quantiles(seconds, n=20, method="inclusive")[-1]
    print(f"{what:<58}{statistics.median(seconds) * 1000:>6.0f} ms{p95 * 1000:>6.0f} ms", flush=True)
