"""Storing a batch of events."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import psycopg

from recado_core.archive import amendments, chat_flags, disappearing, groups, import_log, quotes
from recado_core.archive.merging import respell_typed_numbers, store_aliases
from recado_core.archive.messages import remove_placeholders, store_messages
from recado_core.archive.people import find_or_add, store_chat_info, store_contacts
from recado_core.config.stored_preferences import load_preferences
from recado_core.db.connection import Connection, scalar
from recado_core.events import (
    Account,
    Alias,
    Authored,
    ChatFlags,
    ChatInfo,
    Contact,
    Event,
    Members,
    Message,
    Unreadable,
)

# Faults that an event causes, rather than the server: trying again would not help.
_FAULTS_OF_CONTENT = (
    psycopg.DataError,
    psycopg.IntegrityError,
    psycopg.errors.CardinalityViolation,
    psycopg.errors.ProgramLimitExceeded,
    psycopg.errors.SyntaxError,  # of a tsvector
)


def store(connection: Connection, events: Sequence[Event]) -> int:
    """Store events inside `writing`, and return how many messages were new. One that fails becomes a dead letter."""
    if not events:
        return 0
    try:
        with connection.transaction():
            return _store(connection, events)
    except _FAULTS_OF_CONTENT as error:
        if len(events) > 1:
            half = len(events) // 2
            return store(connection, events[:half]) + store(connection, events[half:])
        store_dead_letter(
            connection, Unreadable(reason=type(error).__name__, payload=events[0].model_dump_json().encode())
        )
        return 0


def store_dead_letter(connection: Connection, event: Unreadable) -> None:
    connection.execute(
        """INSERT INTO dead_letter (digest, reason, chat_jid, payload)
           SELECT %(digest)s, %(reason)s, %(chat)s, %(payload)s
           WHERE NOT EXISTS (
               SELECT FROM chat JOIN address ON chat_id = chat.id
               WHERE address.jid = %(chat)s AND forgotten_at IS NOT NULL AND message_count = 0
           )
           ON CONFLICT DO NOTHING""",
        vars(event) | {"digest": hashlib.sha256(event.model_dump_json().encode()).digest()},
    )


def _store(connection: Connection, events: Sequence[Event]) -> int:
    by_type: dict[str, list[Any]] = defaultdict(list)
    for event in events:
        by_type[event.type].append(event)

    # Aliases go first, so that the rest is filed under merged chats.
    own_aliases = [Alias(phone=account.phone, lid=account.lid) for account in by_type["account"] if account.lid]
    aliases, addresses = by_type["alias"] + own_aliases, dict.fromkeys(_addresses_in(events))
    respell_typed_numbers(connection, {*addresses, *(alias.phone for alias in aliases)})
    if aliases:
        store_aliases(connection, aliases)
    people = find_or_add(connection, addresses)
    last_change = scalar(connection, "SELECT coalesce(max(change), 0) FROM message")

    preferences, messages, changes = (
        load_preferences(connection),
        by_type["message"],
        by_type["edit"] + by_type["revoke"],
    )
    if keeps := by_type["keep"]:
        amendments.store_keeps(connection, people, keeps)
        if revived := disappearing.take_kept_content(connection, [(people.ids[it.chat], it.target) for it in keeps]):
            people = find_or_add(connection, addresses | dict.fromkeys(_addresses_in(revived)))
            messages = revived + messages
    added = store_messages(connection, people, messages, preferences)
    if controls := by_type["control"]:
        remove_placeholders(connection, people, controls)
    store_contacts(connection, people, by_type["contact"])
    store_chat_info(connection, people, by_type["chat"])
    groups.store_descriptions(connection, people, by_type["chat"])
    groups.store_members(connection, people, by_type["members"])
    chat_flags.store_chat_flags(connection, people, by_type["chat_flags"])
    for settings in by_type["phone_settings"]:
        connection.execute("UPDATE bridge SET unarchives_chats = %s", [settings.unarchives_chats])
    if added or aliases or by_type["chat_flags"] or by_type["phone_settings"]:
        touched = None if aliases or by_type["phone_settings"] else set(people.ids.values())
        chat_flags.unarchive_active_chats(connection, touched)
    if reactions := by_type["reaction"]:
        amendments.store_reactions(connection, people, reactions)
    if votes := by_type["vote"]:
        amendments.store_votes(connection, people, votes)
    if changes:
        amendments.store_edits_and_deletions(connection, people, changes)
    if with_new_admins := {people.ids[info.jid] for info in by_type["chat"] if info.promoted}:
        amendments.settle(connection, with_new_admins)
    if added or changes:
        targets = {it.id for it in messages} | {it.target for it in changes}
        amendments.settle(connection, {people.ids[it.chat] for it in messages + changes}, targets)
    if added or changes or with_new_admins:
        quotes.drop_copies_since(
            connection, last_change, [(people.ids[it.chat], it.target) for it in by_type["revoke"]]
        )
    if added and not preferences.keep_disappearing and any(it.expires_in for it in messages):
        disappearing.expire_late_arrivals(connection, last_change)

    import_log.confirm(connection, people, events)
    for account in by_type["account"]:
        connection.execute("UPDATE chat SET is_self = true WHERE id = %s", [people.ids[account.phone]])
        connection.execute(
            "UPDATE bridge SET account_phone = %s, account_name = coalesce(nullif(%s, ''), account_name)",
            [account.phone, account.name],
        )
    for progress in by_type["history"]:
        connection.execute(
            """UPDATE bridge SET history_at = now(),
                   history_recent_percent = greatest(history_recent_percent, %s),
                   history_percent = greatest(history_percent, %s)""",
            [progress.percent if progress.phase == phase else None for phase in ("recent", "full")],
        )
    for unreadable in by_type["unreadable"]:
        store_dead_letter(connection, unreadable)
    return added


def _addresses_in(events: Iterable[Event]) -> Iterator[str]:
    for event in events:
        if isinstance(event, Authored):
            yield event.chat
            if event.sender:
                yield event.sender
            if isinstance(event, Message) and event.quote:
                yield from filter(None, (event.quote.sender, event.quote.chat))
        elif isinstance(event, Contact | ChatFlags):
            yield event.jid
        elif isinstance(event, ChatInfo):
            yield from (event.jid, *(event.promoted or ()), *(event.demoted or ()))
        elif isinstance(event, Members):
            yield from (event.jid, *event.everyone, *event.admins, *event.joined, *event.left)
        elif isinstance(event, Account):
            yield event.phone
