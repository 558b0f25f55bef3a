"""History from spool to searchable, beside SQLite; and how soon a live message can be read.

It runs the whole stack on the loopback WhatsApp. Ingest is held still while the history enters the spool, so the clock
covers protobuf conversion, Redis and Postgres. SQLite is handed ready rows, and writes as durably as Postgres does.
"""

import itertools
import os
import random
import signal
import sqlite3
import statistics
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import psutil

from recado_core.db.connection import connect, scalar
from recado_core.events import Message
from recado_gateway.spool.lanes import open_spool
from tests.bench import corpus
from tests.fake_whatsapp import HistorySync
from tests.support.embeddings import real_encoder
from tests.support.stack import running_stack

MESSAGES = int(os.environ.get("BENCH_MESSAGES", 200_000))
BLOB_MESSAGES = 5000
ROW_BY_ROW_MESSAGES = 20_000  # its rate only falls as the table grows
WRITER = "5541990000001"
_MEDIA_FIELDS = {"voice": "audio", "photo": "image", "sticker": "sticker", "document": "document"}

_SQLITE_SCHEMA = """
    PRAGMA journal_mode = WAL;
    CREATE TABLE message (chat, id, sender, from_me, at, kind, text, UNIQUE (chat, id));
    CREATE INDEX by_time ON message (at);
    CREATE INDEX by_chat ON message (chat, at);
    CREATE VIRTUAL TABLE words USING fts5(text, content = message, tokenize = 'unicode61 remove_diacritics 2');
    CREATE TRIGGER index_words AFTER INSERT ON message
    BEGIN INSERT INTO words (rowid, text) VALUES (new.rowid, new.text); END;
"""


def main():
    messages = [event for event in corpus.events(MESSAGES) if isinstance(event, Message)]
    row_by_row = sqlite_rate(messages[:ROW_BY_ROW_MESSAGES], batch=1)
    batched = sqlite_rate(messages, batch=2000)
    with running_stack(transcription="off") as stack:
        with stack.agent() as agent:
            idle = [live_delay(stack, agent, pause=0.2) for _ in range(40)]
            rate, busy, memory = history_rate(stack, agent, messages)
        during_indexing = times_during_indexing(stack)

    print(f"History, {len(messages):,} messages; messages a second")
    for name, other in (("Recado", rate), ("SQLite, a commit each", row_by_row), ("SQLite, batched", batched)):
        print(f"  {name:24}{other:9,.0f}   Recado is {rate / other:.1f}x")
    print(f"  gateway and ingest, MB at each quarter: {', '.join(f'{size:.0f}' for size in memory)}")
    print("From WhatsApp's socket to an MCP read; median and worst, ms")
    for name, delays in (("idle", idle), ("during the sync", busy)):
        print(f"  {name:24}{statistics.median(delays):6.0f}{max(delays):6.0f}   of {len(delays)}")
    print("While that history is indexed by meaning and its files are asked for; median and p95, ms")
    for name, times in during_indexing.items():
        print(f"  {name:24}{statistics.median(times):6.0f}{statistics.quantiles(times, n=20)[-1]:6.0f}")


def sqlite_rate(messages, batch):
    rows = [(m.chat, m.id, m.sender, m.from_me, m.at, m.kind, m.text) for m in messages]
    with tempfile.TemporaryDirectory() as folder, closing(sqlite3.connect(Path(folder, "messages.db"))) as database:
        database.executescript(_SQLITE_SCHEMA)
        began = time.perf_counter()
        for start in range(0, len(rows), batch):
            with database:
                database.executemany("INSERT INTO message VALUES (?, ?, ?, ?, ?, ?, ?)", rows[start : start + batch])
        return len(rows) / (time.perf_counter() - began)


def live_delay(stack, agent, pause):
    time.sleep(pause)
    text, began = os.urandom(6).hex(), time.perf_counter()
    stack.wa.deliver(WRITER, text, wait=False)
    while text not in agent.result("read_messages", chat=WRITER, limit=1).content[0].text:
        time.sleep(pause / 50)
    return (time.perf_counter() - began) * 1000


