"""Do-not-contact entries: reading them as people write them, and adding them."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from recado_core.db.connection import Connection, as_json, scalar
from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.identifiers import is_person, parse_jid, parse_phone, user_of
from recado_core.text.characters import storable, without_formatting

MAX_LIST_BYTES = 2_000_000
MAX_LINES = 20_000
MAX_REASON = 500
SHORTEST_ENDING = 7  # digits: the shortest local numbers

_LONGEST_NUMBER = 15
_LONGEST_WITHOUT_COUNTRY = 11
_SEPARATOR = re.compile(r"[·|#,;\t]")
_NUMBER = re.compile(r"[+(\d][\d\s()./+\u2010-\u2015\u2212-]*")
_NUMBER_THEN_WORDS = re.compile(r"([+(\d][\d\s().+-]{6,30}\d)[\s:\u2013\u2014-]{0,5}\s([^\W\d].*)")
_DATE = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)")
_SPREADSHEET_MARKS = re.compile(r"""^(?:tel:|[='"]+)|(?:[.,]00?)?"*$""")
_NUMBER_HEADING = re.compile(r"\b(?:tel\w*|\w*phone|fone|cel\w*|mobile|m[oó]vil|whats\w*|jid|n[uú]m[be]\w*)", re.I)
_REASON_HEADING = re.compile(r"\b(?:reason|motivo|raz[aã]o|raz[oó]n|obs\w*|not[ae]s?|com+ent\w*)", re.I)


@dataclass(frozen=True)
class BlockEntry:
    entry: str  # a JID; or only digits, where the country or the area is not known
    ending: str | None = None  # whoever's number ends with these digits is covered too
    reason: str = ""

    @property
    def is_partial(self) -> bool:
        return "@" not in self.entry


@dataclass
class ParsedBlockList:
    """The result of reading a list. It covers every line but for blank ones, comments and Excel's `sep=;`."""

    entries: list[BlockEntry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # sentences on headings, and on entries that match by their ending
    unread: list[str] = field(default_factory=list)  # a sentence for each line that gave no entry


@dataclass(frozen=True)
class _CsvColumns:
    delimiter: str
    numbers: list[int]
    reasons: list[int]


def read_entry(typed: str, region: str, shortest: int = SHORTEST_ENDING) -> BlockEntry | None:
    """Parse one number or JID. Without a country code the region is a guess, so its ending is blocked too."""
    text = without_formatting(typed[:100])
    text = _SPREADSHEET_MARKS.sub("", text.strip()).strip()
    if jid := parse_jid(text.removeprefix("+")):
        return BlockEntry(jid) if is_person(jid) else None
    if not _NUMBER.fullmatch(text) or _DATE.fullmatch(text):
        return None
    digits = "".join(str(int(c)) for c in text if c.isdecimal())
    jid = parse_phone(text, region)
    if "+" in text:
        return BlockEntry(jid) if jid else None
    ending = digits.lstrip("0") if len(digits) > 8 else digits  # a trunk prefix is no part of a number
    if jid and (user_of(jid) != ending or len(ending) > _LONGEST_WITHOUT_COUNTRY):
        return BlockEntry(jid, ending)
    return BlockEntry(ending, ending) if shortest <= len(ending) <= _LONGEST_NUMBER else None


def read_list(content: str, region: str, shortest: int = SHORTEST_ENDING) -> ParsedBlockList:
    """Parse a list: a number a line, maybe with a separator and a reason, or a spreadsheet's CSV."""
    lines = content.removeprefix("\ufeff").splitlines()
    if len(lines) > MAX_LINES or len(content) > MAX_LIST_BYTES:
        raise list_is_too_long()
    parsed, columns = ParsedBlockList(), None
    for number, line in enumerate(lines, 1):
        if line.lstrip().startswith(("#", "sep=")) or not _SEPARATOR.sub("", line).strip(' "'):
            continue
        place = {"number": number, "line": line.strip()[:80]}
        entries = list(_in_columns(line, columns, region, shortest) if columns else _in_line(line, region, shortest))
        parsed.entries += entries
        if any(entry.is_partial for entry in entries):
            note = _("Line {number} has no country or area code, so it covers every number that ends so: {line}")
            parsed.notes.append(note.format(**place))
        elif not entries and not parsed.entries and (heading := _as_heading(line)):
            columns = heading
            parsed.notes.append(_("Line {number} was taken as a heading: {line}").format(**place))
        elif not entries:
            parsed.unread.append(_("Line {number} holds no whole phone number: {line}").format(**place))
    return parsed


def list_is_too_long() -> Refusal:
    sentence = _("A list may have {lines} lines and {size} MB at most. Split it, and add each part.")
    return Refusal(sentence.format(lines=MAX_LINES, size=MAX_LIST_BYTES // 1_000_000), 413)


def add_entries(connection: Connection, entries: Iterable[BlockEntry], added_by: str = "") -> list[str]:
    """Add the entries, and return the new ones. A known one keeps its reason, and never covers less than it did."""
    rows = connection.execute(
        """INSERT INTO do_not_contact AS listed (entry, ending, reason, added_by)
           SELECT DISTINCT ON (match_key(entry)) entry, ending, reason, %s
           FROM json_to_recordset(%s) AS given (place int, entry text, ending text, reason text)
           ORDER BY match_key(entry), length(ending), place
           ON CONFLICT (key) DO UPDATE SET ending = excluded.ending
           WHERE length(excluded.ending) < coalesce(length(listed.ending), 99)
           RETURNING entry, old.entry IS NULL AS is_new""",
        [added_by, as_json(vars(e) | {"place": i, "reason": _storable(e.reason)} for i, e in enumerate(entries))],
    )
    return [row.entry for row in rows if row.is_new]


def replace_reason(connection: Connection, entry: BlockEntry) -> str:
    """Store a listed entry's reason, and return the one that it had if that differs."""
    query = "UPDATE do_not_contact SET reason = %s WHERE key = match_key(%s) RETURNING nullif(old.reason, new.reason)"
    return scalar(connection, query, [_storable(entry.reason), entry.entry]) or ""


def append_reasons(connection: Connection, entries: Iterable[BlockEntry]) -> None:
    """Add each listed entry's reason to the one that it has, unless that says it already."""
    connection.execute(
        """UPDATE do_not_contact listed SET reason = concat_ws('; ', nullif(listed.reason, ''), given.reason)
           FROM (
               SELECT DISTINCT ON (1) match_key(entry) AS key, reason
               FROM json_to_recordset(%s) AS given (place int, entry text, reason text) ORDER BY 1, place
           ) given
           WHERE listed.key = given.key AND strpos(listed.reason, given.reason) = 0""",
        [
            as_json(
                {"place": i, "entry": e.entry, "reason": _storable(e.reason)} for i, e in enumerate(entries) if e.reason
            )
        ],
    )


def _storable(reason: str) -> str:
    return " ".join(storable(reason[:MAX_REASON]).split())


def _in_line(line: str, region: str, shortest: int) -> Iterator[BlockEntry]:
    """Yield the entries on a line with no heading above it. A whole number in any cell counts."""
    first, *rest = _SEPARATOR.split(line.strip(), maxsplit=1)
    leading = read_entry(first, region, shortest)
    cells = max((_cells(line, delimiter) for delimiter in "\t;,|·#"), key=len)
    whole = {cell: entry for cell in cells if (entry := read_entry(cell, region)) and not entry.is_partial}
    if leading:  # all the rest is the reason, less a spreadsheet's quotes
        reason = _cells(rest[0], "\x1f")[0].strip(" ,;\t") if rest else ""
    else:
        reason = _joined(cell for cell in cells if cell not in whole)
    for entry in dict.fromkeys(filter(None, [leading, *whole.values()])):
        yield replace(entry, reason=reason)
    if not (leading or whole) and (spaced := _NUMBER_THEN_WORDS.fullmatch(line.strip())):
        number = read_entry(spaced[1], region)
        if number and not number.is_partial:
            yield replace(number, reason=spaced[2])


def _in_columns(line: str, columns: _CsvColumns, region: str, shortest: int) -> Iterator[BlockEntry]:
    cells = _cells(line, columns.delimiter)
    others = [place for place in range(len(cells)) if place not in columns.numbers]
    reason = _joined(_pick(cells, columns.reasons or others))
    found = [entry for cell in _pick(cells, columns.numbers) if (entry := read_entry(cell, region, shortest))]
    # Lines added by hand below a table need not follow its columns.
    yield from [replace(entry, reason=reason) for entry in found] or _in_line(line, region, shortest)


def _as_heading(line: str) -> _CsvColumns | None:
    if re.search(r"\d{3}", line):
        return None
    delimiter = max("\t;,|·", key=line.count)
    cells = [cell.replace("_", " ") for cell in _cells(line, delimiter)]
    numbers = [place for place, cell in enumerate(cells) if _NUMBER_HEADING.search(cell) and len(cell.split()) < 5]
    reasons = [place for place, cell in enumerate(cells) if _REASON_HEADING.search(cell)]
    # With one cell it may as well be a remark, such as "not a number".
    is_heading = numbers and (len(cells) > 1 or _NUMBER_HEADING.match(cells[0]))
    return _CsvColumns(delimiter, numbers, reasons) if is_heading else None


def _cells(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line[: 10 * MAX_REASON].strip(" ")], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells] or [""]


def _pick(cells: Sequence[str], places: Iterable[int]) -> list[str]:
    return [cells[place] for place in places if place < len(cells)]


def _joined(cells: Iterable[str]) -> str:
    return ", ".join(filter(None, cells))
