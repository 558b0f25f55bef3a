"""A tool is defined once, as a typed function. MCP, REST, OpenAI's schemas and the toolsets all derive from it."""

import inspect
import re
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property
from http import HTTPStatus
from typing import Annotated, Any, Literal, TypeVar, get_type_hints
from zoneinfo import ZoneInfo

import psycopg
from pydantic import BaseModel, BeforeValidator, Field, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from recado_core.config.preferences import Preferences
from recado_core.config.settings import Settings
from recado_core.db.connection import Connection
from recado_core.errors import Refusal
from recado_core.http.server import database_is_down
from recado_core.i18n import _, use_locale
from recado_core.text.escaping import clipped, escape_quoted
from recado_mcp.auth import Caller, token_required
from recado_mcp.request_state import Archive, RequestState, Token

LONGEST_WAIT = 44  # seconds; clients give up near 60

Effect = Literal["reads", "adds", "sends"]
Reply = Literal["yes", "no", "none"]
T = TypeVar("T")

Chat = Annotated[str, Field(description="A contact's or group's name, a phone number as people type it, or a JID.")]
MessageNumber = Annotated[
    int,
    Field(ge=0, le=2**53 - 1),
    BeforeValidator(lambda value: value.lstrip("# ") or 0 if isinstance(value, str) else value),
]

_PLACEHOLDER = re.compile(r"\{(\w+)\}")


class Arguments(BaseModel, use_attribute_docstrings=True, coerce_numbers_to_str=True):
    """The base of a tool's input. Use plain types: some clients reject a union with null."""


@dataclass(kw_only=True)
class Answer:
    """The base of a tool's result. A model reads `text`; REST gives a subclass's fields too."""

    text: str
    status: Annotated[int, Field(exclude=True)] = HTTPStatus.OK


@dataclass(frozen=True)
class Toolset:
    tools: Mapping[str, "Tool"]
    locale: str = ""  # in place of the owner's

    @cached_property
    def names(self) -> dict[str, str]:
        """Map our tool and argument names to this toolset's. Those that it lacks are missing."""
        names = {ours: shown for tool in self.tools.values() for ours, shown in tool.argument_names.items()}
        return names | {ours: tool.name for tool in self.tools.values() for ours in tool.stands_for}

    def worded(self, description: str) -> str:
        """Fill the `{names}` in a description with this toolset's own."""
        return _PLACEHOLDER.sub(lambda found: self.names.get(found[1], found[1]), description)

    def description_of(self, tool: "Tool") -> str:
        return self.worded(tool.description)

    def schema_of(self, tool: "Tool") -> dict[str, Any]:
        schema = tool.arguments.model_json_schema()
        properties = {}
        for ours, shown in tool.argument_names.items():
            # An empty default only stands for "not given".
            kept = {key: value for key, value in schema["properties"][ours].items() if key != "title"}
            if not kept.get("default"):
                kept.pop("default", None)
            properties[shown] = kept | {"description": self.worded(" ".join(kept.get("description", "").split()))}
        required = [tool.argument_names[ours] for ours in schema.get("required", ())]
        return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


@dataclass
class Call:
    """One use of a tool."""

    settings: Settings
    toolset: Toolset
    archive: Archive
    caller: Caller
    reply: Reply = "none"  # the client's user's, to the tool's question
    deadline: float = field(default_factory=lambda: time.monotonic() + LONGEST_WAIT)

    @property
    def request_state(self) -> RequestState:
        if self.caller.request_state is None:
            raise database_is_down()
        return self.caller.request_state

    @property
    def secret(self) -> str:
        return self.caller.secret

    @property
    def token(self) -> Token:
        return self.request_state.token

    @property
    def preferences(self) -> Preferences:
        return self.request_state.preferences

    @cached_property
    def zone(self) -> ZoneInfo:
        return self.preferences.zone

    @property
    def locale(self) -> str:
        return self.toolset.locale or self.preferences.locale

    def database(self) -> AbstractContextManager[Connection]:
        return self.archive.seen_by(self.caller.digest)

    def refresh(self) -> None:
        """Load the token and the bridge's health again, after a wait. It refuses a token that has been revoked."""
        if (state := self.archive.request_state(self.caller.digest)) is None:
            raise token_required()
        self.caller = replace(self.caller, request_state=state)

    def name_of(self, tool_or_argument: str) -> str:
        return self.toolset.names.get(tool_or_argument, tool_or_argument)

    def offers(self, tool_or_argument: str) -> bool:
        return tool_or_argument in self.toolset.names


