"""Which tools an agent sees: ours, or the same ones under the names that whatsapp-reader's skills use."""

from dataclasses import replace

from recado_mcp.cursors import is_cursor
from recado_mcp.definition import Arguments, Call, Tool, Toolset, tool
from recado_mcp.pages import Limit, Messages
from recado_mcp.tools import sending
from recado_mcp.tools.briefing import briefing
from recado_mcp.tools.catch_up import catch_up
from recado_mcp.tools.chat_info import chat_info
from recado_mcp.tools.chats import last_interaction, list_chats
from recado_mcp.tools.follow_ups import dismiss_follow_up, list_follow_ups
from recado_mcp.tools.meaning import search_by_meaning
from recado_mcp.tools.media import get_media
from recado_mcp.tools.reading import After, AnyChat, Before, ReadMessages, read_messages
from recado_mcp.tools.searching import SearchMessages, search_messages
from recado_mcp.tools.status import bridge_status

_OURS = (
    briefing,
    list_chats,
    chat_info,
    read_messages,
    search_messages,
    search_by_meaning,
    last_interaction,
    list_follow_ups,
    dismiss_follow_up,
    catch_up,
    get_media,
    bridge_status,
    *sending.TOOLS,
)
_READER_TOOLS = {
    "list_chats": "listar_conversas",
    "read_or_search": "listar_mensagens",
    "last_interaction": "ultima_interacao",
    "bridge_status": "estado_da_ponte",
    "prepare_message": "preparar_envio",
    "send_message": "enviar_mensagem",
    "do_not_contact": "nao_contatar",
}
_READER_ARGUMENTS = {
    "chat": "conversa",
    "query": "busca",
    "after": "depois",
    "before": "antes",
    "limit": "limite",
    "text": "texto",
    "code": "previa",
    "reason": "motivo",
}


class ReadOrSearch(Arguments):
    chat: AnyChat = ""
    query: str = ""
    """Words that the messages must hold, or a "phrase in quotes". Empty: all messages."""
    after: After = ""
    before: Before = ""
    limit: Limit = 50


@tool("Read or search messages")
def read_or_search(call: Call, arguments: ReadOrSearch) -> Messages:
    """Read or search WhatsApp (zap, wpp) messages, of one chat or of all, oldest first, with voice notes as text.
    The answer ends with how to get the next page.
    """
    given = arguments.model_dump()
    # That bridge has no cursors, so ours travel in `before`.
    if is_cursor(arguments.before):
        given["cursor"] = given.pop("before")
    if is_cursor(arguments.before, "search") or (arguments.query.strip() and not is_cursor(arguments.before, "part")):
        answer = search_messages.function(call, SearchMessages(**given))
    else:
        answer = read_messages.function(call, ReadMessages(**given))
    assert isinstance(answer, Messages)
    return answer


def toolset_named(name: str) -> Toolset:
    if name == "recado":
        return Toolset({tool.name: tool for tool in _OURS})
    both = replace(read_or_search, stands_for=(read_messages.name, search_messages.name))
    by_name = {tool.name: tool for tool in (*_OURS, both)}
    return Toolset({theirs: _renamed(by_name[ours], theirs) for ours, theirs in _READER_TOOLS.items()}, "pt_BR")


def _renamed(tool: Tool, name: str) -> Tool:
    names = {ours: _READER_ARGUMENTS[ours] for ours in tool.argument_names if ours in _READER_ARGUMENTS}
    return replace(tool, name=name, argument_names=names)
