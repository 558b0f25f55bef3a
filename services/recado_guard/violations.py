"""The rules by name, as the audit log records them."""

from http import HTTPStatus
from typing import Literal

from recado_core.api.guard import error_code
from recado_core.errors import Refusal
from recado_core.i18n import N_

Rule = Literal[
    "many_chats",
    "not_a_person",
    "own_number",
    "no_such_chat",
    "ambiguous",
    "bad_text",
    "bad_quote",
    "bad_attachment",
    "bad_combination",
    "bad_time",
    "file_not_ready",
    "upload_failed",
    "not_in_group",
    "late",
    "not_on_whatsapp",
    "not_allowed",
    "do_not_contact",
    "unknown_number",
    "bridge_down",
    "behind",
    "chats_per_hour",
    "sends_per_hour",
    "too_soon",
    "duplicate",
    "too_many_requests",
    "no_such_code",
    "mismatch",
    "unconfirmed",
    "expired",
    "overtaken",
    "closed",
]

RULES_IN_WORDS: dict[Rule, str] = {
    "many_chats": N_("a list of chats"),
    "not_a_person": N_("a group that is not allowed, or a channel, broadcast list or status"),
    "own_number": N_("the owner's own number"),
    "no_such_chat": N_("no such chat"),
    "ambiguous": N_("an ambiguous name"),
    "bad_text": N_("an empty, oversized or broken text"),
    "bad_quote": N_("a reply to a message that cannot be quoted"),
    "bad_attachment": N_("a message that cannot be attached"),
    "bad_combination": N_("a reaction with an attachment or a reply"),
    "bad_time": N_("a time that is past or too far ahead"),
    "file_not_ready": N_("the file had not been fetched yet"),
    "upload_failed": N_("the file could not be uploaded"),
    "not_in_group": N_("the account cannot write in that group"),
    "late": N_("it was over 15 minutes late"),
    "not_on_whatsapp": N_("the number is not on WhatsApp"),
    "not_allowed": N_("the chat is hidden, or outside the token's scope"),
    "do_not_contact": N_("on the do-not-contact list"),
    "unknown_number": N_("no number to check against the do-not-contact list"),
    "bridge_down": N_("the bridge was down"),
    "behind": N_("the archive was behind"),
    "chats_per_hour": N_("too many different chats in an hour"),
    "sends_per_hour": N_("too many sends in an hour"),
    "too_soon": N_("too soon after another send"),
    "duplicate": N_("the same text again"),
    "too_many_requests": N_("too many previews, look-ups or blocks"),
    "no_such_code": N_("no such code"),
    "mismatch": N_("the chat or text differed from the preview"),
    "unconfirmed": N_("no valid confirmation"),
    "expired": N_("the preview had expired"),
    "overtaken": N_("the chat had a new message"),
    "closed": N_("the preview was used, declined or withdrawn"),
}


class RuleViolation(Refusal):
    """A refusal that leaves a row in the audit log. An agent gets `fact` and `advice`; the owner gets `fact` alone."""

    def __init__(self, rule: Rule, fact: str, status: int = HTTPStatus.BAD_REQUEST, *, advice: str = "") -> None:
        super().__init__(f"{fact} {advice}".rstrip(), status, error_code(rule))
        self.rule, self.fact = rule, fact