@dataclass(frozen=True)
class Tool:
    name: str
    title: str
    description: str
    effect: Effect
    arguments: type[Arguments]
    result: type[Answer]
    function: Callable[[Call, Any], Answer]
    question: Callable[[Call, Any], str | None] | None
    argument_names: Mapping[str, str]  # ours, and as the agent spells them
    stands_for: tuple[str, ...]  # our tools

    def run(self, call: Call, given: Mapping[str, Any]) -> Answer:
        """Validate the arguments and run the tool. It blocks, and raises `Refusal`."""
        return self._apply(self.function, call, given)

    def ask(self, call: Call, given: Mapping[str, Any]) -> str | None:
        """What the client's user should confirm first, if anything."""
        return self._apply(self.question, call, given) if self.question else None

    def as_json(self, answer: Answer) -> dict[str, Any]:
        data: dict[str, Any] = self._serializer.dump_python(answer, mode="json")
        return data

    @cached_property
    def _serializer(self) -> TypeAdapter[Answer]:
        return TypeAdapter(self.result)

    def _apply(self, function: Callable[[Call, Any], T], call: Call, given: Mapping[str, Any]) -> T:
        with use_locale(call.locale):
            try:
                return function(call, self._parsed(given))
            except psycopg.OperationalError:
                raise database_is_down() from None

    def _parsed(self, given: Mapping[str, Any]) -> Arguments:
        """Validate the arguments. Null counts as left out, which is what models mean by it."""
        ours = {shown: name for name, shown in self.argument_names.items()}
        if unknown := [name for name in given if name not in ours]:
            raise Refusal(
                _("{tool} has no argument {name}. It takes: {names}.").format(
                    tool=self.name, name=escape_quoted(clipped(unknown[0], 40)), names=", ".join(ours) or "—"
                ),
                HTTPStatus.UNPROCESSABLE_ENTITY,
            )
        try:
            return self.arguments.model_validate({ours[name]: v for name, v in given.items() if v is not None})
        except ValidationError as error:
            raise Refusal(" ".join(map(self._fault, error.errors())), HTTPStatus.UNPROCESSABLE_ENTITY) from None

    def _fault(self, fault: ErrorDetails) -> str:
        name = self.argument_names[str(fault["loc"][0])] if fault["loc"] else self.name
        if fault["type"] == "missing":
            return _("`{name}` is required.").format(name=name)
        return _("`{name}` is not valid: {reason}.").format(name=name, reason=_reason(fault))


def _reason(fault: ErrorDetails) -> str:
    """Word a validation error. Pydantic speaks only English, so the common ones are ours."""
    match fault["type"]:
        case "int_type" | "int_parsing" | "int_from_float":
            return _("it must be a whole number")
        case "string_type":
            return _("it must be text")
        case "literal_error":
            return _("it must be one of: {kinds}").format(kinds=fault["ctx"]["expected"].replace("' or '", "', '"))
        case "greater_than_equal":
            return _("it must be at least {least}").format(least=fault["ctx"]["ge"])
        case "less_than_equal":
            return _("it must be at most {most}").format(most=fault["ctx"]["le"])
    return fault["msg"].removeprefix("Value error, ").rstrip(".")


def tool(
    title: str, effect: Effect = "reads", question: Callable[[Call, Any], str | None] | None = None
) -> Callable[[Callable[[Call, Any], Answer]], Tool]:
    """Make a tool of a function, whose name, docstring and annotations give its name, description and schemas."""

    def define(function: Callable[[Call, Any], Answer]) -> Tool:
        _call, arguments, result = get_type_hints(function).values()
        return Tool(
            name=function.__name__,
            title=title,
            description=" ".join((inspect.getdoc(function) or "").split()),
            effect=effect,
            arguments=arguments,
            result=result,
            function=function,
            question=question,
            argument_names={name: name for name in arguments.model_fields},
            stands_for=(function.__name__,),
        )

    return define
