"""Choosing the files of a phone's backup that an import needs, and packing them, decrypted, as one upload."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from recado_core.api.imports import MAX_IMPORT_BYTES, SQLITE_MAGIC, WhatsAppApp, import_is_too_large
from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.phone_backups import crypt15, itunes
from recado_core.phone_backups.credentials import BackupCredentials
from recado_core.phone_backups.file_tree import FileTree, tree_of_folder, tree_of_zip
from recado_core.storage.zips import Member, chunks_of, open_zip, stream_zip
from recado_core.text.characters import storable

T = TypeVar("T")

INCREMENTS = "increments/"  # the upload's folder for them, each a zip
MAX_DEPTH = 4  # of folders above a database: Android/media/com.whatsapp/WhatsApp/Databases, given its first
BRIDGE_DATABASES = ("mensagens.db", "messages.db", "wacli.db")
MAIN_FILE = re.compile(r"Manifest\.db|.*ChatStorage.*\.sqlite|.*msgstore.*\.db(\.crypt\d+)?|.*msgstore.*\.crypt\d+")

_INCREMENT = re.compile(r"msgstore-increment-(\d{1,9})\.db\.crypt15")  # dated ones belong to older backups
_ANDROID_CONTACTS = re.compile(r"(Backups/|Databases/)?(\w*_)?wa\.db(\.crypt15)?")
_ANDROID_MEDIA = re.compile(r"Media/(?!\.|WallPaper/|[^/]*Profile Photos/)(?!.*/\.nomedia$).+")
# The others hold the account's secret keys, among much else.
_APPLE_DATABASES = re.compile(r"(ChatStorage|ContactsV2|CallHistory|LID)\.sqlite(-wal)?")
_APPLE_MEDIA = re.compile(r"Message/Media/(?![^/]*status)(?!.*\.(thumb|mmsthumb|favicon)$)(?!(.*/)?\.\./).+")
_KEY_FILE = re.compile(rb"(?!.*\d[:.]\d\d\D).{1,400}", re.DOTALL)  # short, and with no time of day


class BackupFile(NamedTuple):
    source: str
    target: str  # its name in the upload
    decrypt: Callable[[Iterator[bytes]], Iterable[bytes]] = iter


def select_files(
    tree: FileTree, credentials: BackupCredentials, app: WhatsAppApp = "", given: str = ""
) -> list[BackupFile]:
    """Choose what to import. It is empty if this is no phone's backup. `given` names the one file that was chosen.

    Only an iPhone's manifest is read, so a list of names will do for the rest.
    """
    main = given or _find_main_file(tree, app)
    folder, name = _split(main)
    if name == "Manifest.db":
        return _of_itunes(tree, folder, credentials, app)
    if "ChatStorage" in name and MAIN_FILE.fullmatch(name):
        return _of_apple_folder(tree, main)
    if MAIN_FILE.fullmatch(name) or (given and crypt15.is_crypt15(tree.head(given))):
        return _of_android(tree, main)
    return []


def needed_paths(tree: FileTree, credentials: BackupCredentials, app: WhatsAppApp, given: str = "") -> list[str]:
    """The paths to bring from a folder that lies elsewhere. Only an iPhone's manifest need be readable."""
    paths = [file.source for file in select_files(tree, credentials, app, given)]
    folder, name = _split(given or _find_main_file(tree, app))
    manifests = [f"{folder}Manifest.{ending}" for ending in ("db", "plist")] if name == "Manifest.db" else []
    return paths + [path for path in manifests if path in tree.sizes]


def pack_path(
    path: Path, credentials: BackupCredentials, app: WhatsAppApp, stack: ExitStack, upload_name: str = ""
) -> Iterator[bytes] | None:
    """Pack the phone's backup in this folder, zip or file, if it is one. A local file brings its neighbours."""
    given = ""
    if path.is_dir():
        tree = tree_of_folder(path)
    elif not path.is_file():
        return None
    elif (head := next(chunks_of(path.open("rb")), b"")).startswith(b"PK"):
        tree = tree_of_zip(stack.enter_context(open_zip(path)))
    elif not (MAIN_FILE.fullmatch(upload_name or path.name) or crypt15.is_crypt15(head)):
        return None
    elif upload_name:
        tree, given = FileTree({upload_name: path.stat().st_size}, lambda _: chunks_of(path.open("rb"))), upload_name
    else:
        tree, given = tree_of_folder(path.resolve().parent, is_deep=path.name == "Manifest.db"), path.resolve().name
    files = select_files(tree, credentials, app, given)
    return pack(tree, files, credentials) if files else None


def pack(tree: FileTree, files: Sequence[BackupFile], credentials: BackupCredentials) -> Iterator[bytes]:
    """Return these files as a zip. The key is asked for, and tried, before any of it is made."""
    if sum(tree.sizes[file.source] for file in files) > MAX_IMPORT_BYTES:
        raise import_is_too_large()
    unlocked = [each for file in files if (each := _unlock(tree, file, credentials))]
    return stream_zip(Member(storable(it.target), it.decrypt(tree.read(it.source)), compress=False) for it in unlocked)


def _unlock(tree: FileTree, file: BackupFile, credentials: BackupCredentials) -> BackupFile | None:
    if not (file.target in ("msgstore.db", "wa.db") or file.target.startswith(INCREMENTS)):
        return file
    name, head = _split(file.source)[1], tree.head(file.source)
    if head.startswith(SQLITE_MAGIC):
        return file
    try:
        key = crypt15.unlock(name if ".crypt" in name else f"{name}.crypt15", head, credentials)
    except Refusal:
        if file.target == "wa.db":  # it may be from before the key, and is usually empty anyway
            return None
        raise
    return file._replace(decrypt=partial(crypt15.decrypt, name, key=key))


