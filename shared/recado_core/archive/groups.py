"""Storing groups' members and descriptions."""

from collections.abc import Sequence

from recado_core.archive.people import People
from recado_core.db.connection import Connection, as_array, as_json
from recado_core.events import ChatInfo, Members
from recado_core.identifiers import is_group

# Nothing is kept on someone forgotten, or on a forgotten group, until they are heard from again.
_IS_REMEMBERED = "(forgotten_at IS NULL OR message_count > 0 OR chosen_at > forgotten_at)"
_IS_NEWS = f"id = %(chat)s AND coalesce(members_at <= to_timestamp(%(at)s), true) AND {_IS_REMEMBERED}"
_SET_MEMBERS = f"""
    INSERT INTO member SELECT %(chat)s, id, to_timestamp(%(at)s), %(has_left)s FROM chat
    WHERE id = ANY (%(people)s::int[]) AND {_IS_REMEMBERED}
    ON CONFLICT (chat_id, person_id) DO UPDATE SET at = excluded.at, has_left = excluded.has_left,
        import_id = CASE WHEN excluded.import_id IS NOT NULL THEN member.import_id END
    WHERE excluded.at >= member.at AND (NOT %(is_whole_list)s OR member.has_left OR member.import_id IS NOT NULL)
"""
# For promotions and demotions that we missed. All we know of their time is that it is past.
_CORRECT_ADMINS = """
    INSERT INTO admin_change
    SELECT chat_id, person_id, to_timestamp(%(at)s), NOT is_admin FROM membership
    WHERE chat_id = %(chat)s AND is_admin <> (person_id = ANY (%(people)s::int[]))
    ON CONFLICT (chat_id, person_id, at) DO UPDATE SET is_admin = excluded.is_admin
"""


def store_members(connection: Connection, people: People, reports: Sequence[Members]) -> None:
    for report in sorted(reports, key=lambda report: report.at):
        _store_report(connection, people, report)


def _store_report(connection: Connection, people: People, report: Members) -> None:
    values = {"chat": people.ids[report.jid], "at": report.at, "is_whole_list": bool(report.everyone)}

    def run(statement: str, jids: Sequence[str] = (), **more: bool) -> bool:
        ids = as_array({people.ids[jid] for jid in jids})
        return connection.execute(statement, values | more | {"people": ids}).rowcount > 0

    if not is_group(report.jid) or not run(f"SELECT FROM chat WHERE {_IS_NEWS}"):
        return
    if report.everyone:
        run("UPDATE chat SET members_at = to_timestamp(%(at)s) WHERE id = %(chat)s")
        run(
            """DELETE FROM member
               WHERE chat_id = %(chat)s AND at <= to_timestamp(%(at)s) AND person_id <> ALL (%(people)s::int[])""",
            report.everyone,
        )
    for jids, has_left in ((report.everyone + report.joined, False), (report.left, True)):
        if jids:
            run(_SET_MEMBERS, jids, has_left=has_left)
    if report.admins:
        run(_CORRECT_ADMINS, report.admins)


def store_descriptions(connection: Connection, people: People, infos: Sequence[ChatInfo]) -> None:
    latest = {
        info.jid: {"id": people.ids[info.jid], "at": info.at, "description": info.description.strip()}
        for info in sorted(infos, key=lambda info: info.at)
        if info.description is not None and is_group(info.jid)
    }
    if latest:
        connection.execute(
            f"""UPDATE chat SET description = nullif(told.description, ''), described_at = to_timestamp(at)
                FROM json_to_recordset(%s) AS told (id int, at bigint, description text)
                WHERE chat.id = told.id AND coalesce(described_at <= to_timestamp(at), true) AND {_IS_REMEMBERED}""",
            [as_json(latest.values())],
        )
