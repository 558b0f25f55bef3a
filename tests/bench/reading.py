"""The read tools through a real MCP client, at 10,000 and 1,000,000 messages, beside SQLite behind the same SDK.

Calls of every kind take turns, so that a busy moment slows them all alike. BENCH_TRANSPORT=sse measures `/sse`,
and BENCH_SIZE sets the larger size.
"""

import asyncio
import hashlib
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import AsyncExitStack, ExitStack, contextmanager

import httpx2
from mcp import Client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from recado_core.db.connection import connect
from recado_core.people import tokens
from recado_core.search.word_forms import forms_of
from recado_core.text.folding import fold
from recado_launcher.probe import answers
from tests.bench import corpus
from tests.bench.reading_cases import hard_cases, reads, scopes_of
from tests.bench.reading_data import datasets
from tests.support.servers import AGENT_TOKEN
from tests.support.stack import free_ports
from tests.support.waiting import wait_for

SIZES = (10_000, int(os.environ.get("BENCH_SIZE", 1_000_000)))
SEARCHES, SLOW_SEARCHES, ROUNDS = 400, 60, 200


def main():
    with datasets(SIZES) as archives:
        for file in archives[0].sqlite.parent.rglob("*"):  # kept archives may have left the page cache
            if file.is_file():
                with file.open("rb") as content:
                    hashlib.file_digest(content, "sha1")
        measure(archives)


def measure(archives):
    with ExitStack() as held:
        ports = {archive.size: held.enter_context(_servers(archive)) for archive in archives}
        asyncio.run(_compare(ports))


@contextmanager
def _servers(archive):
    with connect(archive.url()) as admin:
        admin.execute("UPDATE bridge SET state = 'connected', beat_at = now() + interval '1 hour'")
        for name, scope in scopes_of(archive.size).items():
            admin.execute(
                "INSERT INTO token (name, digest, reads) VALUES (%s, %s, %s) ON CONFLICT DO NOTHING",
                [name, tokens.digest_of(name), scope],
            )
    ours, theirs = free_ports(2)
    with tempfile.TemporaryDirectory() as home:
        settings = {"RECADO_HOME": home, "RECADO_DATABASE_URL": archive.url("mcp"), "RECADO_MCP_PORT": str(ours)}
        environment = {name: value for name, value in os.environ.items() if not name.startswith("RECADO_")} | settings
        commands = (
            ["-c", "from recado_mcp.main import main; main()"],
            ["-m", "tests.bench.reading_rivals", str(archive.sqlite), str(theirs)],
        )
        processes = [subprocess.Popen([sys.executable, *command], env=environment) for command in commands]
        try:
            wait_for(lambda: all(answers(f"http://127.0.0.1:{port}") for port in (ours, theirs)), "the servers")
            yield ours, theirs
        finally:
            for process in processes:
                process.terminate()
                process.wait()


async def _connect(held, port, token=AGENT_TOKEN):
    """Returns a function that calls a tool, and gives the milliseconds and the text."""
    headers = {"Authorization": f"Bearer {token}"}
    if os.environ.get("BENCH_TRANSPORT") == "sse":
        transport = sse_client(f"http://127.0.0.1:{port}/sse", headers)
    else:
        http = await held.enter_async_context(httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False))
        transport = streamable_http_client(f"http://127.0.0.1:{port}/mcp", http_client=http)
    client = await held.enter_async_context(Client(transport))
    await client.list_tools()

    async def call(tool, arguments):
        start = time.perf_counter()
        result = await client.call_tool(tool, arguments)
        elapsed = (time.perf_counter() - start) * 1000
        # A narrow token is rightly refused a chat outside its scope.
        assert not result.is_error or token != AGENT_TOKEN, (tool, arguments, result.content)
        return elapsed, result.content[0].text

    return call


async def _compare(ports):
    async with AsyncExitStack() as held:
        ours = {size: await _connect(held, port) for size, (port, _) in ports.items()}
        theirs = {size: await _connect(held, port) for size, (_, port) in ports.items()}
        for size in SIZES:
            await _searches(size, ours[size], theirs[size])
        await _reads(ours, theirs[SIZES[-1]])
        scoped = {name: await _connect(held, ports[SIZES[-1]][0], token=name) for name in scopes_of(SIZES[-1])}
        await _hard_cases({"full token": ours[SIZES[-1]]} | scoped)


