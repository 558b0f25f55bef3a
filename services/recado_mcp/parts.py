"""One long text, a part at a time: a huge message, a long transcript or a document."""

from dataclasses import dataclass
from http import HTTPStatus

from recado_core.db.connection import Connection, scalar
from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.render.lines import Line, load_lines, machine_read
from recado_core.search.passages import Passage, page_at, pages_of
from recado_core.text.escaping import escape_text
from recado_mcp.definition import Call
from recado_mcp.pages import BUDGET, Source, cut_between_words, line_for_agent, next_page_hint, part_cursor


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


def read_part(
    call: Call, connection: Connection, line: Line, source: Source, offset: int, stop: int | None = None
) -> Part:
    """Cut the next part out of a long text, up to `stop` at most, and leave only that part in `line`."""
    if source == "document":
        whole = scalar(connection, "SELECT text FROM media WHERE message_id = %s", [line.number]) or ""
    else:
        whole = getattr(line, source)
    line.text, line.transcript = line.text[:500], ""
    stop = len(whole) if stop is None else stop
    first_page = page_at(whole, offset) if line.media_status == "document" else None
    length = min(BUDGET - 1000, max(stop - offset, 0))
    # Escapes and marks make a text longer.
    while len(_shown(whole[offset : offset + length], source, first_page)) > BUDGET - 1000:
        length = length * 9 // 10
    end = cut_between_words(whole[:stop], offset, offset + length)
    content = whole[offset:end]
    if source != "document":
        setattr(line, source, content)
    texts = [line_for_agent(call, line, with_chat=True)]
    if source == "document":
        texts.append(_shown(content, source, first_page))
    cursor = part_cursor(line.number, source, end) if end < stop else None
    if first_page and (offset or end < len(whole)):
        span = _("Pages {first} to {last} of {total}.")
        last_page = page_at(whole, end)
        texts.append(span.format(first=first_page, last=last_page, total=page_at(whole, len(whole))))
    elif offset or cursor:
        span = _("Characters {first} to {last} of {total}.")
        texts.append(span.format(first=min(offset + 1, len(whole)), last=min(end, len(whole)), total=len(whole)))
    if cursor:
        texts.append(next_page_hint(call, _("The rest"), "read_messages", cursor))
    return Part(content, "\n".join(filter(None, texts)), cursor)


def show_passages(call: Call, line: Line, passages: list[Passage], pages: int) -> Part:
    """Show the passages of a file that a query found, in place of all its text."""
    line.text, line.transcript = line.text[:500], ""
    is_paged = line.media_status == "document"
    texts = [line_for_agent(call, line, with_chat=True)]
    texts += [_shown(passage.text, "document", passage.page if is_paged else None) for passage in passages]
    if not passages:
        texts.append(_("No passage has any of these words. Try others, or leave `query` out to read it all."))
    elif pages > 1:
        texts.append(_("It has {count} pages. For a whole one, give its number as `page`.").format(count=pages))
    return Part("\n\n".join(passage.text for passage in passages), "\n".join(texts), None)


def _shown(content: str, source: Source, first_page: int | None) -> str:
    """Escape a text. A file's is quoted row by row, under the mark of each page."""
    if source != "document":
        return escape_text(content)
    shown = []
    for index, page in enumerate(pages_of(content)):
        if rows := [f"> {escape_text(row)}" for row in page.splitlines() if row.strip()]:
            shown += [f"[{machine_read(first_page and first_page + index)}]", *rows]
    return "\n".join(shown)
