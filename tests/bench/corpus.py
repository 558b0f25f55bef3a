"""An invented account: Portuguese words at their real frequencies, in chats of long-tailed sizes, over three years."""

import hashlib
import itertools
import random
import time
from functools import cache

import wordfreq

from recado_core.events import (
    Account,
    Attachment,
    ChatInfo,
    Contact,
    Members,
    Message,
    Quote,
    Reaction,
    Vote,
    option_digest,
)

OWNER = "5541990000000@s.whatsapp.net"
SPAN = 3 * 365 * 86_400
MOST_CHATS = 2000

_HISTORY_SHARE, _HISTORY_BLOCK = 2 / 3, 20_000
_KINDS = {"text": 86, "voice": 6, "photo": 5, "document": 1, "sticker": 1.8, "location": 0.2}
_MEDIA_TYPES = {"voice": "audio", "photo": "image", "sticker": "image", "document": "document"}
_FIRST_NAMES = "Ana Bruno Carla Davi Elisa Fábio Gisele Hugo Íris João Karen Lucas Márcia Nuno Olga Paulo Rita Sérgio"
_SURNAMES = "Souza Lima Alves Rocha Dias Nunes Teles Prado Reis Vaz Melo Brito Leão Pires Sá"


@cache
def vocabulary():
    """Words, commonest first, and their cumulative weights."""
    frequencies = wordfreq.get_frequency_dict("pt")
    words = [word for word in frequencies if word.isalpha()][:100_000]
    return words, list(itertools.accumulate(frequencies[word] for word in words))


@cache
def chats_of(count):
    """The (JID, name) of each chat in an account of so many messages, largest first. One in ten is a group."""
    names = itertools.product(_FIRST_NAMES.split(), _SURNAMES.split(), _SURNAMES.split())
    names = random.Random(0).sample([" ".join(name) for name in names if name[1] < name[2]], 1800)
    return [
        (f"1203630000{rank:08}@g.us", f"Grupo {rank} do bairro")
        if rank % 10 == 1
        else (f"55419{91_000_000 + rank}@s.whatsapp.net", names.pop())
        for rank in range(min(MOST_CHATS, max(count // 50, 10)))
    ]


def events(count, seed=1, end=None):
    """The account, its contacts, then `count` messages with some reactions, and each group's members and poll.

    The older two thirds come as a history sync brings them, chat by chat in blocks; the rest in order of time.
    """
    chats = chats_of(count)
    yield Account(phone=OWNER, name="Marina")
    for jid, name in chats:
        is_group = jid.endswith("@g.us")
        yield ChatInfo(jid=jid, at=0, subject=name) if is_group else Contact(jid=jid, at=0, saved_name=name)
    conversation = _conversation(count, [jid for jid, _ in chats], random.Random(seed), int(end or time.time()))
    history = itertools.islice(conversation, int(count * _HISTORY_SHARE))
    while block := list(itertools.islice(history, _HISTORY_BLOCK)):
        yield from sorted(block, key=lambda event: event.chat)
    yield from conversation
    yield from _members_and_polls([jid for jid, _ in chats], random.Random(seed), int(end or time.time()) - SPAN // 2)


def _members_and_polls(jids, rng, at):
    """Groups of 10 to 256 people, each with a poll in which up to 30 of them vote."""
    people = [jid for jid in jids if not jid.endswith("@g.us")]
    for rank, group in enumerate(jid for jid in jids if jid.endswith("@g.us")):
        members = rng.sample(people, min(max(256 // (rank + 1), 10), len(people)))
        yield Members(jid=group, at=at, everyone=[OWNER, *members], admins=members[:2])
        yield Message(chat=group, from_me=True, at=at, id="POLL", kind="poll", text="Qual dia?\nSábado\nDomingo")
        for voter in members[:30]:
            choices = [option_digest(rng.choice(["Sábado", "Domingo"]))]
            yield Vote(chat=group, sender=voter, at=at, target="POLL", choices=choices)


def _conversation(count, jids, rng, end):
    words, weights = vocabulary()
    people = [jid for jid in jids if not jid.endswith("@g.us")]
    chat_weights = list(itertools.accumulate(1 / (rank + 1) for rank in range(len(jids))))
    kinds = rng.choices(list(_KINDS), list(_KINDS.values()), k=count)
    burst, last = 0, None
    for index, kind in enumerate(kinds):
        if not burst:
            (chat,), burst, last = rng.choices(jids, cum_weights=chat_weights), rng.randint(1, 8), None
        burst -= 1
        is_group = chat.endswith("@g.us")
        has_words = kind in ("text", "location") or (kind == "photo" and rng.random() < 0.3)
        length = min(int(rng.lognormvariate(1.9, 0.8)) + 1, 300) if has_words else 0
        message = Message(
            chat=chat,
            sender=people[int(len(people) * rng.random() ** 3)] if is_group else None,
            from_me=rng.random() < (0.1 if is_group else 0.45),
            at=end - SPAN + (index + 1) * SPAN // count,
            id=f"3EB0{rng.getrandbits(64):016X}",
            kind=kind,
            text=" ".join(rng.choices(words, cum_weights=weights, k=length)),
            quote=Quote(id=last.id, sender=last.sender, text=last.text) if last and rng.random() < 0.06 else None,
            attachment=_attachment(kind, index, rng) if kind in _MEDIA_TYPES else None,
            origin="history" if index < count * _HISTORY_SHARE else "live",
        )
        yield (last := message)
        if rng.random() < 0.03:
            author = {"sender": rng.choice(people), "from_me": not (message.from_me or is_group)}
            yield Reaction(chat=chat, at=message.at, target=message.id, emoji="👍", **author)


def _attachment(kind, index, rng):
    digest = hashlib.sha256(str(index).encode()).digest()
    return Attachment(
        media_type=_MEDIA_TYPES[kind],
        file_name=f"contrato-{index}.pdf" if kind == "document" else "",
        seconds=rng.randint(2, 90) if kind == "voice" else None,
        sha256=digest,
        enc_sha256=digest,
        media_key=digest,
        direct_path=f"/v/t62/{index}.enc",
    )
