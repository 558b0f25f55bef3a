"""A first reading of an exported chat, for what has to be known before any of it is stored."""

import re
from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.text.decoding import NotText, decode_text, open_text
from recado_core.text.formatting import format_number
from recado_worker.importers.bundle import Bundle, base_name, folder_of
from recado_worker.importers.chat_export.dates import DateEvidence
from recado_worker.importers.chat_export.lines import ExportEntry, ParseWarnings, plain_name, read_entries, starts_entry
from recado_worker.importers.chat_export.markers import read_body

MAX_TEXT_BYTES = 1 << 30
MAX_AUTHORS = 20_000
_HEAD_BYTES, _HEAD_LINES = 16_384, 20
_MAX_TEXTS_TRIED = 200
_SAMPLES = 150  # from each end, where a file overlaps what the archive has
_TITLE = re.compile(
    r".*?whatsapp(?:[ -]chat)? (?:-|\w{1,6}) (?P<title>.+?)(?: ?\(\d+\))?(?:\.txt|\.zip)?", re.IGNORECASE
)


@dataclass
class Prescan:
    title: str  # the chat's name, where the file's name tells it
    dates: DateEvidence = field(default_factory=DateEvidence)
    authors: Counter[str] = field(default_factory=Counter)
    owner: str | None = None  # whoever `You deleted this message` stands under
    early: list[ExportEntry] = field(default_factory=list)  # texts long enough to be recognised in the archive
    late: deque[ExportEntry] = field(default_factory=lambda: deque(maxlen=_SAMPLES))


def find_chat_text(bundle: Bundle, max_depth: int | None) -> str | None:
    """Find the chat's text by its content, since attachments can be text files too."""
    texts = [
        path
        for path in bundle.sizes
        if (path.lower().endswith(".txt") or len(bundle.sizes) == 1)
        and (max_depth is None or path.count("/") <= max_depth)
    ]
    texts.sort(key=lambda path: _rank(path, bundle))
    found = [path for path in texts[:_MAX_TEXTS_TRIED] if _starts_like_a_chat(bundle, path)]
    if len(found) > 1 and _rank(found[0], bundle) == _rank(found[1], bundle):
        raise Refusal(_("This holds several chats. Import each one's file or folder by itself."))
    if found and bundle.sizes[found[0]] > MAX_TEXT_BYTES:
        raise Refusal(_("A chat's text may have {size} GB at most.").format(size=MAX_TEXT_BYTES >> 30), 413)
    return found[0] if found else None


def entries_of(
    bundle: Bundle, path: str, warnings: ParseWarnings, accepts: Callable[[ExportEntry], bool] = bool
) -> Iterator[ExportEntry]:
    with bundle.open(path) as file:
        yield from read_entries(open_text(file), warnings, accepts)


def prescan(bundle: Bundle, path: str) -> Prescan:
    found = Prescan(next(filter(None, map(_title_in, (path, folder_of(path), bundle.name))), ""))
    noticed = None
    for entry in entries_of(bundle, path, ParseWarnings()):
        found.dates.add(entry)
        if not entry.author:
            continue
        body = read_body(entry.body, ())
        if body.meaning in ("system", "notice"):
            noticed = noticed or entry.author
            continue
        found.authors[entry.author] += 1
        if len(found.authors) > MAX_AUTHORS:
            raise Refusal(_("A chat may have {limit} authors at most.").format(limit=format_number(MAX_AUTHORS)), 413)
        if body.meaning == "deleted_by_owner":
            found.owner = entry.author
        elif body.meaning == "text" and 12 <= len(entry.body) <= 1000:
            (found.early if len(found.early) < _SAMPLES else found.late).append(entry)
    if not found.title and noticed and noticed not in found.authors:
        found.title = noticed  # iOS signs its notices with the chat's name
    return found


def _title_in(path: str) -> str:
    named = _TITLE.fullmatch(plain_name(base_name(path)[:300]))
    return named["title"] if named else ""


def _rank(path: str, bundle: Bundle) -> tuple[int, bool, bool, bool]:
    title = _title_in(path)
    return path.count("/"), base_name(path) != "_chat.txt", not title, title != _title_in(bundle.name)


def _starts_like_a_chat(bundle: Bundle, path: str) -> bool:
    try:
        head = decode_text(bundle.head(path, _HEAD_BYTES))
    except NotText:
        return False
    lines = [line for line in head.splitlines() if line.strip()]
    return any(map(starts_entry, lines[:_HEAD_LINES]))
