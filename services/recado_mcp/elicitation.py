"""Putting a tool's question to the client's user, in both eras of the protocol."""

import hashlib
import time
from typing import Any

import anyio
from mcp.server.mcpserver import Context
from mcp.shared.exceptions import MCPError
from mcp.types import ClientCapabilities, ElicitRequest, ElicitRequestFormParams, ElicitResult, InputRequiredResult
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from recado_core.i18n import _, use_locale
from recado_mcp.definition import Call, Reply

_KEY = "approval"
_FIELD = "send"
_SECONDS_LEFT_TO_ACT = 4


def shows_forms(capabilities: ClientCapabilities | None) -> bool:
    """Whether the client can put a form to its user."""
    elicitation = capabilities.elicitation if capabilities else None
    return elicitation is not None and (elicitation.form is not None or elicitation.url is None)


async def ask(question: str, call: Call, context: Context[Any, Any]) -> Reply | InputRequiredResult:
    """Ask for a yes or a no. In the newer era the client gets the question as a result, and repeats the call."""
    with use_locale(call.locale):
        # Some clients report an Accept without the tick as a cancel. A default of yes would let Enter alone send.
        field = {
            "type": "boolean",
            "title": _("Tick this box to send the message"),
            "description": _(
                "Tick it (in a terminal, press Space), then choose Accept. Without the tick, nothing is sent."
            ),
        }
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
    """Read the form's own field. A bare decline is no answer, since some clients decline without showing it."""
    if not isinstance(result, ElicitResult) or result.action != "accept":
        return "none"
    answer = (result.content or {}).get(_FIELD)
    return "yes" if answer is True else "no" if answer is False else "none"
