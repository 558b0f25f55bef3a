"""The tools over MCP."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import anyio.to_thread
from mcp import types
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError, UnexpectedToolError

from recado_core.config.settings import Settings
from recado_core.errors import Refusal
from recado_core.text.escaping import clipped, escape_quoted
from recado_mcp.auth import caller_of
from recado_mcp.definition import Answer, Call, Tool, Toolset
from recado_mcp.elicitation import ask, shows_forms
from recado_mcp.prompts import INSTRUCTIONS, add_prompts
from recado_mcp.request_state import Archive
from recado_mcp.tools.media import Media

# Some clients show a model the structured result in place of the text, so it is sent only to those who ask.
STRUCTURED = "recado/structured"


class McpServer(MCPServer[None]):
    def __init__(self, settings: Settings, toolset: Toolset, archive: Archive) -> None:
        super().__init__(
            "recado",
            title="Recado: WhatsApp",
            instructions=toolset.worded(INSTRUCTIONS),
            version=version("recado"),
            log_level=None,
            subscriptions=False,
        )
        self._configuration, self._toolset, self._archive = settings, toolset, archive
        self._listing = [self._described(tool) for tool in toolset.tools.values()]
        add_prompts(self, toolset)

    async def list_tools(self) -> list[types.Tool]:
        return self._listing

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[None, Any] | None = None
    ) -> types.CallToolResult | types.InputRequiredResult:
        tool = self._toolset.tools.get(name)
        if tool is None or context is None:
            raise ToolError(
                f"There is no tool {escape_quoted(clipped(name, 40))}. Use: {', '.join(self._toolset.tools)}."
            )
        try:
            return await self._use(tool, arguments, context)
        except Refusal as refusal:
            result = types.CallToolResult(content=[types.TextContent(text=str(refusal))], is_error=True)
            if (context.request_context.meta or {}).get(STRUCTURED):
                result.structured_content = refusal.as_json() | {"status": int(refusal.status)}
            return result
        except Exception as error:
            raise UnexpectedToolError(f"{name} failed, through a fault of Recado's. Its log says where.") from error

    async def _use(
        self, tool: Tool, arguments: Mapping[str, Any], context: Context[None, Any]
    ) -> types.CallToolResult | types.InputRequiredResult:
        request: Any = context.request_context.request
        call = Call(self._configuration, self._toolset, self._archive, caller_of(request.scope))
        may_ask = tool.question and shows_forms(context.client_capabilities)
        if may_ask and (question := await anyio.to_thread.run_sync(tool.ask, call, arguments)):
            reply = await ask(question, call, context)
            if isinstance(reply, types.InputRequiredResult):
                return reply
            call.reply = reply
        answer = await anyio.to_thread.run_sync(tool.run, call, arguments)
        result = types.CallToolResult(content=_content_of(answer))
        if (context.request_context.meta or {}).get(STRUCTURED):
            result.structured_content = tool.as_json(answer)
            result.structured_content.pop("image", None)  # twice would pass clients' size limits
        return result

    def _described(self, tool: Tool) -> types.Tool:
        return types.Tool(
            name=tool.name,
            title=tool.title,
            description=self._toolset.description_of(tool),
            input_schema=self._toolset.schema_of(tool),
            annotations=types.ToolAnnotations(
                read_only_hint=tool.effect == "reads",
                destructive_hint=tool.effect == "sends",
                open_world_hint=tool.effect == "sends",
            ),
        )


def _content_of(answer: Answer) -> list[types.ContentBlock]:
    content: list[types.ContentBlock] = [types.TextContent(text=answer.text)]
    if isinstance(answer, Media) and answer.image:
        content.append(types.ImageContent(data=answer.image, mime_type="image/jpeg"))
    return content
