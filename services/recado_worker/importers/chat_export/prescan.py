"""A first reading of an exported chat, for what has to be known before any of it is stored."""

import re
from collections import Counter, deque
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field, replace
from urllib.parse import unquote

from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.text.decoding import MixedEncodings, NotText, decode_text, open_text
from recado_core.text.formatting import format_number
from recado_worker.importers.bundle import Bundle, base_name, folder_of
from recado_worker.importers.chat_export.dates import DateEvidence
from recado_worker.importers.chat_export.lines import ExportEntry, ParseWarnings, plain_name, read_entries, starts_entry
from recado_worker.importers.chat_export.markers import ParsedBody, is_marked_text, read_body

MAX_TEXT_BYTES = 1 << 30
MAX_AUTHORS = 20_000
_HEAD_BYTES, _HEAD_LINES = 16_384, 20
_MAX_TEXTS_TRIED = 200
_SAMPLES = 150  # from each end, where a file overlaps what the archive has
_MAX_SAMPLE_LENGTH = 1000
_TITLES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(.+?)(?: ile whatsapp sohbeti|との ?whatsapp ?チャット| के साथ whatsapp चैट)",
        r".*?whatsapp(?:[ -]chat)? (?:-|s uživatelem|с контактом|з контактом|\w{1,6}) (.+)",
    )
]
_NAME_ENDING = re.compile(r"(?: ?\(\d+\))?(?:\.txt|\.zip){0,2}$", re.IGNORECASE)


@dataclass
class Prescan:
    title: str  # the chat's name, where the file's name tells it
    dates: DateEvidence = field(default_factory=DateEvidence)
    authors: Counter[str] = field(default_factory=Counter)
    owner: str | None = None  # whoever `You deleted this message` stands under
    early: list[ExportEntry] = field(default_factory=list)  # samples, to be looked for in the archive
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
    signer, marked_lines = None, 0  # iOS signs its notices with the chat's name
    for entry in entries_of(bundle, path, ParseWarnings()):
        body = body_of(entry, (), is_first=not found.dates.seen)
        is_notice = not entry.author or body.meaning in ("system", "notice")
        if not (signer or found.authors) and is_marked_text(entry.body) and (is_notice or body.meaning == "text"):
            signer = entry.author
        may_be_notice = entry.author == signer and body.meaning == "text" and is_marked_text(entry.body)
        found.dates.add(entry, is_in_order=not (is_notice or may_be_notice))
        if is_notice or not entry.author:
            continue
        marked_lines += may_be_notice
        found.authors[entry.author] += 1
        if len(found.authors) > MAX_AUTHORS:
            raise Refusal(_("A chat may have {limit} authors at most.").format(limit=format_number(MAX_AUTHORS)), 413)
        if body.meaning == "deleted_by_owner":
            found.owner = entry.author
        elif body.meaning != "deleted" and len(body.text) <= _MAX_SAMPLE_LENGTH:
            (found.early if len(found.early) < _SAMPLES else found.late).append(replace(entry, body=body.text))
    if signer and found.authors[signer] == marked_lines and len(found.authors) > 2:
        del found.authors[signer]  # a group's name, over notices whose wording is not known
    if not found.title and signer and signer not in found.authors:
        found.title = signer
    return found


def body_of(entry: ExportEntry, files: Container[str], *, is_first: bool) -> ParsedBody:
    """Classify an entry. In any language, iOS opens with a notice on encryption that names WhatsApp."""
    is_opening = is_first and is_marked_text(entry.body) and len(entry.body) > 60 and "\n" not in entry.body
    if is_opening and "WhatsApp" in entry.body and "://" not in entry.body:
        return ParsedBody("system")
    return read_body(entry.body, files)


def _title_in(path: str) -> str:
    """The chat's name in a file's name, which a download may have percent-encoded or spelled without spaces."""
    name = _NAME_ENDING.sub("", plain_name(unquote(base_name(path)[:300])), count=1)
    name = name if " " in name else re.sub(r"[._+]", " ", name)
    return next((named[1] for title in _TITLES if (named := title.fullmatch(name))), "")


def _rank(path: str, bundle: Bundle) -> tuple[int, bool, bool, bool]:
    title = _title_in(path)
    return path.count("/"), base_name(path) != "_chat.txt", not title, title != _title_in(bundle.name)


def _starts_like_a_chat(bundle: Bundle, path: str) -> bool:
    data = bundle.head(path, _HEAD_BYTES)
    try:
        head = decode_text(data)
    except MixedEncodings:  # it is refused when it is read, and only if it is the chat
        head = data.decode("utf-8-sig", errors="replace")
    except NotText:
        return False
    lines = [line for line in head.splitlines() if line.strip()]
    return any(map(starts_entry, lines[:_HEAD_LINES]))
