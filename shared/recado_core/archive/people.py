"""Finding or adding the chats behind addresses, and storing their names, timers, admins."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from recado_core.archive.quotes import drop_copies_from
from recado_core.db.connection import Connection, as_json
from recado_core.events import Authored, ChatInfo, Contact
from recado_core.identifiers import is_group


@dataclass(frozen=True)
class People:
    """The chats behind the addresses of one batch."""

    ids: dict[str, int]
    forgotten: dict[int, float]  # until when

    def author_of(self, event: Authored) -> int | None:
        if event.from_me:
            return None
        if not is_group(event.chat):
            return self.ids[event.chat]
        return self.ids[event.sender] if event.sender else None

    def was_forgotten(self, event: Authored) -> bool:
        if not self.forgotten:
            return False
        involved = (self.ids[event.chat], self.author_of(event) or 0)
        return any(event.at <= self.forgotten.get(chat_id, -1) for chat_id in involved)

    def identity_of(self, event: Authored) -> dict[str, Any]:
        """Return the columns that messages, reactions and amendments share."""
        return {
            "chat_id": self.ids[event.chat],
            "from_me": event.from_me,
            "sender_id": self.author_of(event),
            "at": event.at,
        }


def find_or_add(connection: Connection, jids: Collection[str]) -> People:
    rows = connection.execute(
        """WITH asked AS (SELECT jid FROM json_to_recordset(%s) AS asked (jid text)),
           added AS (
               INSERT INTO chat (jid, forgotten_at) SELECT jid, tombstone_for(jid) FROM asked
               WHERE (SELECT chat_id FROM address WHERE address.jid = asked.jid) IS NULL RETURNING jid, id, forgotten_at
           ),
           addressed AS (INSERT INTO address (jid, chat_id) SELECT jid, id FROM added)
           SELECT jid, id, extract(epoch FROM forgotten_at)::float8 AS forgotten_at FROM added
           UNION ALL
           SELECT asked.jid, chat.id, extract(epoch FROM forgotten_at)::float8
           FROM asked JOIN address USING (jid) JOIN chat ON chat.id = chat_id""",
        [as_json({"jid": jid} for jid in jids)],
    ).fetchall()
    return People({row.jid: row.id for row in rows}, {row.id: row.forgotten_at for row in rows if row.forgotten_at})


def store_contacts(connection: Connection, people: People, contacts: Sequence[Contact]) -> None:
    names: dict[int, dict[str, Any]] = {}
    for contact in sorted(contacts, key=lambda contact: contact.at):
        known = names.setdefault(people.ids[contact.jid], {"id": people.ids[contact.jid]})
        if contact.saved_name is not None:
            # One person is listed under two addresses, and often only one of them has the name.
            known["saved_name"] = contact.saved_name.strip() or known.get("saved_name", "")
        if business_name := (contact.business_name or "").strip():
            known["business_name"] = business_name
        if push_name := (contact.push_name or "").strip():
            known |= {"chosen_name": push_name, "at": contact.at}
    _store_names(connection, names.values())


def store_chat_info(connection: Connection, people: People, infos: Sequence[ChatInfo]) -> None:
    subjects, timers, admins, locked = {}, {}, {}, []
    for info in sorted(infos, key=lambda info: info.at):
        chat_id = people.ids[info.jid]
        if is_group(info.jid) and (subject := (info.subject or "").strip()):
            subjects[chat_id] = {"id": chat_id, "chosen_name": subject, "at": info.at}
        if info.timer is not None:
            timers[chat_id] = {"id": chat_id, "timer": info.timer, "at": info.at}
        if info.locked:
            locked.append(chat_id)
        for is_admin, jids in ((True, info.promoted), (False, info.demoted)):
            for jid in jids or ():
                row = {"chat_id": chat_id, "person_id": people.ids[jid], "at": info.at}
                admins[*row.values()] = row | {"is_admin": is_admin}
    _store_names(connection, subjects.values())
    if timers:
        connection.execute(
            """UPDATE chat SET timer = told.timer, timer_set_at = to_timestamp(at)
               FROM json_to_recordset(%s) AS told (id int, timer int, at bigint)
               WHERE chat.id = told.id AND (timer_set_at IS NULL OR timer_set_at <= to_timestamp(at))""",
            [as_json(timers.values())],
        )
        drop_copies_from(connection, [chat_id for chat_id, told in timers.items() if told["timer"]])
    if locked:
        connection.execute(
            "UPDATE chat SET hidden = true, was_locked = true WHERE id = ANY (%s) AND NOT was_locked", [locked]
        )
    if admins:
        connection.execute(
            """INSERT INTO admin_change SELECT chat_id, person_id, to_timestamp(at), is_admin
               FROM json_to_recordset(%s) AS told (chat_id int, person_id int, at bigint, is_admin boolean)
               ON CONFLICT (chat_id, person_id, at) DO UPDATE SET is_admin = excluded.is_admin""",
            [as_json(admins.values())],
        )


def _store_names(connection: Connection, names: Collection[dict[str, Any]]) -> None:
    """Store names. Someone forgotten stays nameless until there is a new message in their chat."""
    if names:
        connection.execute(
            """UPDATE chat SET
                   saved_name = nullif(coalesce(told.saved_name, chat.saved_name), ''),
                   business_name = coalesce(told.business_name, chat.business_name),
                   chosen_name = CASE WHEN to_timestamp(at) >= coalesce(chosen_at, '-infinity')
                       THEN told.chosen_name ELSE chat.chosen_name END,
                   chosen_at = greatest(chosen_at, to_timestamp(at))
               FROM json_to_recordset(%s)
                   AS told (id int, saved_name text, business_name text, chosen_name text, at bigint)
               WHERE chat.id = told.id
                   AND (forgotten_at IS NULL OR message_count > 0 OR to_timestamp(at) > forgotten_at)""",
            [as_json(names)],
        )