def _find_main_file(tree: FileTree, app: WhatsAppApp) -> str:
    """The backup's main database, or an empty string. Anyone can send one as an attachment, so the highest counts."""
    high = [path for path in tree.sizes if path.count("/") <= MAX_DEPTH]
    found = [path for path in high if MAIN_FILE.fullmatch(_split(path)[1])]
    if not found:
        return ""
    depth = min(path.count("/") for path in found)
    found = [path for path in found if path.count("/") == depth]
    beside = {_split(path)[0] for path in found}
    for path in high:
        folder, name = _split(path)
        if (name in BRIDGE_DATABASES and path.count("/") <= depth) or (folder in beside and _is_export(tree, path)):
            return ""
    by_app: dict[str, list[str]] = {}
    for path in found:
        by_app.setdefault("business" if re.search("w4b|Business/|SMB", path) else "whatsapp", []).append(path)
    found = _choose(by_app, app)
    if len(folders := sorted({_split(path)[0] for path in found})) > 1:
        sentence = _("This holds several backups. Import one at a time: {folders}")
        raise Refusal(sentence.format(folders=", ".join(folders[:10])))
    # The current backup has no date in its name, and the dated ones sort by age.
    return max(found, key=lambda it: ("increment" not in it, not re.search(r"crypt1?[0-47-9]$", it), it))


def _is_export(tree: FileTree, path: str) -> bool:
    """Whether this is a chat export's text, which a file that holds the key may be named like."""
    name = _split(path)[1].lower()
    is_named_so = name == "_chat.txt" or ("whatsapp" in name and name.endswith(".txt"))
    return is_named_so and not _KEY_FILE.fullmatch(tree.head(path).replace(b"\0", b""))


def _choose(by_app: Mapping[str, T], app: WhatsAppApp) -> T:
    if len(by_app) == 1:
        return next(iter(by_app.values()))
    if not app:
        raise Refusal(
            _(
                "This holds both WhatsApp and WhatsApp Business. Say which one is paired with Recado: in the console's "
                "form, or with --app whatsapp or --app business."
            )
        )
    return by_app[app]


def _of_android(tree: FileTree, main: str) -> list[BackupFile]:
    folder, name = _split(main)
    is_increment = "increment" in name
    files = [BackupFile(main, f"{INCREMENTS}0.zip" if is_increment else "msgstore.db")]
    if f"{main}-wal" in tree.sizes:
        files.append(BackupFile(f"{main}-wal", "msgstore.db-wal"))
    if name in ("msgstore.db", "msgstore.db.crypt15") or _INCREMENT.fullmatch(name):
        found = ((path, _INCREMENT.fullmatch(inner)) for path, inner in _under(tree, folder))
        increments = [BackupFile(path, f"{INCREMENTS}{int(match[1])}.zip") for path, match in found if match]
        files = increments if is_increment else files + increments
    inside = list(_under(tree, folder.removesuffix("Databases/")))
    contacts = sorted((path for path, inner in inside if _ANDROID_CONTACTS.fullmatch(inner)), key=len)
    files += [BackupFile(path, "wa.db") for path in contacts[:1]]
    return files + [BackupFile(path, inner) for path, inner in inside if _ANDROID_MEDIA.fullmatch(inner)]


def _of_apple_folder(tree: FileTree, main: str) -> list[BackupFile]:
    sources = {inner: path for path, inner in _under(tree, _split(main)[0]) if not inner.startswith("ChatStorage")}
    sources |= {f"ChatStorage.sqlite{end}": main + end for end in ("", "-wal") if main + end in tree.sizes}
    return [BackupFile(source, target) for target, source in sources.items() if _is_apple_file(target)]


def _of_itunes(tree: FileTree, root: str, credentials: BackupCredentials, app: WhatsAppApp) -> list[BackupFile]:
    entries = [entry for entry in itunes.read_manifest(tree, root, credentials) if _is_apple_file(entry.path)]
    apps = {entry.app: entry.app for entry in entries if entry.path == "ChatStorage.sqlite"}
    if not apps:
        raise Refusal(
            _(
                "This iPhone backup holds no WhatsApp chats. WhatsApp leaves them out while its own end-to-end "
                "encrypted backup is on. On the iPhone, turn that off in WhatsApp's Settings › Chats › Chat Backup, "
                "back up again with Finder or iTunes, and give the backup's whole folder."
            )
        )
    chosen = _choose(apps, app)
    return [BackupFile(it.source, it.path, partial(itunes.decrypt, key=it.key)) for it in entries if it.app == chosen]


def _is_apple_file(path: str) -> bool:
    return bool(_APPLE_DATABASES.fullmatch(path) or _APPLE_MEDIA.fullmatch(path))


def _under(tree: FileTree, folder: str) -> Iterator[tuple[str, str]]:
    """Yield each path in that folder, whole and from the folder on."""
    return ((path, path[len(folder) :]) for path in sorted(tree.sizes) if path.startswith(folder))


def _split(path: str) -> tuple[str, str]:
    """Return a path's folder, with its final slash, and its name."""
    cut = path.rfind("/") + 1
    return path[:cut], path[cut:]
