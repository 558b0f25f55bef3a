"""The search_by_meaning tool."""

from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

from recado_core.i18n import _
from recado_core.render.file_text import add_passages
from recado_core.render.lines import load_lines
from recado_core.search.unsearched import count_unsearched
from recado_mcp.definition import Arguments, Call, tool
from recado_mcp.filters import Filters
from recado_mcp.notes import bridge_notes, outage_notes, start_notes
from recado_mcp.pages import LONGEST_HIT, Limit, Messages, PageBuilder, assemble, heading
from recado_mcp.question_dates import split_off_period
from recado_mcp.tools.reading import After, AnyChat, Before
from recado_mcp.tools.searching import Sender
from recado_semantic.client import coverage_notes, rank_by_meaning
from recado_semantic.protocol import SearchRequest

_BETWEEN_EXCERPTS = "--"


class SearchByMeaning(Arguments):
    question: str
    """A question or loose words, in any language. Names and dates in it help."""
    chat: AnyChat = ""
    sender: Sender = ""
    after: After = ""
    before: Before = ""
    limit: Limit = 20


@dataclass(kw_only=True)
class ClosestLines(Messages):
    unsearched: int  # files in the same selection that it could not look into; 500 stands for more too


@tool("Search by meaning")
def search_by_meaning(call: Call, arguments: SearchByMeaning) -> ClosestLines:
    """Find what was said on WhatsApp (zap) when you do not know the words: "who asked about pets?". It gives the
    closest lines, best first, which may not all be relevant. For every message with a word, use {search_messages}.
    """
    with call.database() as connection:
        filters = Filters.typed(call, connection, **arguments.model_dump(include={"chat", "sender", "after", "before"}))
    selection = filters.selection(call)
    question, period = split_off_period(arguments.question, datetime.now(call.zone), call.preferences.region)
    request = SearchRequest(question, selection, arguments.limit, call.preferences.locale, period, call.caller.digest)
    ranking = rank_by_meaning(call.settings, request)  # it may wait its turn, so no connection is held meanwhile

    ranked = {line.number: line for line in ranking.lines}
    starts = {line.number: line.start for line in ranking.lines}
    page = PageBuilder(call, with_chat=filters.chat is None, longest=LONGEST_HIT, starts=starts)
    with call.database() as connection:
        lines = {line.number: line for line in load_lines(connection, ranked, filters.known)}
        add_passages(connection, list(lines.values()), [], starts)
        page.fill(lines[number] for number in ranked if number in lines)
        unsearched = count_unsearched(connection, selection)
        notes = bridge_notes(call) + coverage_notes(call.settings, ranking) + unsearched.notes()
        if filters.after or filters.before or not page.lines:
            notes += outage_notes(call, connection, filters.after, filters.before)
            notes += start_notes(call, connection, selection)

    in_excerpts = sorted(page.in_order(), key=lambda line: ranked[line.number].excerpt)
    excerpts = [
        "\n".join(page.texts[line.number] for line in excerpt)
        for _number, excerpt in groupby(in_excerpts, key=lambda line: ranked[line.number].excerpt)
    ]
    ending = _("These are the closest lines, best first. For more context, call read_messages with `around`.")
    body = [f"\n{_BETWEEN_EXCERPTS}\n".join(excerpts), ending] if excerpts else [_("No message matches.")]
    return ClosestLines(
        text=assemble(heading(call, filters.subject), notes, *body),
        notes=notes,
        messages=page.lines,
        chat=filters.chat,
        continuations=page.continuations,
        unsearched=unsearched.total,
    )
