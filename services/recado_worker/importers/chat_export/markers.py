"""What an entry's body stands for: text, a file, or a placeholder in the phone's language."""

import mimetypes
import re
from collections.abc import Container
from dataclasses import dataclass
from typing import Literal

from recado_core.events import Kind
from recado_core.text.characters import DIRECTION_MARKS, LEADING_MARKS
from recado_worker.importers.chat_export.lines import plain_name

Meaning = Kind | Literal["deleted", "deleted_by_owner", "system", "missed_call"]

# Whole bodies, in lower case, without angle brackets or a final full stop.
_PHRASES: dict[Meaning, str] = {
    "deleted": """this message was deleted | mensagem apagada | esta mensagem foi apagada | se eliminó este mensaje
        | este mensaje fue eliminado | diese nachricht wurde gelöscht | ce message a été supprimé | pesan ini dihapus
        | questo messaggio è stato eliminato | dit bericht is verwijderd
        | данное сообщение удалено | bu mesaj silindi""",
    "deleted_by_owner": """you deleted this message | você apagou esta mensagem | apagou esta mensagem
        | eliminaste este mensaje | du hast diese nachricht gelöscht | vous avez supprimé ce message
        | hai eliminato questo messaggio | je hebt dit bericht verwijderd | anda menghapus pesan ini""",
    "missed_call": """missed voice call | missed video call | chamada de voz perdida | chamada de vídeo perdida
        | ligação de voz perdida | ligação de vídeo perdida | llamada perdida | videollamada perdida
        | verpasster sprachanruf | verpasster videoanruf | appel vocal manqué | appel vidéo manqué""",
    "unknown": """null | media omitted | mídia oculta | arquivo de mídia oculto | ficheiro não revelado
        | multimedia omitido | medien ausgeschlossen | médias omis | media omessi | media weggelaten
        | media tidak disertakan | без медиафайлов | medya dahil edilmedi | pominięto multimedia""",
}
_MEANINGS = {phrase.strip(): meaning for meaning, phrases in _PHRASES.items() for phrase in phrases.split("|")}
# Anyone might type these, so they count only inside angle brackets or after iOS's mark.
_OMITTED = re.compile(r"omitted|ocultad[oa]|omitid[oa]|weggelassen|omise?|absente?|omess[oa]|weggelaten|non inclus[oa]")
_KIND_WORDS: dict[Kind, str] = {
    "voice": r"[aá]udio",
    "photo": r"imag|immagine|bild|afbeelding",
    "video": r"v[ií]d[eé]o|gif",
    "sticker": r"sticker|figurinha|autocollant",
    "contact": r"conta[ct]|kontakt",
    "document": r"do[ck]ument",
}
_SYSTEM = re.compile(
    r"end-to-end|ponta a ponta|ponto a ponto|extremo a extremo|ende-zu-ende|bout en bout|security code|código de segur"
    r"|sicherheitsnummer|is a contact|é um contato|es un contacto|ist ein kontakt",
    re.IGNORECASE,
)
_CALL = re.compile(r"(missed |silenced )?(voice|video) call|(chamada|ligação) de v|(video)?llamada|(sprach|video)anruf")
_EDITED = re.compile(
    r"<(this message was edited|mensagem editada|esta mensagem foi editada|se editó este mensaje|messaggio modificato"
    r"|diese nachricht wurde bearbeitet|ce message a été modifié|questo messaggio è stato modificato"
    r"|dit bericht is bewerkt|pesan ini diedit)\.?>$",
    re.IGNORECASE,
)
_ATTACHED = re.compile(
    r"file attached|attached|(arquivo |ficheiro )?anexado|anexo|(archivo )?adjunto|datei angehängt|anhang"
    r"|fichier joint|pièce jointe|(file )?allegato|bestand bijgevoegd|bijlage",
    re.IGNORECASE,
)
_ANDROID_FILE = re.compile(r"(?P<name>[^\n]{1,255})[ \u00a0][(<](?P<marker>[^()<>\n]{1,40})[)>](?:\n|$)")
_IOS_FILE = re.compile(r"<\s?(?P<marker>[^<>:\n]{1,40}?)\s?[:\uff1a] ?(?P<name>[^<>\n]{1,255}?)\s?>")
_GENERATED_NAME = re.compile(r"[A-Z]{3}-\d{8}-WA\d{4}|\d{8}-[A-Z]{3,7}-\d{4}-\d\d-\d\d")
_PLACE = re.compile(r"[^\n]{0,200}: https://maps\.google\.com/\?q=(?P<latitude>-?[\d.]+),(?P<longitude>-?[\d.]+)")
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
    is_marked = written.startswith(tuple(LEADING_MARKS))
    text = _MARKS.sub("", written).strip()
    edited = _EDITED.search(text[-60:]) if text.endswith(">") else None
    if edited:
        text = text[: -len(edited[0])].rstrip()
    body = _file_in(text, files) or _placeholder(text, written) or _of_text(text, is_marked)
    body.edited = bool(edited)
    return body


