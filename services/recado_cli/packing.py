"""A folder, a phone's backup or another bridge's database as one upload. Only what is needed is sent."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from recado_core.api.imports import MAX_IMPORT_BYTES, SQLITE_MAGIC, WhatsAppApp, import_is_too_large
from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.phone_backups.credentials import BackupCredentials
from recado_core.phone_backups.selection import BRIDGE_DATABASES, pack_path
from recado_core.storage.zips import Member, chunks_of, stream_zip
from recado_core.text.characters import storable

_COMPANION_FILES = ("nao-contatar.txt", "vocabulario.txt", "vocabulario.d/*.txt", "*@*/*", "media/**/*")
# All that is ever read of a session store. The rest of it is secret keys.
_SESSION_TABLES = {
    "whatsmeow_lid_map": "lid, pn",
    "whatsmeow_contacts": "their_jid, full_name, push_name, business_name",
}


@contextmanager
def packed(
    path: Path, credentials: BackupCredentials | None = None, app: WhatsAppApp = ""
) -> Iterator[Path | Iterator[bytes]]:
    """What to upload for this path: itself, or a zip."""
    try:
        with ExitStack() as stack:
            if backup := pack_path(path, credentials or BackupCredentials(), app, stack):
                yield backup
                return
            if path.is_dir():
                members = _of_folder(path, stack)
            elif path.is_file() and _is_sqlite(path):
                members = _of_bridge(path, stack)
            else:
                _check_size([path] if path.is_file() else [])
                yield path
                return
            yield stream_zip(members)
    except OSError as error:
        sentence = _("{file} cannot be read: {reason}.")
        raise Refusal(sentence.format(file=error.filename or path, reason=error.strerror)) from None
    except sqlite3.DatabaseError as error:
        sentence = _("A database at {path} cannot be read ({reason}). Stop its program, or import a copy.")
        raise Refusal(sentence.format(path=path, reason=error)) from None


def _of_folder(folder: Path, stack: ExitStack) -> Iterator[Member]:
    texts = [path.name for path in folder.glob("*.[tT][xX][tT]")]
    if not any(name == "_chat.txt" or "whatsapp" in name.lower() for name in texts):
        for depth in ("", "*/", "*/*/"):
            found = sorted(path for name in BRIDGE_DATABASES for path in folder.glob(depth + name))
            if len({path.parent for path in found}) > 1:
                sentence = _("{folder} holds several databases. Import one at a time: {files}")
                raise Refusal(sentence.format(folder=folder, files=", ".join(map(str, found))))
            if found:
                return _of_bridge(found[0], stack)
    if not texts:
        sentence = _("{folder} holds neither a phone's backup, a chat export's .txt nor {files}.")
        raise Refusal(sentence.format(folder=folder, files=", ".join(BRIDGE_DATABASES)))
    files = [*folder.iterdir(), *folder.glob("vocabulario.d/*.txt")]
    stores = tuple(path.name for path in files if path.is_file() and _is_sqlite(path) and _is_session(_tables(path)))
    return _members(folder, [path for path in files if not path.name.startswith((".", *stores))])


def _of_bridge(main: Path, stack: ExitStack) -> Iterator[Member]:
    folder, database = main.parent, stack.enter_context(closing(_open_read_only(main)))
    database.execute("BEGIN")  # while this reads, a running bridge cannot reuse the -wal file under us
    tables = _tables_in(database)
    if _is_session(tables):
        sentence = _(
            "{file} is a WhatsApp session, which is never imported: pair afresh. Give the folder that holds it, "
            "or {files}."
        )
        raise Refusal(sentence.format(file=main, files=", ".join(BRIDGE_DATABASES)))
    files = [path for pattern in _COMPANION_FILES for path in folder.glob(pattern)]
    if "midias" in tables:
        files += [folder / str(name) for (name,) in database.execute("SELECT arquivo FROM midias WHERE arquivo > ''")]
    notes = folder / "notes.db"
    databases = {"main.db": main} | ({notes.name: notes} if notes.is_file() else {})
    parts = {name + end: Path(f"{path}{end}") for name, path in databases.items() for end in ("", "-wal")}
    parts = {name: path for name, path in parts.items() if path.is_file()}
    _check_size([*parts.values(), *filter(Path.is_file, files)])
    names = _names_in(path for path in folder.glob("*.db") if path != main and _is_sqlite(path))

    def members() -> Iterator[Member]:
        yield from (Member(name, chunks_of(path.open("rb")), compress=False) for name, path in parts.items())
        yield Member("names.db", [names], compress=False)
        yield from _members(folder, files)

    return members()


def _members(folder: Path, files: list[Path]) -> Iterator[Member]:
    """The files that lie within the folder, as zip members. A link, or a database's row, may point anywhere."""
    root = folder.resolve()
    inside = sorted({path for path in files if ".." not in path.parts[len(folder.parts) :] and path.is_file()})
    inside = [path for path in inside if path.is_relative_to(folder) and path.resolve().is_relative_to(root)]
    _check_size(inside)
    return (
        Member(storable(str(path.relative_to(folder))), chunks_of(path.open("rb")), compress=False) for path in inside
    )


def _names_in(databases: Iterator[Path]) -> bytes:
    """A new database with only the LID map and the names of the session stores among these."""
    with closing(sqlite3.connect(":memory:")) as names:
        for table, columns in _SESSION_TABLES.items():
            names.execute(f"CREATE TABLE {table} ({columns})")
        for path in databases:
            with closing(_open_read_only(path)) as store:
                for table in _tables_in(store) & _SESSION_TABLES.keys():
                    columns = _SESSION_TABLES[table]
                    marks = ", ".join("?" for _ in columns.split())
                    names.executemany(
                        f"INSERT INTO {table} VALUES ({marks})", store.execute(f"SELECT {columns} FROM {table}")
                    )
        names.commit()
        return names.serialize()


def _open_read_only(path: Path) -> sqlite3.Connection:
    address = path.absolute().as_uri()
    database = sqlite3.connect(f"{address}?mode=ro", uri=True)
    with suppress(sqlite3.OperationalError):
        _tables_in(database)
        return database
    database.close()
    # Reading through a -wal file takes a -shm file, which a read-only folder has no room for.
    return sqlite3.connect(f"{address}?immutable=1", uri=True)


def _tables(path: Path) -> set[str]:
    with closing(_open_read_only(path)) as database:
        return _tables_in(database)


def _tables_in(database: sqlite3.Connection) -> set[str]:
    return {name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}


def _is_session(tables: set[str]) -> bool:
    return any(name.startswith("whatsmeow_") for name in tables)


def _is_sqlite(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(SQLITE_MAGIC)) == SQLITE_MAGIC


def _check_size(files: list[Path]) -> None:
    if sum(path.stat().st_size for path in files) > MAX_IMPORT_BYTES:
        raise import_is_too_large()
