"""The guard's two sockets: their models, and a client for each. JSON over HTTP; a refusal is `{"detail": sentence}`.

The agent's socket is for the mcp service. It takes the caller's bearer token, which the guard checks itself. The
owner's socket is for the console, and whoever can open it speaks for the owner.
"""

from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from recado_core.api.gateway import Pairing, PairRequest
from recado_core.events import Model, Time
from recado_core.http.unix_client import SocketClient
from recado_core.i18n import N_, _

WAIT_SECONDS = 36  # for the outcome of a send; then the answer is that it goes on
_GUARD_IS_DOWN = N_(
    "The guard, which does all sending, is not answering. It restarts by itself: repeat this same request in a minute "
    "to learn where it stands. Nothing is ever sent twice."
)

AttemptState = Literal["sending", "sent", "failed", "unknown"]
# overtaken: the chat has a new message. void: its token or its chat was closed to the agent, or a backup was restored.
PreviewState = Literal["prepared", "waiting", "scheduled", AttemptState, "declined", "expired", "overtaken", "void"]
AuditEvent = Literal[
    AttemptState, "refused", "declined", "scheduled", "blocked", "unblocked", "group_allowed", "group_denied"
]
Decider = Literal["client", "owner", "relay", "automatic"]


def waiting_path(code: str) -> str:
    """Return the path of a message's page in the console."""
    return f"/waiting/{code}"


class _Request(Model):
    locale: str = ""  # of the answer to an agent, in place of the owner's


class PrepareRequest(_Request):
    chat: str
    text: str
    reply_to: int = 0
    attach: int = 0
    react_to: int = 0
    send_at: Time | None = None


class TextEdit(Model):
    text: str


class AttachmentPreview(Model):
    number: int  # of the message that it comes from
    kind: str
    description: str  # what it is, with its name and size
    chat: str  # that message's: name and formatted number
    time: str


class Preview(Model):
    """A message as it is shown for approval. `shown_text` is `text` with its invisible characters spelled out."""

    code: str
    state: PreviewState
    sentence: str  # the state in words
    advice: str = ""  # what an agent should do about it; the owner is never shown this
    jid: str
    recipient: str  # name and formatted number
    text: str
    shown_text: str
    quoted: str = ""  # the message that it replies or reacts to, on one line
    kind: str = "text"  # or `reaction`, or the attachment's
    attachment: AttachmentPreview | None = None  # None too once it can no longer be attached
    group_size: int | None = None
    send_at: datetime | None = None
    send_at_text: str = ""
    edited: bool = False  # by the owner
    number: int | None = None  # in the archive, once it is sent and stored
    warnings: list[str]  # as things stand now
    token: str
    expires_at: datetime

    def facts(self) -> list[str]:
        """Return what an approver must know besides the text and the warnings, as lines."""
        lines = []
        if self.group_size:
            lines.append(_("This is a group: its {count} members will see it.").format(count=self.group_size))
        if self.send_at:
            lines.append(_("To be sent later: {time}").format(time=self.send_at_text))
        if self.quoted:
            sentence = _("Reaction to: {line}") if self.kind == "reaction" else _("In reply to: {line}")
            lines.append(sentence.format(line=self.quoted))
        if attached := self.attachment:
            lines.append(_("Attached: {description}").format(description=attached.description))
            lines.append(_("It comes from the chat with {chat} (#{number}, {time})").format(**vars(attached)))
        return lines

    def details(self) -> list[str]:
        """Return all that an approver must see, as lines. The text's are marked, so that none can pass for ours."""
        return [
            *self.facts(),
            *(_("Warning: {warning}").format(warning=warning) for warning in self.warnings),
            *([_("Text:"), *self.marked_text()] if self.text else [_("No text goes with it.")]),
        ]

    def marked_text(self) -> list[str]:
        return [f"> {line}" for line in self.shown_text.split("\n")]

    @property
    def takes_text(self) -> bool:
        return self.kind not in ("audio", "voice", "location", "contact")

    @property
    def can_be_approved(self) -> bool:
        return self.state in ("prepared", "waiting")

    @property
    def can_be_renewed(self) -> bool:
        return self.state in ("expired", "overtaken")


class SendRequest(_Request):
    code: str
    chat: str
    text: str
    reply: Literal["yes", "no", "none"] = "none"  # of the client's user, in the form that `question` worded
    wait_seconds: float = WAIT_SECONDS


class ApprovalPrompt(Model):
    text: str  # empty: the client's user is not to be asked


class BlockRequest(_Request):
    who: str
    reason: str = ""


class BlockList(Model):
    content: str  # of a file: see `recado_core.people.do_not_contact`


class Blocked(Model):
    entry: str  # what `unblock` takes
    who: str  # name and formatted number
    reason: str = ""
    added_by: str = ""  # a token's name; empty for the owner
    added_at: datetime


class BlockReport(Model):
    sentence: str
    added: int = 0
    notes: tuple[str, ...] = ()  # lines that were taken, but deserve a look
    unread: tuple[str, ...] = ()  # lines that were not, each with its number


