"""Importing an Android phone's encrypted backup, beside storing history; and how soon a live message can be read.

It runs the whole stack and the real command, so the clock covers decryption, the upload and the job. The files are
voice notes of 20 kB. Transcription and search by meaning are off, since they run afterwards.
BENCH_MESSAGES sets the size, with a file for every 50 messages. BENCH_FOLDER keeps the backup, for another run.
"""

import os
import random
import sqlite3
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import psutil

from recado_core.db.connection import connect, scalar
from recado_core.events import ChatInfo, Message, Reaction
from tests.bench import corpus, ingest
from tests.support.phone_backups import KEY, crypt15, hash_of, write
from tests.support.stack import running_stack

MESSAGES = int(os.environ.get("BENCH_MESSAGES", 1_000_000))
FILES = MESSAGES // 50
HISTORY_MESSAGES = min(MESSAGES, 100_000)  # its rate only falls as the archive grows
_SETTINGS = {"transcription": "off", "search_model": "off"}
_TYPES = {"text": 0, "photo": 1, "voice": 2, "location": 5, "document": 9, "sticker": 20}
_SCHEMA = """
    CREATE TABLE jid (_id INTEGER PRIMARY KEY, raw_string);
    CREATE TABLE chat (_id INTEGER PRIMARY KEY, jid_row_id, subject);
    CREATE TABLE message (
        _id INTEGER PRIMARY KEY, chat_row_id, from_me, key_id, sender_jid_row_id, timestamp, message_type, text_data
    );
    CREATE TABLE message_media (
        message_row_id INTEGER PRIMARY KEY, file_path, file_hash, media_duration, media_key, direct_path, mime_type
    );
    CREATE TABLE message_quoted (message_row_id INTEGER PRIMARY KEY, key_id, text_data);
    CREATE TABLE message_add_on (_id INTEGER PRIMARY KEY, parent_message_row_id, from_me, sender_jid_row_id, timestamp);
    CREATE TABLE message_add_on_reaction (message_add_on_row_id INTEGER PRIMARY KEY, reaction);
"""


def main():
    history = [event for event in corpus.events(HISTORY_MESSAGES) if isinstance(event, Message)]
    with running_stack(**_SETTINGS) as stack, stack.agent() as agent:
        before = cpu_seconds(stack)
        history_rate = ingest.history_rate(stack, agent, history)[0]
        history_cpu = cpu_seconds(stack) - before
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(os.environ.get("BENCH_FOLDER", scratch), "WhatsApp")
        if not folder.exists():
            write_backup(folder.parent)
        with running_stack(**_SETTINGS) as stack, stack.agent() as agent:
            seconds, cpu, delays, memory, stored = time_import(stack, agent, folder, write(Path(scratch, "key"), KEY))

    print(f"An encrypted backup of {MESSAGES:,} messages and {FILES:,} files: {seconds:.0f} s, {cpu:.0f} s of CPU")
    print("Messages a second; and CPU seconds for 100,000, of all services")
    for name, rate, cost in (
        ("the import", MESSAGES / seconds, cpu / MESSAGES),
        (f"history, {HISTORY_MESSAGES:,}", history_rate, history_cpu / HISTORY_MESSAGES),
    ):
        print(f"  {name:24}{rate:9,.0f}{cost * 100_000:7.1f}")
    quarters = [memory[len(memory) * quarter // 4 - 1] for quarter in (1, 2, 3, 4)]
    print(f"  the job's MB at each quarter: {', '.join(f'{size:.0f}' for size in quarters)}")
    print("From WhatsApp's socket to an MCP read, during the import; median and worst, ms")
    print(f"  {statistics.median(delays):6.0f}{max(delays):6.0f}   of {len(delays)}")
    assert stored == (MESSAGES, FILES), f"only {stored} were stored"


def time_import(stack, agent, folder, key_file):
    delays, memory, worker = [], [], psutil.Process(stack.pid("worker"))
    before, began = cpu_seconds(stack) + sum(os.times()[2:4]), time.perf_counter()

    def run():
        stack.run("import", str(folder), "--key-file", str(key_file), "--yes", timeout=3600)
        return time.perf_counter() - began

    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(run)
        while not running.done():
            delays.append(ingest.live_delay(stack, agent, pause=1))
            with suppress(psutil.Error):
                jobs = [it for it in worker.children(recursive=True) if "subprocess_job" in " ".join(it.cmdline())]
                memory += [max(it.memory_info().rss for it in jobs) / 2**20] if jobs else []
    cpu = cpu_seconds(stack) + sum(os.times()[2:4]) - before
    with connect(stack.database_url()) as database:
        messages = scalar(database, "SELECT count(*) FROM message WHERE origin = 'import' AND wa_id <> 'POLL'")
        files = scalar(database, "SELECT count(*) FROM file WHERE on_disk")
    return running.result(), cpu, delays, memory, (messages, files)


def cpu_seconds(stack):
    """Of the stack's processes, with their children that have ended."""
    total = 0
    for process in stack.processes():
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


def write_backup(folder):
    rng, jids, number, files = random.Random(1), {None: 0}, 0, 0
    plain = write(folder / "plain.db", b"")
    with closing(sqlite3.connect(plain)) as database:
        database.executescript(_SCHEMA)

        def add(table, *values):
            return database.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(values))})", values).lastrowid

        for jid, _name in corpus.chats_of(MESSAGES):
            jids[jid] = add("jid", None, jid)
            add("chat", jids[jid], jids[jid], None)
        for event in corpus.events(MESSAGES):
            if isinstance(event, ChatInfo):
                database.execute("UPDATE chat SET subject = ? WHERE _id = ?", [event.subject, jids[event.jid]])
            elif isinstance(event, Reaction):
                add_on = add("message_add_on", None, number, event.from_me, jids[event.sender], event.at * 1000)
                add("message_add_on_reaction", add_on, event.emoji)
            elif isinstance(event, Message):
                author = (jids[event.chat], event.from_me, event.id, jids[event.sender])
                number = add("message", None, *author, event.at * 1000, _TYPES.get(event.kind, 0), event.text)
                if event.quote:
                    add("message_quoted", number, event.quote.id, event.quote.text)
                if file := event.attachment:
                    path, content = f"Media/WhatsApp Voice Notes/{number // 5000}/PTT-{number}.opus", b"%d" % number
                    if event.kind == "voice" and files * MESSAGES < number * FILES + MESSAGES * 20 and files < FILES:
                        files += bool(write(folder / path, content := b"OggS" + rng.randbytes(20_000)))
                    link = f"{file.direct_path}?oe={event.at + 30 * 86_400:X}"
                    add("message_media", number, path, hash_of(content), file.seconds, file.media_key, link, "")
        database.commit()
    write(folder / "WhatsApp/Databases/msgstore.db.crypt15", crypt15(plain.read_bytes()))
    (folder / "Media").rename(folder / "WhatsApp/Media")
