"""Putting a tool's question to the client's user, in both eras of the protocol."""

import hashlib
import time
from typing import Any

import anyio
from mcp.server.mcpserver import Context
from mcp.shared.exceptions import MCPError
from mcp.types import ElicitRequest, ElicitRequestFormParams, ElicitResult, InputRequiredResult
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from recado_core.i18n import _, use_locale
from recado_mcp.definition import Call, Reply

_KEY = "approval"
_FIELD = "send"
_SECONDS_LEFT_TO_ACT = 4


def can_ask(context: Context[Any, Any]) -> bool:
    capabilities = context.client_capabilities
    elicitation = capabilities.elicitation if capabilities else None
    return elicitation is not None and (elicitation.form is not None or elicitation.url is None)


async def ask(question: str, call: Call, context: Context[Any, Any]) -> Reply | InputRequiredResult:
    """The newer era has no way back to the client: it gets the question as a result, and repeats the call."""
    with use_locale(call.locale):
        field = {"type": "boolean", "title": _("Send this message")}
    schema = {"type": "object", "properties": {_FIELD: field}, "required": [_FIELD]}
    if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
        # The SDK seals this state, so an answer counts only for the very question that was put.
        state = hashlib.sha256(question.encode(errors="replace")).hexdigest()
        if context.request_state is None:
            request = ElicitRequest(params=ElicitRequestFormParams(message=question, requested_schema=schema))
            return InputRequiredResult(input_requests={_KEY: request}, request_state=state)
        return _reply_in((context.input_responses or {}).get(_KEY)) if context.request_state == state else "none"
    with anyio.move_on_after(call.deadline - time.monotonic() - _SECONDS_LEFT_TO_ACT):
        try:
            return _reply_in(await context.session.elicit_form(question, schema, context.request_id))
        except (MCPError, ValueError):
            return "none"
    return "none"


def _reply_in(result: object) -> Reply:
    """Some clients decline without showing the form, so only the form's own field is a person's answer."""
    if not isinstance(result, ElicitResult) or result.action != "accept":
        return "none"
    answer = (result.content or {}).get(_FIELD)
    return "yes" if answer is True else "no" if answer is False else "none"