def _queries(count, seed):
    """Common, middling and rare words, and pairs, in equal parts."""
    rng, words = random.Random(seed), corpus.vocabulary()[0]
    ranks = [[(20, 300)], [(300, 5000)], [(5000, 50_000)], [(20, 300), (300, 5000)]]
    return [[fold(words[rng.randrange(*span)]) for span in ranks[index % 4]] for index in range(count)]


async def _searches(size, ours, theirs):
    existing = set(map(fold, corpus.vocabulary()[0]))
    times, differences = defaultdict(list), 0
    for words in _queries(40, seed=0):  # to warm up
        await ours("search_messages", {"query": " ".join(words)})
        await theirs("fts5", {"words": " ".join(words)})
    for index, words in enumerate(_queries(SEARCHES, seed=size)):
        groups = ([form for form in forms_of(word) if existing.issuperset(form.split())] for word in words)
        forms = {"words": " ".join("|".join(group).replace(" ", "_") for group in groups)}
        elapsed, text = await ours("search_messages", {"query": " ".join(words)})
        # With no hit ours goes on to near spellings, which the rivals do not try.
        times["Recado"].append(elapsed)
        times["An empty tool"].append((await theirs("empty", {}))[0])
        if "near spellings" not in text and "No message matches" not in text:
            times["Recado, searches with a hit"].append(elapsed)
        for name, tool in [("SQLite FTS5", "fts5")] + [("SQLite LIKE", "like")] * (index < SLOW_SEARCHES):
            elapsed, lines = await theirs(tool, forms)
            times[name].append(elapsed)
            differences += "near spellings" not in text and _starts(lines) != _starts(text)
    print(f"\nSearch at {size:,} messages, ms; {differences} answers differed in their lines")
    print(f"{'':32}{'median':>9}{'p95':>9}{'max':>9}{'p95 ÷ ours':>12}")
    for name, taken in times.items():
        figures = f"{statistics.median(taken):9.2f}{_p95(taken):9.2f}{max(taken):9.2f}"
        print(f"{name:32}{figures}{_p95(taken) / _p95(times['Recado']):12.2f}")


async def _reads(ours, theirs):
    times, rng = defaultdict(list), random.Random(2)
    for _ in range(ROUNDS):
        times["empty"].append((await theirs("empty", {}))[0])
        for size, call in ours.items():
            for name, (tool, arguments) in reads(size, rng).items():
                times[name, size].append((await call(tool, arguments))[0])
    floor, (small, large) = _p95(times["empty"]), SIZES
    print(f"\nOther reads, p95 in ms; an empty tool takes {floor:.2f}")
    print(f"{'':32}{small:>9,}{large:>11,}{'÷ empty':>9}{'÷ small':>9}")
    for name in reads(small, rng):
        few, many = _p95(times[name, small]), _p95(times[name, large])
        print(f"{name:32}{few:9.2f}{many:11.2f}{many / floor:9.2f}{many / few:9.2f}")


async def _hard_cases(callers):
    print(f"\nHard cases at {SIZES[-1]:,} messages, ms: the slowest of 5 calls, the first included")
    print(" " * 52 + "".join(f"{name:>11}" for name in callers))
    for name, (tool, arguments, pages) in hard_cases(SIZES[-1]).items():
        slowest = [await _slowest(call, tool, arguments, pages) for call in callers.values()]
        print(f"{name:52}" + "".join(f"{taken:11.1f}" for taken in slowest))


async def _slowest(call, tool, arguments, pages):
    times, cursor = [], []
    for _ in range(max(pages, 5)):
        elapsed, text = await call(tool, arguments | ({"cursor": cursor[-1]} if cursor and pages > 1 else {}))
        times.append(elapsed)
        cursor = re.findall(r"cursor=(\w+)$", text)
    return max(times)


def _starts(text):
    """Time, number and author: ours goes on to show only the matching part of a very long message."""
    return [line.partition(": ")[0] for line in text.splitlines() if line.startswith("[")]


def _p95(times):
    return statistics.quantiles(times, n=20)[-1]
