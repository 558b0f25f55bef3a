"""What an entry's body stands for: text, a file, or a placeholder in the phone's language."""

import mimetypes
import re
from collections.abc import Container
from dataclasses import dataclass

from recado_core.events import Kind
from recado_core.text.characters import DIRECTION_MARKS, LEADING_MARKS
from recado_worker.importers.bundle import nfc
from recado_worker.importers.chat_export import phrases
from recado_worker.importers.chat_export.lines import plain_name
from recado_worker.importers.chat_export.phrases import Meaning

_LAST_BRACKETS = re.compile(r"<([^<>]{1,50}?)\.?>$")
_ANDROID_FILE = re.compile(r"(?P<name>[^\n]{1,255})[ \u00a0][(<](?P<marker>[^()<>\n]{1,40})[)>](?:\n|$)")
_IOS_FILE = re.compile(r"<\s?(?P<marker>[^<>:\n]{1,40}?)\s?[:\uff1a] ?(?P<name>[^<>\n]{1,255}?)\s?>")
_GENERATED_NAME = re.compile(r"[A-Z]{3}-\d{8}-WA\d{4}|\d{8}-[A-Z]{3,7}-\d{4}-\d\d-\d\d")
_SERIAL_NUMBER = re.compile(r"^\d{8}-")  # which iOS puts before every file's name
_DOCUMENT_TITLE = re.compile(r"(?P<name>[^\n]{1,255}\.\w{2,5})(?: • [^\n]{1,30})?")
_PLACE = re.compile(
    r"[^\n]{0,200}: https://(maps\.google\.[a-z.]{2,6}/\?q=-?[\d.]+,-?[\d.]+|foursquare\.com/v/[0-9a-f]{24})"
)
_POLL = re.compile(r"(POLL|ENQUETE|ENCUESTA|UMFRAGE|SONDAGE|SONDAGGIO) ?:\n")
_MARKS = re.compile(f"[{LEADING_MARKS}]")
_TYPES = {".opus": "audio/ogg", ".ogg": "audio/ogg", ".m4a": "audio/mp4", ".webp": "image/webp", ".vcf": "text/vcard"}


@dataclass(slots=True)
class ParsedBody:
    meaning: Meaning = "text"
    text: str = ""
    file_name: str = ""
    edited: bool = False


def read_body(written: str, files: Container[str]) -> ParsedBody:
    """Classify a body. `files`, the names that came with the export, identify an attachment in any language."""
    is_marked = is_marked_text(written)
    text = _MARKS.sub("", written).strip()
    ending = _LAST_BRACKETS.search(text[-60:]) if text.endswith(">") else None
    edited = ending if ending and phrases.EDITED.fullmatch(ending[1]) else None
    if edited:
        text, written = text[: -len(edited[0])].rstrip(), written.rpartition("<")[0].rstrip(f" {LEADING_MARKS}")
    body = _file_in(text, files, is_marked) or _placeholder(text, written) or _of_text(text, is_marked)
    body.edited = bool(edited)
    return body


def is_marked_text(written: str) -> bool:
    """Whether it starts with a direction mark, as iOS's own notices do, and much pasted or right-to-left text."""
    return written.startswith(tuple(LEADING_MARKS))


def mime_of(file_name: str) -> str:
    ending = file_name[file_name.rfind(".") :].lower()
    return _TYPES.get(ending) or mimetypes.guess_type(f"file{ending}")[0] or ""


def original_name(file_name: str, kind: Kind) -> str:
    """The name that its sender gave a file, or an empty one if the phone made it up."""
    return "" if _GENERATED_NAME.match(file_name) and kind != "document" else _SERIAL_NUMBER.sub("", file_name)


def _file_in(text: str, files: Container[str], is_marked: bool) -> ParsedBody | None:
    for found in (_ANDROID_FILE.match(text), _IOS_FILE.search(text)):
        if not found:
            continue
        name = found["name"].strip().strip(DIRECTION_MARKS)
        is_said = phrases.ATTACHED.fullmatch(plain_name(found["marker"])) or _SERIAL_NUMBER.match(name)
        if (
            name in files
            or _GENERATED_NAME.match(name)
            or ("." in name and is_said)
            or (is_marked and name.endswith(".vcf"))
        ):
            caption = f"{text[: found.start()]}{text[found.end() :]}".strip()
            title = _DOCUMENT_TITLE.fullmatch(caption)
            is_title = caption == name or (title and title["name"] == _SERIAL_NUMBER.sub("", name))
            return ParsedBody(_kind_of_file(name), "" if is_title else caption, name)
    return None


def _kind_of_file(name: str) -> Kind:
    family, _, subtype = mime_of(name).partition("/")
    if family == "audio":
        return "voice" if name.startswith("PTT-") or ("-AUDIO-" in name and subtype == "ogg") else "audio"
    if family == "image":
        return "sticker" if subtype == "webp" else "photo"
    return "video" if family == "video" else "contact" if subtype == "vcard" else "document"


def _placeholder(text: str, written: str) -> ParsedBody | None:
    if text in ("", "null"):
        return ParsedBody("unknown")
    first, _, rest = text.partition("\n")
    is_bracketed = first.startswith("<") and first.endswith(">")
    if (meaning := phrases.STATEMENTS.get(_phrase(first))) and (is_bracketed or not rest):
        return ParsedBody(meaning, rest.strip())
    if is_bracketed:
        caption, last = rest, first
    else:  # iOS puts its mark before the placeholder, which may follow a caption
        *before, last = _MARKS.split(written)
        if not before:
            return None
        caption = "".join(before)
    if not (meaning := _omitted_kind(_phrase(last))):
        return None
    title = _DOCUMENT_TITLE.fullmatch(caption := caption.strip()) if meaning == "document" else None
    return ParsedBody(meaning, "", title["name"]) if title else ParsedBody(meaning, caption.strip())


def _phrase(line: str) -> str:
    return " ".join(nfc(line).strip("<>.。 ").casefold().split()) if len(line) < 80 else ""


def _omitted_kind(phrase: str) -> Meaning | None:
    if phrase not in phrases.PLACEHOLDERS and (omitted := phrases.OMITTED.search(phrase)):
        return next((kind for kind, noun in phrases.NOUNS.items() if noun.fullmatch(phrase[: omitted.start()])), None)
    return phrases.PLACEHOLDERS.get(phrase)


def _of_text(text: str, is_marked: bool) -> ParsedBody:
    if ": https://" in text and _PLACE.fullmatch(text):
        return ParsedBody("location", text)
    if poll := _POLL.match(text):
        return ParsedBody("poll", text[poll.end() :])
    if not is_marked or "\n" in text:
        return ParsedBody("text", text)
    if phrases.SYSTEM.match(start := text[:300]):
        return ParsedBody("system")
    return ParsedBody(
        "call" if phrases.CALL.match(start) else "notice" if phrases.NOTICE.match(start) else "text", text
    )
