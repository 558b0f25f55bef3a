"""Who is who in an exported chat. The file has only names, and does not say which of them is the owner."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from recado_core.api.imports import ImportChoice, ImportQuestion
from recado_core.archive.dedup import placeholder_jid
from recado_core.db.connection import Connection, scalar
from recado_core.errors import Refusal
from recado_core.i18n import _
from recado_core.identifiers import format_phone, is_group, parse_phone
from recado_core.people.lookup import AmbiguousChat, NoSuchChat, resolve_jid
from recado_core.people.names import CHAT_COLUMNS, ChatRef
from recado_core.text.folding import fold
from recado_worker.importers.batch import NeedsAnswer
from recado_worker.importers.chat_export.overlap import OWNER
from recado_worker.importers.chat_export.prescan import Prescan

NOBODY, NEW_GROUP = "nobody", "new-group"
_MAX_CHOICES = 30
_MAX_PASTED_SHARE = 0.25  # of a two-person chat's lines may stand under other names, having been pasted into a message
_WORDS_FOR_YOU = frozenset({"you", "voce", "tu", "du", "vous"})


@dataclass(frozen=True)
class ParticipantResolver:
    connection: Connection
    prescan: Prescan
    region: str

    def chat(self, typed: str, me: str) -> str:
        """The JID of the chat that the export is of."""
        if typed == NEW_GROUP:
            return placeholder_jid(self.prescan.title or " ".join(sorted(self.prescan.authors)), is_group=True)
        if typed:
            return self._typed_chat(typed)
        title, authors = self.prescan.title, self.prescan.authors
        if title and not self._titled_author():
            groups = self._named(title, "is_group AND jid NOT LIKE 'export-%%'")
            if len(groups) == 1:
                return groups[0].jid
            if not groups and (len(authors) > 2 or self._is_known(placeholder_jid(title, is_group=True))):
                return placeholder_jid(title, is_group=True)
        # A title that is nobody's name may be a small group's.
        if self._titled_author() or len(authors) <= (1 if title else 2):
            names = [title] if title else authors.keys() - {self._owner_by_name(me)}
            found = {jid for name in names if (jid := self.person(name))}
            if len(found) == 1 and (title or len(names) == 1):
                return found.pop()
        raise self._which_chat()

    def person(self, name: str) -> str | None:
        """The JID for a number or a name in the address book. Anyone can choose any other name."""
        if name.startswith("+") and (jid := parse_phone(name, self.region)):
            return self._typed_chat(jid)
        found = self._named(name, "saved_name IS NOT NULL AND NOT is_self")
        return found[0].jid if len(found) == 1 else None

    def owner(self, jid: str, typed: str, matched: Mapping[str, str]) -> str | None:
        """The author who is the owner; None if the owner wrote nothing."""
        authors = self.prescan.authors
        seen = [author for author, who in matched.items() if who == OWNER]
        if typed:
            named = self._owner_by_name(typed)
            if named in matched and seen and named not in seen:
                sentence = _(
                    "The archive has some of these messages, with {name} as you. Check your name and the chat. If an "
                    "earlier import got them wrong, undo it first."
                )
                raise Refusal(sentence.format(name=seen[0]))
            is_silent = typed == NOBODY or (len(authors) < 2 and not is_group(jid))
            if named or is_silent:
                return named
            raise self._which_author(
                _("Nobody in this chat is called {name}. Which of them are you?").format(name=typed)
            )
        if owner := (seen[0] if len(seen) == 1 else self.prescan.owner):
            return owner
        if not is_group(jid) and (contact := self._contact(jid, matched)):
            return next((author for author, _count in authors.most_common() if author != contact), None)
        if (owner := self._owner_by_name("")) or not authors:
            return owner
        raise self._which_author(_("Which of these is your own name in this chat?"))

    def contact(self, jid: str, owner: str | None, matched: Mapping[str, str]) -> str | None:
        """The other author of a chat with one person."""
        others = self.prescan.authors.copy()
        del others[owner or ""]
        known = self._contact(jid, matched)
        contact = known if known in others else next((author for author, _count in others.most_common(1)), None)
        pasted = others.total() - others[contact or ""]
        if pasted > _MAX_PASTED_SHARE * self.prescan.authors.total() and not (owner and self._titled_author()):
            raise Refusal(
                _(
                    "This chat has {count} authors besides you, so it is not one person's. Import it again with the "
                    "group's name, or with no chat given."
                ).format(count=len(others))
            )
        return contact

    def check(self, jid: str, owner: str | None, senders: Collection[str], matched: Mapping[str, str]) -> None:
        """Ask before going on with an export whose names say that it is another chat's, or not the owner's."""
        warnings = []
        for name in dict.fromkeys([self.prescan.title, *([] if is_group(jid) else senders)]):
            if name and matched.get(name) != jid and (other := self._other_chat(name, jid)):
                sentence = _("This export names {other}, but it would go into {chat}.")
                warnings.append(sentence.format(other=other.title, chat=self._title_of(jid)))
        is_proven = owner == self.prescan.owner or matched.get(owner or "") == OWNER
        if owner and not is_proven:
            is_theirs = owner == self._titled_author() and not is_group(jid) and len(self.prescan.authors) > 1
            if is_theirs or (owner != self._owner_by_name("") and self._saved_as(owner)):
                sentence = _("{name} is one of your contacts, but their messages would be stored as yours.")
                warnings.append(sentence.format(name=owner))
        if warnings:
            sentence = " ".join([*dict.fromkeys(warnings), _("Import it anyway?")])
            raise NeedsAnswer(ImportQuestion.to_confirm(sentence))

    def _saved_as(self, name: str) -> list[ChatRef]:
        """The people other than the owner whom this number, or this name in the address book, stands for."""
        if not (name.startswith("+") and (jid := parse_phone(name, self.region))):
            return self._named(name, "saved_name IS NOT NULL AND NOT is_self")
        rows = self.connection.execute(
            f"SELECT {CHAT_COLUMNS} FROM chat WHERE id IN (SELECT chats_spelled_like(%s)) AND NOT is_self", [jid]
        )
        return [ChatRef.of(row) for row in rows]

    def _other_chat(self, name: str, jid: str) -> ChatRef | None:
        """The contact or group with this name, unless the chat at `jid` has it too."""
        found = self._saved_as(name) + self._named(name, "is_group AND jid NOT LIKE 'export-%%'")
        return found[0] if found and jid not in {chat.jid for chat in found} else None

    def _title_of(self, jid: str) -> str:
        row = self.connection.execute(f"SELECT {CHAT_COLUMNS} FROM chat WHERE jid = %s", [jid]).fetchone()
        return ChatRef.of(row).title if row else _("a new group") if is_group(jid) else format_phone(jid)

    def _typed_chat(self, typed: str) -> str:
        try:
            return resolve_jid(self.connection, typed, self.region)
        except NoSuchChat as unknown:
            raise self._which_chat(str(unknown)) from None
        except AmbiguousChat as ambiguous:
            raise self._which_chat(candidates=ambiguous.candidates) from None

    def _titled_author(self) -> str | None:
        title = _letters(self.prescan.title)
        return next((author for author in self.prescan.authors if title and _letters(author) == title), None)

    def _contact(self, jid: str, matched: Mapping[str, str]) -> str | None:
        name = scalar(self.connection, "SELECT name FROM chat WHERE jid = %s", [jid]) or ""
        likely = [author for author, _count in self.prescan.authors.most_common(_MAX_CHOICES)]
        fitting = [
            author
            for author in likely
            if matched.get(author) == jid or self.person(author) == jid or _letters(author) == _letters(name)
        ]
        return fitting[0] if len(fitting) == 1 else self._titled_author()

    def _owner_by_name(self, typed: str) -> str | None:
        authors = self.prescan.authors
        if typed in authors:
            return typed
        if typed:
            found = [author for author in authors if _letters(author) == _letters(typed)] or [
                author for author in authors if fold(author).startswith(f"{fold(typed)} ")
            ]
        else:
            own = _letters(scalar(self.connection, "SELECT account_name FROM bridge"))
            found = [author for author in authors if _letters(author) in {own, *_WORDS_FOR_YOU}]
        return found[0] if len(found) == 1 else None if typed else self.prescan.owner

    def _named(self, name: str, condition: str = "true") -> list[ChatRef]:
        rows = self.connection.execute(
            f"SELECT {CHAT_COLUMNS} FROM chat WHERE name_key = folded(%s) AND {condition} LIMIT {_MAX_CHOICES}",
            [name],
        )
        return [ChatRef.of(row) for row in rows]

    def _is_known(self, jid: str) -> bool:
        return bool(scalar(self.connection, "SELECT true FROM address WHERE jid = %s", [jid]))

    def _which_chat(self, fault: str = "", candidates: Collection[ChatRef] = ()) -> NeedsAnswer:
        names = (
            [self.prescan.title] if self.prescan.title else [name for name, _n in self.prescan.authors.most_common(2)]
        )
        found = candidates or [
            party
            for name in names
            for party in self._named(name.lstrip("~ "), "NOT is_placeholder(jid) AND NOT is_self")
        ]
        choices = [ImportChoice(value=party.jid, label=party.title) for party in list(found)[:_MAX_CHOICES]]
        if not self._titled_author():
            choices.append(ImportChoice(value=NEW_GROUP, label=_("A group that is not in the archive")))
        sentence = _("Which chat is this ({names})? An export holds no phone number: give it, or the group's name.")
        sentence = f"{fault} {sentence.format(names=', '.join(names))}".strip()
        return NeedsAnswer(ImportQuestion(option="chat", sentence=sentence, choices=choices, is_open=True))

    def _which_author(self, sentence: str) -> NeedsAnswer:
        choices = [
            ImportChoice(value=name, label=name) for name, _count in self.prescan.authors.most_common(_MAX_CHOICES)
        ]
        choices.append(ImportChoice(value=NOBODY, label=_("I wrote nothing in it")))
        is_open = len(self.prescan.authors) > _MAX_CHOICES
        return NeedsAnswer(ImportQuestion(option="me", sentence=sentence, choices=choices, is_open=is_open))


def _letters(name: str) -> str:
    """A name's letters and digits, since file names lose punctuation. A name of only emoji stays as it is."""
    return "".join(filter(str.isalnum, fold(name))) or name
