"""Importing, exporting, forgetting, backing up and restoring."""

import os
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import IO, Annotated, Any
from uuid import uuid4

from anyio import from_thread, to_thread
from fastapi import APIRouter, Query, Request
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from recado_console.backup.create import count_unfetched, stream_backup
from recado_console.backup.restore import RestoreReport, restore
from recado_console.export import THEIR_MESSAGES, count_missing_files, stream_export, their_chats
from recado_console.http.dependencies import Config, Connections, Database, Prefs
from recado_core.api.imports import (
    MAX_IMPORT_BYTES,
    ImportArguments,
    ImportOptions,
    JobReport,
    WhatsAppApp,
    import_is_too_large,
    transfer_path,
)
from recado_core.config.settings import Settings
from recado_core.config.stored_preferences import load_preferences
from recado_core.db.connection import Connection, scalar
from recado_core.errors import Refusal
from recado_core.events import Label
from recado_core.i18n import _, current_locale
from recado_core.identifiers import user_of
from recado_core.jobs import queue
from recado_core.people.lookup import find_chat
from recado_core.people.names import ChatRef
from recado_core.phone_backups.credentials import BackupCredentials
from recado_core.storage.disk_space import check_room
from recado_core.storage.zips import chunks_of

router = APIRouter()


class JobStatus(JobReport):
    id: int
    is_running: bool
    is_finished: bool
    done: int = 0
    total: int = 0
    summary: str = ""  # of what is being imported
    refusal: str | None


class UploadOptions(ImportOptions):
    file_name: Label = ""


class ImportAnswer(BaseModel):
    value: Label


class ForgetRequest(BaseModel):
    chat: str


class ChatDataSummary(BaseModel):
    jid: str
    title: str
    sentence: str
    file_name: str  # for its export
    files_missing: int  # that are not on this server


class BackupSummary(BaseModel):
    files_missing: int
    sentence: str  # empty if no file is missing


class _ZipResponse(StreamingResponse):
    """Streams a zip, and closes its source when the client hangs up too, or its snapshot would stay open."""

    def __init__(self, chunks: Generator[bytes], file_name: str) -> None:
        headers = {"Content-Disposition": f'attachment; filename="{file_name}"', "Cache-Control": "no-store"}
        super().__init__(chunks, media_type="application/zip", headers=headers)
        self._chunks = chunks

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            await to_thread.run_sync(self._chunks.close)


def import_file(
    file: IO[bytes],
    options: UploadOptions,
    credentials: BackupCredentials,
    app: WhatsAppApp,
    connection: Connection,
    settings: Settings,
) -> JobStatus:
    """Import a form's file. A phone's backup is decrypted here, so that its key goes no further."""
    from recado_core.phone_backups.selection import pack_path  # only an import needs its cryptography

    path = _receive(chunks_of(file), settings, MAX_IMPORT_BYTES)
    with ExitStack() as stack:
        removal = stack.enter_context(ExitStack())
        removal.callback(path.unlink)
        if backup := pack_path(path, credentials, app, stack, PurePosixPath(options.file_name).name or "upload"):
            return import_chunks(backup, options, connection, settings)
        removal.pop_all()
    return _start_import(connection, ImportArguments(**vars(options), upload=path.name))


def import_chunks(
    chunks: Iterable[bytes], options: UploadOptions, connection: Connection, settings: Settings
) -> JobStatus:
    path = _receive(chunks, settings, MAX_IMPORT_BYTES)
    return _start_import(connection, ImportArguments(**vars(options), upload=path.name))


@router.post("/imports")
def import_body(
    request: Request, upload: Annotated[UploadOptions, Query()], pool: Connections, settings: Config
) -> JobStatus:
    path = _receive(_body_of(request), settings, MAX_IMPORT_BYTES)
    with pool.connection() as connection:
        return _start_import(connection, ImportArguments(**vars(upload), upload=path.name))


@router.get("/jobs/{job_id}")
def follow(job_id: int, connection: Database) -> JobStatus:
    job = queue.owner_job(connection, job_id)
    return JobStatus(**vars(job), **job.progress, **job.result or {})


@router.post("/imports/{job_id}/answer")
def answer(job_id: int, answer: ImportAnswer, connection: Database) -> JobStatus:
    with connection.transaction():
        arguments, option = _take_question(connection, job_id)
        try:
            return _start_import(connection, ImportArguments(**vars(arguments) | {option: answer.value.strip()}))
        except ValidationError:
            raise Refusal(_("That is not one of the choices.")) from None