def mime_of(file_name: str) -> str:
    ending = file_name[file_name.rfind(".") :].lower()
    return _TYPES.get(ending) or mimetypes.guess_type(f"file{ending}")[0] or ""


def has_generated_name(file_name: str) -> bool:
    return bool(_GENERATED_NAME.match(file_name))


def _file_in(text: str, files: Container[str]) -> ParsedBody | None:
    for found in (_ANDROID_FILE.match(text), _IOS_FILE.search(text)):
        if not found:
            continue
        name = found["name"].strip().strip(DIRECTION_MARKS)
        if (
            name in files
            or has_generated_name(name)
            or ("." in name and _ATTACHED.fullmatch(plain_name(found["marker"])))
        ):
            caption = f"{text[: found.start()]}{text[found.end() :]}".strip()
            return ParsedBody(_kind_of_file(name), "" if caption == name else caption, name)
    return None


def _kind_of_file(name: str) -> Kind:
    family, _, subtype = mime_of(name).partition("/")
    if family == "audio":
        return "voice" if name.startswith("PTT-") or ("-AUDIO-" in name and subtype == "ogg") else "audio"
    if family == "image":
        return "sticker" if subtype == "webp" else "photo"
    return "video" if family == "video" else "contact" if subtype == "vcard" else "document"


def _placeholder(text: str, written: str) -> ParsedBody | None:
    first, _, rest = text.partition("\n")
    is_bracketed = first.startswith("<") and first.endswith(">")
    meaning = _MEANINGS.get(" ".join(first.strip("<>.").casefold().split())) if len(first) < 60 else None
    if meaning == "unknown" and not (is_bracketed or text == "null"):
        meaning = None
    if meaning and (is_bracketed or not rest):
        return ParsedBody(meaning, rest.strip())
    if not text:
        return ParsedBody("unknown")
    # iOS puts its mark before the placeholder, which may follow a caption.
    caption, mark, last = written.rpartition(LEADING_MARKS[0])
    if is_bracketed:
        caption, last = rest, first
    words = last.strip("<>. ").casefold()
    if (mark or is_bracketed) and len(words) < 60 and _OMITTED.search(words):
        kinds = [kind for kind, pattern in _KIND_WORDS.items() if re.search(pattern, words)]
        return ParsedBody(kinds[0] if kinds else "unknown", _MARKS.sub("", caption).strip())
    return None


def _of_text(text: str, is_marked: bool) -> ParsedBody:
    if "maps.google" in text and _PLACE.fullmatch(text):
        return ParsedBody("location", text)
    if poll := _POLL.match(text):
        return ParsedBody("poll", text[poll.end() :])
    if not is_marked:
        return ParsedBody("text", text)
    if _SYSTEM.search(text):
        return ParsedBody("system")
    return ParsedBody("call" if _CALL.match(text.casefold()) else "notice", text)
