"""The assistant's four loops: checking in, listing models, watching for news, and answering."""

import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime

import anyio
import httpx2

from recado_assistant.endpoint import Endpoint, EndpointError
from recado_assistant.mcp_client import Conversation, McpClient, ToolRefused, open_client
from recado_assistant.policy import MAX_REPLIES, decide
from recado_assistant.state import Reply, StateStore, digest_of_text
from recado_assistant.tool_loop import write_reply
from recado_core.api.assistant import CHECK_IN_PATH, AllowedSender, AssistantConfig, AssistantReport, Problem
from recado_core.config.settings import Settings

_SEND_TRIES = 3  # the guard wants a gap between sends, and repeating one is safe

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Intervals:
    """In seconds."""

    check_in: float = 5
    list_models: float = 60
    watch: float = 2
    burst: float = 8  # of quiet, after which a person has finished writing
    send_again: float = 6
    retry: float = 30


class Assistant:
    def __init__(self, settings: Settings, intervals: Intervals) -> None:
        self._settings, self._intervals = settings, intervals
        self._endpoint = Endpoint(settings.assistant_url, settings.assistant_key)
        self._state = StateStore(settings.folder("assistant"))
        self._console = httpx2.AsyncClient(
            base_url=settings.inner_url("console"),
            headers={"Authorization": f"Bearer {settings.assistant_token}"},
            trust_env=False,
            verify=False,  # plain HTTP
        )
        self._config = AssistantConfig()
        self._models: list[str] = []
        self._listing_problem: Problem = ""
        self._answering_problem: Problem = ""
        self._due: dict[str, float] = {}  # when to look at each sender's chat, by their token's name

    async def run(self) -> None:
        async with anyio.create_task_group() as loops:
            loops.start_soon(_repeat, self._check_in, self._intervals.check_in)
            loops.start_soon(_repeat, self._list_models, self._intervals.list_models)
            loops.start_soon(_repeat, self._watch, self._intervals.watch)
            loops.start_soon(_repeat, self._answer_those_due, self._intervals.watch / 2)

    @property
    def _model(self) -> str:
        return self._config.model or (self._models[0] if len(self._models) == 1 else "")

    async def _check_in(self) -> None:
        now, known = datetime.now(UTC), self._config.senders
        problem = self._listing_problem or self._answering_problem or ("" if self._model else "no_model")
        report = AssistantReport(
            problem=problem if self._settings.toolset == "recado" else "no_tools",
            models=self._models,
            paused={sender.name: pause for sender in known if (pause := self._state.of(sender.name).pause_at(now))},
        )
        response = await self._console.post(CHECK_IN_PATH, content=report.model_dump_json())
        self._config = AssistantConfig.model_validate_json(response.raise_for_status().content)
        self._state.keep_only([sender.name for sender in self._config.senders])
        self._schedule([sender for sender in self._config.senders if sender not in known], self._intervals.burst)

    async def _list_models(self) -> None:
        try:
            self._models, self._listing_problem = await self._endpoint.models(), ""
        except EndpointError as error:
            self._listing_problem = error.problem

    async def _watch(self) -> None:
        """News only says where to look. The chat itself decides what to do, so no cursor need be kept."""
        if not (secret := self._config.watching_secret) or self._settings.toolset != "recado":
            return
        async with open_client(self._settings.inner_url("mcp"), secret) as client:
            place = {"since": "1h"}
            while secret == self._config.watching_secret:
                news = await client.data("catch_up", **place)
                place = {"cursor": news["cursor"]}
                jids, senders = {line["chat"]["jid"] for line in news["messages"]}, self._config.senders
                is_renamed = not jids <= {sender.jid for sender in senders}  # by a merge since the last check-in
                self._schedule(
                    [sender for sender in senders if is_renamed or sender.jid in jids], self._intervals.burst
                )
                await anyio.sleep(0 if news["has_more"] else self._intervals.watch)

    def _schedule(self, senders: list[AllowedSender], seconds: float) -> None:
        self._due |= {sender.name: time.monotonic() + seconds for sender in senders}

    async def _answer_those_due(self) -> None:
        for sender in self._config.senders:
            if self._due.get(sender.name, float("inf")) > time.monotonic():
                continue
            # Set first, so that any fault below leads to another look.
            self._schedule([sender], self._intervals.retry)
            retry = self._due[sender.name]
            async with open_client(self._settings.inner_url("mcp"), sender.secret) as client:
                is_done = await self._answer(client, sender)
            if is_done and self._due[sender.name] == retry:
                del self._due[sender.name]

    async def _answer(self, client: McpClient, sender: AllowedSender) -> bool:
        """False if the chat needs another look even with no news."""
        chat = self._state.of(sender.name)
        try:
            conversation = await client.conversation(sender.jid)
        except ToolRefused:  # no chat yet, or a hidden one
            return True
        decision = decide(conversation.messages, chat, sender.since, datetime.now(UTC))
        if decision == "skip":
            self._note_handled(sender, conversation)
            return True
        if decision == "wait" or not self._model:
            return False
        try:
            text = await write_reply(client, self._endpoint, self._model, self._config.instructions, conversation)
        except EndpointError as error:
            self._answering_problem = error.problem
            return False
        self._answering_problem, self._listing_problem = "" if text else "unusable", ""
        await self._reply(client, sender, conversation, text)
        return True

    async def _reply(self, client: McpClient, sender: AllowedSender, conversation: Conversation, text: str) -> None:
        try:
            code = text and (await client.data("prepare_message", chat=sender.jid, text=text))["code"]
        except ToolRefused:  # the audit log says why
            code = ""
        # The guard watches the chat from the preview on; this covers the time that the model took.
        if _last_number(await client.conversation(sender.jid)) != _last_number(conversation):
            self._schedule([sender], self._intervals.burst)
            return
        self._note_handled(sender, conversation, text if code else "")
        for tries_left in reversed(range(_SEND_TRIES if code else 0)):
            try:
                await client.data("send_message", code=code, chat=sender.jid, text=text)
            except ToolRefused:
                await anyio.sleep(self._intervals.send_again if tries_left else 0)
            else:
                return

    def _note_handled(self, sender: AllowedSender, conversation: Conversation, reply: str = "") -> None:
        """On disk before anything is sent: a crash may lose an answer, but never repeats one."""
        chat, now = self._state.of(sender.name), datetime.now(UTC)
        chat.handled = _last_number(conversation)
        chat.replies = [earlier for earlier in chat.replies if now - earlier.at < max(MAX_REPLIES)]
        if reply:
            chat.replies.append(Reply(at=now, after=chat.handled, digest=digest_of_text(reply)))
        self._state.save()


def _last_number(conversation: Conversation) -> int:
    return max((line.number for line in conversation.messages), default=0)


async def _repeat(step: Callable[[], Awaitable[None]], seconds: float) -> None:
    """Whatever fails is tried again, and logged only when it starts to: the other services come and go."""
    was_failing = False
    while True:
        try:
            await step()
        except Exception as error:
            if not was_failing:
                log.warning("%s failed with %s, and will be tried again.", step.__name__, type(error).__name__)
            was_failing = True
        else:
            was_failing = False
        await anyio.sleep(seconds)