@router.delete("/imports/{job_id}")
def discard(job_id: int, connection: Database, settings: Config) -> None:
    arguments, _option = _take_question(connection, job_id)
    transfer_path(settings, arguments.upload).unlink(missing_ok=True)


@router.get("/held")
def held(chat: str, connection: Database, preferences: Prefs) -> ChatDataSummary:
    found = find_chat(connection, chat, preferences.region)
    theirs = their_chats(connection, found)
    count = scalar(connection, f"SELECT count(*) FROM message WHERE {THEIR_MESSAGES}", theirs)
    sentence = _("Messages stored for {chat}, including those in groups: {count}.").format(
        chat=found.title, count=count
    )
    return ChatDataSummary(
        jid=found.jid,
        title=found.title,
        sentence=sentence,
        file_name=_export_name(found),
        files_missing=count_missing_files(connection, theirs),
    )


@router.post("/forget")
def forget(asked: ForgetRequest, connection: Database, preferences: Prefs) -> JobStatus:
    found = find_chat(connection, asked.chat, preferences.region)
    return submit(connection, "forget", {"jid": found.jid})


@router.get("/export")
def export(chat: str, pool: Connections, settings: Config, preferences: Prefs) -> StreamingResponse:
    with pool.connection() as connection:
        found = find_chat(connection, chat, preferences.region)
    return _ZipResponse(stream_export(settings, found, preferences.zone), _export_name(found))


@router.get("/backup/summary")
def backup_summary(connection: Database) -> BackupSummary:
    count = count_unfetched(connection)
    sentence = _("Files that are not on this server, and so not in the backup: {count}. Their messages are in it.")
    return BackupSummary(files_missing=count, sentence=sentence.format(count=count) if count else "")


@router.get("/backup")
def backup(pool: Connections, settings: Config) -> StreamingResponse:
    with pool.connection() as connection:
        today = datetime.now(load_preferences(connection).zone).date()
    return _ZipResponse(stream_backup(settings), f"recado-backup-{today}.zip")


def restore_file(file: IO[bytes], settings: Settings) -> RestoreReport:
    with _received(chunks_of(file), settings) as path:
        return restore(path, settings)


@router.post("/restore")
def restore_body(request: Request, settings: Config) -> RestoreReport:
    with _received(_body_of(request), settings) as path:
        return restore(path, settings)


def submit(connection: Connection, kind: str, arguments: Mapping[str, Any]) -> JobStatus:
    """Start one of the owner's jobs, which will report in the language of this request."""
    return follow(queue.submit(connection, kind, {**arguments, "locale": current_locale()}), connection)


def _start_import(connection: Connection, arguments: ImportArguments) -> JobStatus:
    return submit(connection, "import", vars(arguments))


def _take_question(connection: Connection, job_id: int) -> tuple[ImportArguments, str]:
    """Remove a job that asked a question, so that it is answered once. Returns its arguments and the option."""
    result = queue.take_question(connection, job_id)
    if not result:
        raise Refusal(_("This import is no longer waiting for an answer."), 409)
    return ImportArguments.model_validate(result["asked_of"]), result["question"]["option"]


def _export_name(found: ChatRef) -> str:
    return f"recado-export-{user_of(found.jid)}.zip"


def _body_of(request: Request) -> Iterator[bytes]:
    """Yield the request's body to a route that runs in a thread."""
    stream = request.stream()

    async def next_chunk() -> bytes:
        return await anext(stream, b"")

    try:
        while chunk := from_thread.run(next_chunk):
            yield chunk
    except ClientDisconnect:
        raise Refusal(_("The upload was cut short.")) from None


def _receive(chunks: Iterable[bytes], settings: Settings, limit: int | None = None) -> Path:
    path = transfer_path(settings, uuid4().hex)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            for chunk in chunks:
                if limit and file.tell() + len(chunk) > limit:
                    raise import_is_too_large()
                check_room(path.parent, len(chunk), settings.min_free_mb)
                file.write(chunk)
    except BaseException:
        path.unlink(missing_ok=True)
        raise
    return path


@contextmanager
def _received(chunks: Iterable[bytes], settings: Settings) -> Iterator[Path]:
    path = _receive(chunks, settings)
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)
