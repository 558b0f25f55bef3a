"""Converting a spool entry into events."""

from collections.abc import Callable, Iterable, Iterator

from recado_core.events import EVENT, Account, Event
from recado_gateway.convert import calls, groups, history, live
from recado_gateway.convert.encrypted import Secrets
from recado_gateway.convert.envelope import Arrival
from recado_gateway.convert.recovery import FAULTS_OF_CONTENT, convert_or_dead_letter, unreadable
from recado_gateway.protos import library
from recado_gateway.spool.lanes import EntryKind, SpoolEntry

_Reader = Callable[[bytes, Arrival], Iterable[Event]]

_READERS: dict[EntryKind, _Reader] = {
    "events": lambda payload, _: map(EVENT.validate_json, payload.splitlines()),
    "Message": live.read_message,
    "HistorySync": history.read_blob,
    "UndecryptableMessage": lambda payload, arrival: convert_or_dead_letter(
        live.undecryptable, library.UndecryptableMessage.FromString(payload), arrival
    ),
    "GroupInfoEvent": lambda payload, arrival: convert_or_dead_letter(
        groups.changed, library.GroupInfoEvent.FromString(payload), arrival
    ),
    "JoinedGroup": lambda payload, arrival: convert_or_dead_letter(
        groups.joined, library.JoinedGroup.FromString(payload), arrival
    ),
    "CallOffer": lambda payload, arrival: convert_or_dead_letter(
        calls.offered, library.CallOffer.FromString(payload), arrival
    ),
    "CallOfferNotice": lambda payload, arrival: convert_or_dead_letter(
        calls.offered, library.CallOfferNotice.FromString(payload), arrival
    ),
}


class Converter:
    def __init__(self, secrets: Secrets, account: Callable[[], Account | None]) -> None:
        self._secrets, self._account = secrets, account

    def events_of(self, entry: SpoolEntry) -> Iterator[Event]:
        """Yield an entry's events, in the same order each time. What cannot be read becomes an `Unreadable`."""
        account = self._account()
        lid = account.lid if account and account.phone == entry.account else None
        arrival = Arrival(int(entry.at), (entry.account, lid) if lid else (entry.account,), self._secrets)
        try:
            yield from _READERS[entry.kind](entry.payload, arrival)
        except FAULTS_OF_CONTENT as error:
            yield unreadable(error, entry.payload)
