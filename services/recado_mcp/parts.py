"""One long text, a part at a time: a huge message, a long transcript or a document."""

from dataclasses import dataclass
from http import HTTPStatus

from recado_core.db.connection import Connection, scalar
from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.render.lines import Line, format_line, load_lines
from recado_core.text.escaping import escape_text
from recado_mcp.definition import Call
from recado_mcp.pages import BUDGET, Source, cut_between_words, next_page_hint, part_cursor


@dataclass(frozen=True)
class Part:
    content: str
    text: str  # for a model, with the way on
    cursor: str | None


def load_line(connection: Connection, number: int) -> Line:
    lines = load_lines(connection, [number])
    if not lines:
        sentence = _("There is no message #{number}. Use a number from the start of a message's line.")
        raise Refusal(sentence.format(number=number), HTTPStatus.NOT_FOUND)
    return lines[0]


def read_part(call: Call, connection: Connection, line: Line, source: Source, offset: int) -> Part:
    """Cut the next part out of a long text, and leave only that part in `line`."""
    if source == "document":
        whole = scalar(connection, "SELECT text FROM media WHERE message_id = %s", [line.number]) or ""
    else:
        whole = getattr(line, source)
    line.text, line.transcript = line.text[:500], ""
    length = BUDGET - 1000
    # Escapes and marks make a text longer.
    while len(shown := _shown(whole[offset : offset + length], source)) > BUDGET - 1000:
        length = length * 9 // 10
    end = cut_between_words(whole, offset, offset + length)
    content = whole[offset:end]
    shown = _shown(content, source)
    if source != "document":
        setattr(line, source, content)
    texts = [format_line(line, call.zone, with_chat=True, with_number=call.offers("around"))]
    if source == "document":
        texts.append(shown)
    cursor = part_cursor(line.number, source, end) if end < len(whole) else None
    if offset or cursor:
        span = _("Characters {first} to {last} of {total}.")
        texts.append(span.format(first=min(offset + 1, len(whole)), last=min(end, len(whole)), total=len(whole)))
    if cursor:
        texts.append(next_page_hint(call, _("The rest"), "read_messages", cursor))
    return Part(content, "\n".join(filter(None, texts)), cursor)


def _shown(content: str, source: Source) -> str:
    if source != "document":
        return escape_text(content)
    return "\n".join(f"> {escape_text(row)}" for row in content.splitlines() if row.strip())
