"""`recado doctor`: one line for each part, with the fix where it is at fault."""

import os
import time
from collections.abc import Iterator
from itertools import chain
from typing import Literal

import psycopg
import redis

from recado_cli.console import for_terminal
from recado_cli.transcribe import as_line, owners_vocabulary, paths_of, transcribe_files
from recado_core.config.settings import Settings, load_settings
from recado_core.config.stored_preferences import load_preferences
from recado_core.db.connection import Connection, connect, scalar
from recado_core.jobs.broker import open_celery
from recado_core.status.bridge import load_health
from recado_core.status.public_access import public_access_problem
from recado_core.status.speech import speech_status
from recado_core.storage.disk_space import MB, free_bytes, has_room
from recado_launcher.probe import ANSWER_SECONDS, answers
from recado_speech import BadAudioError, Engine, SpeechError, open_engine

Finding = tuple[Literal["ok", "note", "FAULT"], str, str]  # a verdict, the part, and a sentence

_RESTART = "It is restarted by itself. If this lasts, read Recado's log and start it again."


def examine(file: str | None, use_vocabulary: bool) -> bool:
    """Print the findings, and return whether nothing is at fault. That Recado is not running is no fault."""
    settings = load_settings("worker")
    is_healthy = True
    for verdict, part, sentence in chain(_disk(settings), _stack(settings), _speech(settings, file, use_vocabulary)):
        print(for_terminal(f"{verdict:<6}{part:<13}{sentence}"), flush=True)
        is_healthy &= verdict != "FAULT"
    return is_healthy


def _disk(settings: Settings) -> Iterator[Finding]:
    media = settings.folder("media")
    folder = next(path for path in (media, *media.parents) if os.access(path, os.F_OK))
    free = free_bytes(folder)
    if not os.access(folder, os.W_OK):
        yield "FAULT", "Disk", f"{folder} cannot be written. Change its owner, or set RECADO_HOME to another folder."
    elif not has_room(folder, 0, settings.min_free_mb):
        yield "FAULT", "Disk", f"Only {free // MB} MB are free under {settings.home}. Free some space."
    else:
        yield "ok", "Disk", f"{free / 1e9:.1f} GB are free under {settings.home}."


def _stack(settings: Settings) -> Iterator[Finding]:
    flower = f"http://{'flower' if settings.in_container else '127.0.0.1'}:{settings.flower_port}"
    urls = {"MCP": settings.inner_url("mcp"), "Console": settings.inner_url("console"), "Flower": flower}
    try:
        connection = connect(settings.database_url) if settings.database_url else None
    except psycopg.OperationalError:
        connection = None
    if connection is None:
        if settings.database_url and answers(urls["Console"]):
            yield "FAULT", "Postgres", f"It does not answer. {_RESTART}"
        else:
            yield "note", "Recado", "It is not running. Start it with `recado up` or `docker compose up -d`."
        return
    with connection:
        yield from _services(connection, settings)
    for name, url in urls.items():
        yield ("ok", name, f"It answers at {url}.") if answers(url) else ("FAULT", name, f"No answer. {_RESTART}")
    if settings.oauth:
        problem = public_access_problem(settings)
        yield "FAULT" if problem else "ok", "Hosted apps", problem or f"They can connect to {settings.mcp_url}/mcp."
    elif settings.mcp_url.startswith("https:"):
        yield "note", "Hosted apps", "Claude's apps and ChatGPT cannot connect until RECADO_OAUTH=true is set."


def _services(connection: Connection, settings: Settings) -> Iterator[Finding]:
    health = load_health(connection)
    sentence = health.sentence(load_preferences(connection).zone)
    if health.database_damage:
        yield "FAULT", "Postgres", sentence
    else:
        yield "ok", "Postgres", "It answers."
        yield "ok" if health.state == "connected" and not health.detail else "FAULT", "WhatsApp", sentence
    for warning in health.history_warnings():
        yield "note", "History", warning
    try:
        redis.Redis.from_url(settings.redis_url, socket_timeout=ANSWER_SECONDS).ping()
    except redis.RedisError:
        yield "FAULT", "Redis", f"It does not answer. {_RESTART}"
    else:
        yield "ok", "Redis", "It answers."
        with open_celery(settings) as celery:
            replies = celery.control.ping(timeout=ANSWER_SECONDS / 2) or []
        is_up = any(name.startswith("worker@") for reply in replies for name in reply)
        yield ("ok", "Worker", "It answers.") if is_up else ("FAULT", "Worker", f"No answer. {_RESTART}")
    if stuck := scalar(connection, "SELECT count(*) FROM pending_job WHERE kind = 'download' AND attempts > 3"):
        advice = "Check the network, RECADO_PROXY and the free disk space; the worker's log names the cause."
        yield "FAULT", "Downloads", f"{stuck} keep failing, and are tried again by themselves. {advice}"
    speech = speech_status(connection)
    is_stalled = speech.state in ("paused", "stopped")
    yield "FAULT" if is_stalled else "ok", "Transcriber", f"{speech.sentence} Waiting: {speech.waiting}."


def _speech(settings: Settings, file: str | None, use_vocabulary: bool) -> Iterator[Finding]:
    if settings.transcription == "off" and not file:
        yield "note", "Engine", "Transcription is off. Set RECADO_TRANSCRIPTION to local or api to turn it on."
        return
    try:
        started = time.perf_counter()
        engine = open_engine(settings)
        engine.prepare()
        yield "ok", "Model", " ".join(engine.describe())
        yield "ok", "Engine", f"It was ready in {time.perf_counter() - started:.1f} s."
        if file:
            yield from _speed(settings, engine, file, use_vocabulary)
        else:
            yield "note", "Speed", "Give a voice note, as in `recado doctor FILE`, to try the engine and time it."
    except SpeechError as error:
        yield "FAULT", "Engine", str(error)


def _speed(settings: Settings, engine: Engine, file: str, use_vocabulary: bool) -> Iterator[Finding]:
    vocabulary = owners_vocabulary(settings, use_vocabulary)
    yield "ok", "Vocabulary", f"The hint has {len(vocabulary.hint())} characters." if use_vocabulary else "Left out."
    with paths_of([file]) as paths:
        started = time.perf_counter()
        (result,) = transcribe_files(engine, paths, vocabulary)
        seconds = time.perf_counter() - started
    if isinstance(result, BadAudioError):
        yield "FAULT", "File", f"{file}: {result}"
        return
    speed = f"{result.seconds:.1f} s of audio took {seconds:.2f} s: {result.seconds / seconds:.1f}x real time."
    if seconds > result.seconds:
        yield "note", "Speed", f"{speed} For more, set RECADO_MODEL to a smaller model, or use the api engine."
    else:
        yield "ok", "Speed", speed
    yield "ok", "Transcript", as_line(result, vocabulary.corrections().apply(result.text))
