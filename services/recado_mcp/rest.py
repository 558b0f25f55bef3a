"""The tools over REST, with their OpenAPI document and OpenAI function schemas."""

from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import Any

import anyio.to_thread
from fastapi import APIRouter, Request
from fastapi.responses import FileResponse, JSONResponse, Response
from pydantic import BaseModel, TypeAdapter, ValidationError

from recado_core.config.settings import Settings
from recado_core.errors import Refusal
from recado_core.http.body_limit import read_body
from recado_mcp.auth import caller_of
from recado_mcp.definition import Call, Tool, Toolset
from recado_mcp.files import original_file
from recado_mcp.request_state import Archive

MAX_BODY = 1 << 20
OPENAPI_PATH = "/api/openapi.json"

_OBJECT = TypeAdapter(dict[str, Any])


class ErrorBody(BaseModel):
    detail: str
    code: str


def rest_routes(settings: Settings, toolset: Toolset, archive: Archive) -> APIRouter:
    router = APIRouter(prefix="/api")

    def endpoint_of(tool: Tool) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            given = dict(request.query_params) | await _body_of(request)
            call = Call(settings, toolset, archive, caller_of(request.scope))
            answer = await anyio.to_thread.run_sync(tool.run, call, given)
            return JSONResponse(tool.as_json(answer), answer.status)

        return endpoint

    for tool in toolset.tools.values():
        for method, inputs in _inputs_by_method(tool, toolset.schema_of(tool)).items():
            router.add_api_route(
                f"/{tool.name}",
                endpoint_of(tool),
                methods=[method],
                operation_id=tool.name if method == "POST" else f"{tool.name}_by_get",
                summary=tool.title,
                description=toolset.description_of(tool),
                responses={200: {"model": tool.result}, 202: {"model": tool.result}, "default": {"model": ErrorBody}},
                openapi_extra=inputs,
            )

    @router.get(
        "/files/{number}",
        operation_id="original_file",
        response_class=FileResponse,
        responses={"default": {"model": ErrorBody}},
    )
    def files(number: str, request: Request) -> Response:
        """A message's original file. 202 means that it is being fetched: ask again."""
        if not (number.isascii() and number.isdigit() and len(number) <= 18):
            raise Refusal("Give the message's number, as in /api/files/4812.", HTTPStatus.NOT_FOUND)
        return original_file(Call(settings, toolset, archive, caller_of(request.scope)), int(number))

    @router.get("/openai/tools", operation_id="openai_tools")
    def openai_tools() -> list[dict[str, Any]]:
        """The tools as Chat Completions takes them. Post a call's arguments to `/api/NAME`."""
        return [
            {
                "type": "function",
                "function": {
                    "name": tool.name,
                    "description": toolset.description_of(tool),
                    "parameters": toolset.schema_of(tool),
                },
            }
            for tool in toolset.tools.values()
        ]

    @router.get("", include_in_schema=False)
    def index() -> dict[str, Any]:
        tools = [f"/api/{name}" for name in toolset.tools]
        return {"openapi": OPENAPI_PATH, "openai_tools": "/api/openai/tools", "tools": tools}

    return router


def _inputs_by_method(tool: Tool, schema: dict[str, Any]) -> dict[str, dict[str, Any]]:
    body = {"required": bool(schema["required"]), "content": {"application/json": {"schema": schema}}}
    parameters = [
        {"name": name, "in": "query", "required": name in schema["required"], "schema": shape}
        for name, shape in schema["properties"].items()
    ]
    return {"POST": {"requestBody": body}} | ({"GET": {"parameters": parameters}} if tool.effect == "reads" else {})


async def _body_of(request: Request) -> dict[str, Any]:
    body = await read_body(
        request, MAX_BODY, lambda: Refusal("A request can have 1 MiB at most.", HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
    )
    try:
        return _OBJECT.validate_json(body) if body.strip() else {}
    except ValidationError:
        raise Refusal("The body must be a JSON object that holds the tool's arguments.") from None
