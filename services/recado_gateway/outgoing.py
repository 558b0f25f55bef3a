"""The message that goes out: exactly the text, with no mentions and no link preview."""

from recado_core.api.gateway import Outgoing
from recado_core.events import Account
from recado_core.identifiers import is_lid
from recado_gateway.protos import e2e


def compose(outgoing: Outgoing, account: Account) -> e2e.Message:
    context = e2e.ContextInfo()
    if quote := outgoing.quote:
        own_jid = account.lid if account.lid and is_lid(outgoing.jid) else account.phone
        context.stanzaID, context.participant = quote.id, quote.author or own_jid
        context.quotedMessage.conversation = quote.text
    if outgoing.timer:
        context.expiration = outgoing.timer
        if outgoing.timer_set_at:
            context.ephemeralSettingTimestamp = outgoing.timer_set_at
    if context.ListFields():
        return e2e.Message(extendedTextMessage={"text": outgoing.text, "contextInfo": context})
    return e2e.Message(conversation=outgoing.text)
