"""Finds what has happened in a chat since a preview was made."""

from collections.abc import Sequence
from datetime import datetime

from recado_guard import people
from recado_guard.context import RequestContext
from recado_guard.rows import StoredPreview

_THEIR_CHATS = "ARRAY(SELECT chat_id FROM known_address WHERE jid = ANY (%(jids)s))"
# Old history that arrives late is no news, and neither is what the guard itself sent.
# `last_edit` finds an edit even when our clock is ahead of WhatsApp's.
_NEWS = f"""
    FROM agent.message
    WHERE change > %(last_change)s AND kind <> 'notice' AND chat_id = ANY ({_THEIR_CHATS})
        AND (
            edited_at >= date_trunc('second', %(prepared_at)s)
            OR id <= %(last_message)s AND edited_at > %(last_edit)s
            OR id > %(last_message)s AND (origin = 'live' OR at >= date_trunc('second', %(prepared_at)s))
        )
        AND NOT (from_me AND edited_at IS NULL AND EXISTS (
            SELECT FROM audit WHERE is_attempt AND audit.at > %(prepared_at)s - interval '1 hour' AND (
                audit.wa_id = message.wa_id
                OR event = 'sending' AND audit.jid = ANY (%(jids)s)
                    AND CASE audit.kind WHEN 'text' THEN audit.text = message.text ELSE message.kind <> 'text' END
            )
        ))
"""


def ends_preview(ctx: RequestContext, preview: StoredPreview) -> bool:
    """Return whether the chat has moved on. In a group only the owner's own messages count."""
    query = f"SELECT EXISTS (SELECT {_NEWS} AND (from_me OR NOT %(is_group)s))"
    jids = people.every_address(ctx, preview.aliases)
    return bool(ctx.value(query, **vars(preview), jids=jids, is_group=preview.is_group))


def count_from_others(ctx: RequestContext, preview: StoredPreview) -> int:
    return int(ctx.value(f"SELECT count(*) {_NEWS} AND NOT from_me", **vars(preview), jids=preview.aliases))


def last_edit(ctx: RequestContext, aliases: Sequence[str]) -> datetime | None:
    """Return a time, by WhatsApp's clock, that any later edit in the chat comes after."""
    moment: datetime | None = ctx.value(
        f"""SELECT max(greatest(at - interval '1 second', edited_at)) FROM unnest({_THEIR_CHATS}) chat (id), LATERAL (
                SELECT at, edited_at FROM agent.message WHERE chat_id = chat.id ORDER BY at DESC, id DESC LIMIT 200
            ) recent""",
        jids=people.every_address(ctx, aliases),
    )
    return moment