def history_rate(stack, agent, messages):
    """Also the delays of live messages meanwhile, and the memory of the two services that carry the history."""
    gateway, ingest = (psutil.Process(stack.pid(name)) for name in ("gateway", "ingest"))
    spool = open_spool(stack.settings.folder("gateway"))["history"]
    starts = range(0, len(messages), BLOB_MESSAGES)
    ingest.send_signal(signal.SIGSTOP)
    for start in starts:
        stack.wa.history(blob_of(messages[start : start + BLOB_MESSAGES]))
    stack.wait_for(lambda: spool.count(time.time()) == len(starts), "the history to be spooled")

    delays, memory, stored = [], [], 0
    with connect(stack.database_url()) as database:
        began = next_probe = time.perf_counter()
        ingest.send_signal(signal.SIGCONT)
        while stored < len(messages):
            time.sleep(0.05)
            if time.perf_counter() > next_probe + 1:
                delays.append(live_delay(stack, agent, pause=0.5))
                next_probe = time.perf_counter()
            stored = scalar(database, "SELECT sum(message_count) FROM chat WHERE jid NOT LIKE %s", [f"{WRITER}@%"]) or 0
            if stored >= (len(memory) + 1) * len(messages) / 4:
                memory.append(sum(process.memory_info().rss for process in (gateway, ingest)) / 2**20)
        seconds = time.perf_counter() - began
    last_words = next(message.text for message in reversed(messages) if message.kind == "text")
    assert last_words[:40] in agent.call("search_messages", query=" ".join(last_words.split()[:8]))
    return len(messages) / seconds, delays, memory


def times_during_indexing(stack):
    real_encoder()  # downloads the model, which a stack on the loopback WhatsApp cannot
    stack.stop()
    del stack.environment["RECADO_SEARCH_MODEL"]
    stack.start()
    stack.wait_for_state("connected")
    with connect(stack.database_url()) as database:
        stack.wait_for(lambda: scalar(database, "SELECT EXISTS (SELECT FROM embedding)"), "indexing to begin")
    times, rng = defaultdict(list), random.Random(1)
    with stack.agent() as agent:
        for _ in range(60):
            times["a live message"].append(live_delay(stack, agent, pause=0.2))
            for tool, argument, count in (("search_messages", "query", 1), ("search_by_meaning", "question", 5)):
                words, began = " ".join(rng.sample(corpus.vocabulary()[0][:5000], count)), time.perf_counter()
                agent.call(tool, **{argument: words})
                times[tool].append((time.perf_counter() - began) * 1000)
    assert stack.status()["indexing_waiting"], "indexing ended too soon: raise BENCH_MESSAGES"
    return times


def blob_of(messages):
    sync = HistorySync(syncType=HistorySync.FULL)
    for chat, rows in itertools.groupby(sorted(messages, key=lambda it: (it.chat, -it.at)), lambda it: it.chat):
        conversation = sync.conversations.add(ID=chat)
        for message in rows:
            row = conversation.messages.add().message
            row.key.remoteJID, row.key.ID, row.key.fromMe = chat, message.id, message.from_me
            row.messageTimestamp, row.participant = message.at, message.sender or ""
            fill(row.message, message)
    return sync


def fill(content, message):
    if file := message.attachment:
        media = getattr(content, f"{_MEDIA_FIELDS[message.kind]}Message")
        media.mediaKey, media.fileSHA256, media.fileEncSHA256 = file.media_key, file.sha256, file.enc_sha256
        media.directPath = file.direct_path
        if message.text:
            media.caption = message.text
    elif quote := message.quote:
        content.extendedTextMessage.text = message.text
        context = content.extendedTextMessage.contextInfo
        context.stanzaID, context.quotedMessage.conversation = quote.id, quote.text
    else:
        content.conversation = message.text
