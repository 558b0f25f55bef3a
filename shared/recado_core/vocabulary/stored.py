"""The word lists as Postgres keeps them. Each change starts the job that corrects old transcripts."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from recado_core.config.stored_preferences import choose_preferences, load_preferences, pinned_preferences
from recado_core.db.connection import Connection, scalar
from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.jobs import queue
from recado_core.vocabulary.entries import (
    VocabularyEntry,
    check_unambiguous,
    distinct,
    key_of,
    pack_name_in,
    parse,
    parse_line,
)
from recado_core.vocabulary.lists import Vocabulary, base_list, built_in_packs

BASE = "base"  # stands for the built-in words where a pack's name would
MAX_PACKS = 50
_OWN = ""


def load(connection: Connection) -> Vocabulary:
    preferences = load_preferences(connection)
    lists = dict(connection.execute("SELECT name, text FROM vocabulary ORDER BY name").fetchall())
    return Vocabulary(
        own=lists.pop(_OWN, ""),
        packs=lists,
        base=base_list(preferences.locale) if preferences.base_vocabulary else "",
        owner_name=scalar(connection, "SELECT account_name FROM bridge"),
        locale=preferences.locale,
    )


def add(connection: Connection, text: str) -> list[VocabularyEntry]:
    """Add words to the top of the owner's list. One that is there already gains the wrong spellings given."""
    added = _merged(_some_entries(text))
    with _changing(connection):
        new = {key_of(entry.right): entry for entry in added}
        lines = load(connection).own.splitlines()
        for place, line in enumerate(lines):
            if (old := parse_line(line)) and (entry := new.pop(key_of(old.right), None)):
                (merged,) = _merged([old, entry])
                lines[place] = line if merged == old else str(merged)
        _save(connection, _OWN, "\n".join([*map(str, new.values()), *lines]))
    return added


def replace_own(connection: Connection, text: str) -> None:
    check_unambiguous(text)
    with _changing(connection):
        _save(connection, _OWN, text)


def merge_own(connection: Connection, text: str) -> None:
    """Append the lines of another copy of the owner's list whose words this one lacks."""
    with _changing(connection):
        own = load(connection).own
        known = {key_of(entry.right) for entry in parse(own)}
        if lines := [line for line in text.splitlines() if (it := parse_line(line)) and key_of(it.right) not in known]:
            _save(connection, _OWN, "\n".join([*own.splitlines(), *lines]))


def install(connection: Connection, name: str, text: str | None = None) -> str:
    """Install a file's text or a built-in pack, replacing one of the same name. Returns the name."""
    name = _pack_key(pack_name_in(text or "") or name)
    with _changing(connection):
        if text is None and name == BASE:
            _use_base(connection, True)
            return name
        text = _built_in(name) if text is None else text
        _some_entries(text)
        if name in (_OWN, BASE):
            raise Refusal(_("This pack needs a name of its own. Start it with a line such as “# pack: my-town”."))
        if len(load(connection).packs.keys() | {name}) > MAX_PACKS:
            raise Refusal(_("There may be {limit} packs at most. Remove one first.").format(limit=MAX_PACKS))
        _save(connection, name, text)
    return name


def remove(connection: Connection, name: str) -> None:
    """Remove a word of the owner's list, else a pack, else the base."""
    with _changing(connection):
        lines = load(connection).own.splitlines()
        kept = [line for line in lines if not (entry := parse_line(line)) or key_of(entry.right) != key_of(name)]
        if kept != lines:
            _save(connection, _OWN, "\n".join(kept))
        else:
            remove_pack(connection, name)


def remove_pack(connection: Connection, name: str) -> None:
    """Remove a pack or the base, and never a word of the same name."""
    with _changing(connection):
        if _pack_key(name) in load(connection).packs:
            connection.execute("DELETE FROM vocabulary WHERE name = %s", [_pack_key(name)])
        elif _pack_key(name) == BASE:
            _use_base(connection, False)
        else:
            raise Refusal(_("{name} is neither a word in your list nor an installed pack.").format(name=name), 404)


@contextmanager
def _changing(connection: Connection) -> Iterator[None]:
    with connection.transaction():
        connection.execute("LOCK TABLE vocabulary IN EXCLUSIVE MODE")
        yield
        queue.enqueue(connection, "correct")


def _save(connection: Connection, name: str, text: str) -> None:
    parse(text)
    connection.execute(
        "INSERT INTO vocabulary VALUES (%s, %s) ON CONFLICT (name) DO UPDATE SET text = excluded.text",
        [name, "\n".join(text.splitlines())],
    )


def _use_base(connection: Connection, is_used: bool) -> None:
    if "base_vocabulary" in pinned_preferences(connection):
        raise Refusal(_("A setting on the server fixes whether the built-in vocabulary is used. Change it there."))
    choose_preferences(connection, {"base_vocabulary": is_used})


def _built_in(name: str) -> str:
    packs = built_in_packs()
    if name not in packs:
        raise Refusal(
            _("There is no such file or built-in pack. The built-in ones are: {names}.").format(
                names=", ".join([BASE, *packs])
            ),
            404,
        )
    return packs[name]


def _some_entries(text: str) -> list[VocabularyEntry]:
    if entries := parse(text):
        check_unambiguous(text)
        return entries
    raise Refusal(_("There are no words in it. Write one right spelling a line, or “Right: wrong, wrong”."))


def _merged(entries: list[VocabularyEntry]) -> list[VocabularyEntry]:
    """One entry for each word, spelled as its last is."""
    by_key: dict[str, list[VocabularyEntry]] = {}
    for entry in entries:
        by_key.setdefault(key_of(entry.right), []).append(entry)
    return [
        VocabularyEntry(same[-1].right, tuple(distinct(wrong for entry in same for wrong in entry.wrong)))
        for same in by_key.values()
    ]


def _pack_key(name: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", key_of(name)))[:60]
