"""Finding mentions, which are stored as `@` and digits but shown as `@` and a name."""

from recado_core.db.connection import Connection
from recado_core.i18n import _
from recado_core.identifiers import phone_jid, user_of
from recado_core.search.query import Query
from recado_core.text.words import words_of

_OWNER = ("@me", "@eu")
_SHORTEST_NAME = 3  # without its `@`; shorter words, such as `de`, are in many names
_MENTION_TERMS = "ARRAY(SELECT '@' || user_of(jid) FROM person_address WHERE chat_id = person.id)"


def owner_mention_terms(connection: Connection) -> list[str]:
    """Return the terms of which a message that mentions the owner has one."""
    rows = connection.execute(f"SELECT {_MENTION_TERMS} AS terms FROM person WHERE is_self")
    return [term for row in rows for term in row.terms]


def with_mentions(connection: Connection, query: Query) -> Query:
    """Return the query with each name or phone number also matching mentions of that person, if they are visible."""
    names = {name for clause in query.clauses for name in clause.names}
    for_owner = names & {*_OWNER, _("me")}
    terms = {name: owner_mention_terms(connection) for name in for_owner}
    names = {name for name in names - for_owner if len(name) >= _SHORTEST_NAME}
    if names:
        patterns = [f"%{name.lstrip('@')}%" for name in names if not name.isdigit()]
        endings = [phone_jid(f"%{name}") for name in names if name.isdigit()]
        people = connection.execute(
            f"""SELECT name_key, jid, {_MENTION_TERMS} AS terms FROM person
                WHERE name_key LIKE ANY (%s::text[]) OR jid LIKE ANY (%s::text[])""",
            [patterns, endings],
        )
        for person in people:
            words, phone = words_of(person.name_key or ""), user_of(person.jid)
            for name in names:
                if phone.endswith(name) if name.isdigit() else name.lstrip("@") in words:
                    terms.setdefault(name, []).extend(person.terms)
    return Query(tuple(it.or_any_of(term for name in it.names for term in terms.get(name, ())) for it in query.clauses))
