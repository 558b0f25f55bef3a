"""Numbered messages from the loopback WhatsApp, and a record of what the archive should then hold."""

from dataclasses import dataclass, field
from typing import Literal

from tests.fake_whatsapp.protos import Message
from tests.support.media import GARDEN

PEOPLE = [f"55419910000{number:02}" for number in range(40)]
HEARD = "garden"  # a word of every sound voice note
_AMENDED_SHARE = 0.1
_FLAWS = (None,) * 12 + ("busy_network", "expired", "not_audio")


@dataclass(frozen=True)
class Delivery:
    """`target` is the numbered message that it is, edits or deletes. None is amended twice."""

    kind: Literal["text", "voice", "bad_voice", "edit", "deletion"]
    target: str
    text: str = ""

    @property
    def id(self):
        return f"{self.kind.upper()}{self.target}" if self.kind in ("edit", "deletion") else self.target


@dataclass
class Traffic:
    wa: object
    rng: object
    voice_share: float
    deliveries: list[Delivery] = field(default_factory=list)  # in the order of WhatsApp's queue
    numbered: int = 0
    asked_again: int = 0
    _wire: dict = field(default_factory=dict)
    _unamended: list[Delivery] = field(default_factory=list)
    _stanzas_seen: int = 0

    @property
    def acknowledged(self):
        """How far down `deliveries` the gateway has come."""
        return len(self.deliveries) - self.wa.pending

    def burst(self, count):
        self.answer_retries()
        for _ in range(count):
            self.message(is_voice=self.rng.random() < self.voice_share, flaw=self.rng.choice(_FLAWS))
            if self.rng.random() < _AMENDED_SHARE:
                self._amend(self._unamended.pop(-self.rng.randint(1, min(len(self._unamended), 300))))

    def message(self, is_voice, flaw=None):
        self.numbered += 1
        id, text = f"N{self.numbered:07}", f"mensagem {self.numbered}"
        if is_voice:
            delivery = Delivery("voice" if flaw in (None, "busy_network") else "bad_voice", id)
        else:
            delivery = Delivery("text", id, text)
        self._unamended.append(delivery)
        self._deliver(delivery, self.rng.choice(PEOPLE), self._voice_note(id, flaw) if is_voice else text)

    def answer_retries(self):
        """A phone sends again what the other end says it could not decrypt."""
        news = self.wa.stanzas[self._stanzas_seen :]
        self._stanzas_seen += len(news)
        for stanza in news:
            if stanza.tag == "receipt" and stanza.attrs.get("type") == "retry":
                self.asked_again += 1
                self._deliver(*self._wire[stanza.attrs["id"]])

    def _voice_note(self, id, flaw):
        # With its number as padding each note is a file of its own, to be fetched and transcribed.
        note = self.wa.voice_note((b"" if flaw == "not_audio" else GARDEN) + id.encode(), seconds=4)
        if failure := {"busy_network": (503, 1), "expired": (410,)}.get(flaw):
            self.wa.fail_media(note, *failure)
        return note

    def _amend(self, original):
        change = {"key": {"ID": original.id, "fromMe": True}}
        if original.kind == "text" and self.rng.random() < 0.6:
            delivery = Delivery("edit", original.id, f"{original.text}, corrigida")
            change |= {"type": "MESSAGE_EDIT", "editedMessage": {"conversation": delivery.text}}
        else:
            delivery = Delivery("deletion", original.id)
            change |= {"type": "REVOKE"}
        self._deliver(delivery, self._wire[original.id][1], Message(protocolMessage=change))

    def _deliver(self, delivery, sender, content):
        self._wire[delivery.id] = delivery, sender, content
        self.deliveries.append(delivery)
        self.wa.deliver(sender, content, id=delivery.id, lid=sender in PEOPLE[::3], wait=False)
