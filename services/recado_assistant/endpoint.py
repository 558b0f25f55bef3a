"""The client of an OpenAI-compatible endpoint."""

from collections.abc import Sequence
from http import HTTPStatus
from typing import Any, TypeVar

import httpx2
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from recado_core.api.assistant import MAX_MODELS, Problem

_LIST_SECONDS = 10
_ANSWER_SECONDS = 180  # a home server's processor is slow

Response = TypeVar("Response", bound=BaseModel)


class EndpointError(Exception):
    """A failed call. It holds only its kind: an endpoint's own words may quote a message or the key."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.problem = problem


class _KeepsUnknownFields(BaseModel):
    """Models sign their reasoning in fields of their own, and refuse a conversation that comes back without them."""

    model_config = ConfigDict(extra="allow")


class FunctionCall(_KeepsUnknownFields):
    name: str
    arguments: str | dict[str, Any] = ""  # JSON by the standard, but some servers parse it


class ToolCall(_KeepsUnknownFields):
    id: str = ""
    function: FunctionCall


class CompletionMessage(_KeepsUnknownFields):
    content: str | None = None
    tool_calls: list[ToolCall] | None = None


class CompletionChoice(BaseModel):
    message: CompletionMessage
    finish_reason: str | None = None


class _Completion(BaseModel):
    choices: list[CompletionChoice] = Field(min_length=1)


class _Listed(BaseModel):
    id: str


class _Models(BaseModel):
    data: list[_Listed]


class Endpoint:
    def __init__(self, url: str, key: str) -> None:
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._http = httpx2.AsyncClient(base_url=url, headers=headers, trust_env=False)

    async def models(self) -> list[str]:
        """List the models' names; none where the server keeps no list."""
        try:
            listed = await self._request(_Models, "GET", "/models", timeout=_LIST_SECONDS)
        except EndpointError as error:
            if error.problem == "failing":
                return []
            raise
        return sorted(model.id for model in listed.data)[:MAX_MODELS]

    async def complete(
        self, model: str, messages: Sequence[Any], tools: Sequence[Any], may_call: bool
    ) -> CompletionChoice:
        body = {"model": model, "messages": messages, "tools": tools, "tool_choice": "auto" if may_call else "none"}
        completion = await self._request(_Completion, "POST", "/chat/completions", json=body, timeout=_ANSWER_SECONDS)
        return completion.choices[0]

    async def _request(self, model: type[Response], method: str, path: str, **options: Any) -> Response:
        try:
            response = await self._http.request(method, path, **options)
            if response.status_code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                raise EndpointError("key_refused")
            return model.model_validate_json(response.raise_for_status().content)
        except httpx2.RequestError:
            raise EndpointError("unreachable") from None
        except (httpx2.HTTPStatusError, ValidationError):
            raise EndpointError("failing") from None
