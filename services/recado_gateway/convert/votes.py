"""Votes in polls. A live one is encrypted under its poll's secret, and waits if that has not come yet."""

import json
from contextlib import suppress
from dataclasses import replace

from google.protobuf.message import DecodeError

from recado_core.events import MOST_CHOICES, Event, Vote
from recado_core.identifiers import is_group, is_person
from recado_gateway.convert.encrypted import Secret, decrypt_with
from recado_gateway.convert.envelope import Arrival, Envelope, id_of, jid_in, jids_in
from recado_gateway.protos import e2e, web

_DIGEST_BYTES = 32


def encrypted_vote(update: e2e.PollUpdateMessage, envelope: Envelope, arrival: Arrival) -> list[Event]:
    # History dates a vote by the voter's clock too, so the two can be compared.
    envelope = replace(envelope, at=arrival.past_time(update.senderTimestampMS) or envelope.at)
    vote = _decrypted(update, envelope, arrival)
    if vote.choices is None:
        arrival.secrets.hold_vote(vote.target, _packed(update, envelope))
        vote = _decrypted(update, envelope, arrival)  # the other lane may just have brought the poll
    return [vote]


def waiting_votes(poll_id: str, arrival: Arrival) -> list[Event]:
    """Return the votes that came before this poll, whose secret has now been kept."""
    votes = (_decrypted(*_unpacked(held), arrival) for held in arrival.secrets.held_votes(poll_id))
    return [vote for vote in votes if vote.choices is not None]


def vote_in_history(update: web.PollUpdate, poll: Envelope, arrival: Arrival) -> Vote:
    key = update.pollUpdateMessageKey
    voter = jid_in(key.participant)
    from_me = key.fromMe or voter in arrival.own_jids
    return Vote(
        chat=poll.chat,
        sender=voter if is_group(poll.chat) and not from_me else None,
        from_me=from_me,
        at=arrival.past_time(update.senderTimestampMS or update.serverTimestampMS) or poll.at,
        target=poll.id,
        choices=_choices(update.vote),
    )


def _decrypted(update: e2e.PollUpdateMessage, envelope: Envelope, arrival: Arrival) -> Vote:
    """Convert a vote. Its key names voter and author by phone or by LID, whichever the voter's phone uses."""
    secrets, target = arrival.secrets, id_of(update.pollCreationMessageKey.ID)
    chats = secrets.with_aliases([envelope.chat])
    named = (*jids_in([update.pollCreationMessageKey.participant]), *filter(is_person, chats), *arrival.own_jids)
    found = [Secret(key, secrets.with_aliases((*authors, *named))) for key, authors in secrets.find_poll(target, chats)]
    plain = decrypt_with(found, update.vote, target, "Poll Vote", secrets.with_aliases(envelope.authors))
    choices = None
    with suppress(DecodeError):
        choices = None if plain is None else _choices(e2e.PollVoteMessage.FromString(plain))
    return Vote(**envelope.authored(), target=target, choices=choices)


def _choices(vote: e2e.PollVoteMessage) -> list[str]:
    return [choice.hex() for choice in vote.selectedOptions[:MOST_CHOICES] if len(choice) == _DIGEST_BYTES]


def _packed(update: e2e.PollUpdateMessage, envelope: Envelope) -> str:
    sealed = e2e.PollUpdateMessage(pollCreationMessageKey=update.pollCreationMessageKey, vote=update.vote)
    return json.dumps([sealed.SerializePartialToString().hex(), envelope.authored(), envelope.authors])


def _unpacked(held: str) -> tuple[e2e.PollUpdateMessage, Envelope]:
    sealed, authored, authors = json.loads(held)
    return e2e.PollUpdateMessage.FromString(bytes.fromhex(sealed)), Envelope(**authored, id="", authors=tuple(authors))