class AuditRow(Model):
    id: int
    at: datetime
    event: AuditEvent
    summary: str  # the event in words, with the rule that refused or who approved
    token: str  # empty for the owner
    code: str
    jid: str
    recipient: str
    text: str  # invisible characters made visible; empty once expired
    rule: str
    decided_by: Decider | Literal[""]
    kind: str = "text"
    target: int | None = None  # the message that was attached, or reacted to
    edited: bool = False


class GroupRef(Model):
    jid: str
    title: str


class AllowedGroup(GroupRef):
    allowed_at: datetime


class AgentGuard:
    def __init__(self, socket: Path) -> None:
        self._call = SocketClient(socket, _GUARD_IS_DOWN, WAIT_SECONDS + 7).call

    def prepare(self, token: str, request: PrepareRequest) -> Preview:
        return Preview.model_validate_json(self._call("POST", "/previews", request, token=token))

    def question(self, token: str, request: SendRequest) -> str:
        """Return what to ask the client's user. It may be repeated; only after it does a `yes` count, once."""
        return ApprovalPrompt.model_validate_json(self._call("POST", "/question", request, token=token, seconds=8)).text

    def send(self, token: str, request: SendRequest) -> Preview:
        answer = self._call("POST", "/send", request, token=token, seconds=request.wait_seconds + 3)
        return Preview.model_validate_json(answer)

    def block(self, token: str, request: BlockRequest) -> BlockReport:
        return BlockReport.model_validate_json(self._call("POST", "/blocked", request, token=token))


class OwnerGuard:
    def __init__(self, socket: Path) -> None:
        self._call = SocketClient(socket, _GUARD_IS_DOWN, WAIT_SECONDS + 7).call

    def waiting(self) -> list[Preview]:
        """List what waits for the owner, newest first, with those that need renewing."""
        return TypeAdapter(list[Preview]).validate_json(self._call("GET", "/waiting"))

    def preview(self, code: str) -> Preview:
        return self._on_preview("GET", "/preview", code)

    def scheduled(self) -> list[Preview]:
        """List what is approved for later, soonest first. `decline` cancels one."""
        return TypeAdapter(list[Preview]).validate_json(self._call("GET", "/scheduled"))

    def approve(self, code: str, text: str | None = None) -> Preview:
        """Send or schedule it, with `text` in place of the stored one. A slow send is answered as `sending`."""
        return self._on_preview("POST", "/approve", code, None if text is None else TextEdit(text=text))

    def edit(self, code: str, text: str) -> Preview:
        return self._on_preview("POST", "/edit", code, TextEdit(text=text))

    def allowed_groups(self) -> list[AllowedGroup]:
        return TypeAdapter(list[AllowedGroup]).validate_json(self._call("GET", "/groups"))

    def allow_group(self, jid: str, is_allowed: bool = True) -> str:
        """Allow or deny a group, and return a sentence that says so."""
        return TypeAdapter(str).validate_json(
            self._call("POST", "/groups", query={"jid": jid, "is_allowed": is_allowed})
        )

    def decline(self, code: str) -> Preview:
        return self._on_preview("POST", "/decline", code)

    def renew(self, code: str) -> Preview:
        """Make it wait again under the same code, against the chat as it is now."""
        return self._on_preview("POST", "/renew", code)

    def audit(self, limit: int = 50, before: int = 0) -> list[AuditRow]:
        """List the audit log, newest first. `before` is the id of the last row of the previous page."""
        answer = self._call("GET", "/audit", query={"limit": limit, "before": before})
        return TypeAdapter(list[AuditRow]).validate_json(answer)

    def blocked(self) -> list[Blocked]:
        return TypeAdapter(list[Blocked]).validate_json(self._call("GET", "/blocked"))

    def block(self, who: str, reason: str = "") -> BlockReport:
        """Add a number or a JID to the do-not-contact list."""
        return BlockReport.model_validate_json(self._call("POST", "/blocked", BlockRequest(who=who, reason=reason)))

    def block_list(self, content: str) -> BlockReport:
        return BlockReport.model_validate_json(self._call("POST", "/blocked/list", BlockList(content=content)))

    def others_lifted(self, who: str) -> BlockReport:
        """Say who else `unblock` would take off the list. The sentence is empty if nobody."""
        return BlockReport.model_validate_json(self._call("POST", "/unblock/others", BlockRequest(who=who)))

    def unblock(self, who: str) -> BlockReport:
        return BlockReport.model_validate_json(self._call("POST", "/unblock", BlockRequest(who=who)))

    def pairing(self) -> Pairing:
        return Pairing.model_validate_json(self._call("GET", "/pairing"))

    def pair(self, request: PairRequest) -> Pairing:
        return Pairing.model_validate_json(self._call("POST", "/pairing", request))

    def _on_preview(self, method: str, path: str, code: str, edit: TextEdit | None = None) -> Preview:
        return Preview.model_validate_json(self._call(method, path, edit, query={"code": code[:64]}))


def error_code(rule_or_state: str) -> str:
    """Return the `code` that a caller gets for a rule that was broken, or for the state that a preview ended in."""
    codes = {"overtaken": "new_message", "void": "closed", "failed": "send_failed", "unknown": "outcome_unknown"}
    return codes.get(rule_or_state, rule_or_state)
