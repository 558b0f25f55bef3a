"""The assistant's four loops: checking in, listing models, watching for news, and answering."""

import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from http import HTTPStatus

import anyio
import httpx2

from recado_assistant.endpoint import Endpoint, EndpointError
from recado_assistant.mcp_client import Conversation, McpClient, ToolRefused, open_client
from recado_assistant.policy import decide
from recado_assistant.state import ChatState, StateStore
from recado_assistant.tool_loop import write_reply
from recado_core.api.assistant import CHECK_IN_PATH, AllowedSender, AssistantConfig, AssistantReport, Problem
from recado_core.config.settings import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Intervals:
    """How often each loop runs, in seconds."""

    check_in: float = 5
    list_models: float = 60
    watch: float = 2
    burst: float = 8  # of quiet, after which a person has finished writing
    retry: float = 30


@dataclass
class PendingReply:
    """A reply that the model has written and the guard has not taken yet."""

    answers: int  # the chat's last message when it was written
    text: str
    code: str = ""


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
        self._checking_in = anyio.Lock()
        self._models: list[str] = []
        self._listing_problem: Problem = ""
        self._answering_problem: Problem = ""
        self._due: dict[str, float] = {}  # when to look at each sender's chat, by their token's name
        self._pending: dict[str, PendingReply] = {}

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
            unanswered=[sender.name for sender in known if self._state.of(sender.name).is_unanswered],
        )
        async with self._checking_in:  # or an older answer could overwrite a newer one
            response = await self._console.post(CHECK_IN_PATH, content=report.model_dump_json())
        self._config = AssistantConfig.model_validate_json(response.raise_for_status().content)
        self._state.keep_only([sender.name for sender in self._config.senders])
        seen = {(sender.name, sender.jid) for sender in known}
        for sender in self._config.senders:
            chat = self._state.of(sender.name)
            if chat.resumed_at and chat.resumed_at != sender.resumed_at:
                chat.pause, chat.paused_until, chat.is_unanswered = None, None, False
            chat.resumed_at = sender.resumed_at
            if (sender.name, sender.jid) not in seen:
                self._schedule([sender], self._intervals.burst)

    async def _list_models(self) -> None:
        try:
            self._models, self._listing_problem = await self._endpoint.models(), ""
        except EndpointError as error:
            self._listing_problem = error.problem

    async def _watch(self) -> None:
        """Schedule a look at each chat that has news. The chat itself decides what to do, so no cursor is kept."""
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
        """Answer the chat if it needs that. Return False, or raise, if it needs another look even with no news."""
        try:
            conversation = await client.conversation(sender.jid)
        except ToolRefused:  # no chat yet, or a hidden one
            return True
        await self._check_in()  # after the read, so that it knows of every reply that the conversation shows
        sender = next((listed for listed in self._config.senders if listed.name == sender.name), sender)
        chat, last = self._state.of(sender.name), _last_number(conversation)
        decision = decide(conversation.messages, chat, sender, datetime.now(UTC))
        if decision in ("skip", "too_late"):
            self._pending.pop(sender.name, None)
            self._note_handled(
                chat, last, is_unanswered=decision == "too_late" or (last == chat.handled and chat.is_unanswered)
            )
            return True
        if decision == "wait" or not self._model:
            return False
        reply = self._pending.get(sender.name)
        if not reply or reply.answers != last:
            try:
                text = await write_reply(client, self._endpoint, self._model, self._config.instructions, conversation)
            except EndpointError as error:
                self._answering_problem = error.problem
                return False
            self._answering_problem, self._listing_problem = "" if text else "unusable", ""
            reply = self._pending[sender.name] = PendingReply(last, text)
        is_done = await self._submit(client, sender, chat, reply)
        if is_done:
            del self._pending[sender.name]
        return is_done

    async def _submit(self, client: McpClient, sender: AllowedSender, chat: ChatState, reply: PendingReply) -> bool:
        """Hand the reply to the guard. Return False, or raise, if it must be tried again: the same code is safe."""
        if not reply.text:
            self._note_handled(chat, reply.answers, is_unanswered=True)
            return True
        handled_before = chat.handled
        try:
            reply.code = reply.code or (await client.data("prepare_message", chat=sender.jid, text=reply.text))["code"]
            # The guard watches the chat from the preview on; this covers the time that the model took.
            if _last_number(await client.conversation(sender.jid)) != reply.answers:
                self._schedule([sender], self._intervals.burst)
                return False
            self._note_handled(chat, reply.answers)  # first, so that a crash during the send cannot repeat it
            await client.data("send_message", code=reply.code, chat=sender.jid, text=reply.text)
        except ToolRefused as refusal:  # the audit log says why
            if refusal.status != HTTPStatus.GONE:
                self._note_handled(chat, reply.answers, is_unanswered=True)
                return True
            reply.code = ""  # it expired during an outage
            self._note_handled(chat, handled_before)
            return False
        except Exception:
            # If it did get through after all, the guard's records say so at the next look.
            self._note_handled(chat, handled_before)
            raise
        return True

    def _note_handled(self, chat: ChatState, number: int, *, is_unanswered: bool = False) -> None:
        chat.handled, chat.is_unanswered = number, is_unanswered
        self._state.save()


def _last_number(conversation: Conversation) -> int:
    return max((line.number for line in conversation.messages), default=0)


async def _repeat(step: Callable[[], Awaitable[None]], seconds: float) -> None:
    """Run a step for ever. A failure is logged only when it starts, since the other services come and go."""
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
