"""What was promised, against what the archive and the loopback WhatsApp hold. Nothing here touches a stack."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from tests.faults.traffic import HEARD

MOST_LOST = 101  # neonize acknowledges a message on putting it in a queue of 100, beside the one in our hands
REASONS = ("expired", "failed")
ROWS = """
    SELECT wa_id, from_me, kind, message.text, edited_at IS NOT NULL AS edited, deleted_at IS NOT NULL AS deleted,
        status, media.text AS transcript
    FROM message LEFT JOIN media ON message_id = id
"""


@dataclass
class Verdict:
    breaches: list[str] = field(default_factory=list)
    losses: list[int] = field(default_factory=list)  # for each kill of the WhatsApp session's process


def judge_archive(deliveries, rows, kills):
    """`kills` says for each how many deliveries had been acknowledged. Only those around it may be missing."""
    verdict = Verdict(losses=[0] * len(kills))
    stored = Counter(row.wa_id for row in rows if not row.from_me)
    verdict.breaches += [f"{id} is stored {count} times" for id, count in stored.items() if count > 1]
    verdict.breaches += [f"{id} was never delivered" for id in stored.keys() - {each.target for each in deliveries}]

    places, by_id = defaultdict(list), {row.wa_id: row for row in rows}
    for place, delivery in enumerate(deliveries):
        places[delivery].append(place)
    amended = {(delivery.target, delivery.kind) for delivery in places}
    for delivery, its_places in places.items():
        row = by_id.get(delivery.target)
        if _is_lost(delivery, row):
            distances = [min(abs(place - kill) for place in its_places) for kill in kills]
            if distances and min(distances) <= MOST_LOST:
                verdict.losses[distances.index(min(distances))] += 1
            else:
                verdict.breaches.append(f"{delivery.id}, delivery {its_places}, is lost with no kill to explain it")
        elif _has_content(row) and (fault := _fault_of(delivery, row, amended)):
            verdict.breaches.append(f"{delivery.id} {fault}: {row}")
    verdict.breaches += [f"one kill lost {count} deliveries" for count in verdict.losses if count > MOST_LOST]
    return verdict


def text_of(sent):
    """What tells one sent message from another: its text, its caption or its emoji."""
    return sent.text or sent.message.documentMessage.caption or sent.message.reactionMessage.text


def judge_sends(received, told_sent, attempts, rows, reactions=()):
    """`received` and `told_sent` are texts, each written once. `attempts` are the audit log's (text, event)."""
    counts, outcomes = Counter(received), dict(attempts)
    stored = Counter(row.text for row in rows if row.from_me)
    return [
        *(f"{text!r} was sent {count} times" for text, count in counts.items() if count > 1),
        *(f"{text!r} was called sent, and never arrived" for text in told_sent if text not in counts),
        *(
            f"{text!r} is in the archive {stored[text]} times"
            for text in told_sent
            if stored[text] != (text not in reactions)
        ),
        *(f"{text!r} is in the archive, and never arrived" for text in stored if text not in counts),
        *(f"{text!r} is still on its way" for text, event in attempts if event == "sending"),
        *(
            f"{text!r} arrived, and the audit log says {outcomes.get(text)}"
            for text in counts
            if outcomes.get(text) not in ("sent", "unknown")
        ),
    ]


def _has_content(row):
    return row is not None and row.kind != "undecryptable"


def _is_lost(delivery, row):
    if delivery.kind == "edit":
        return _has_content(row) and not row.edited
    if delivery.kind == "deletion":
        return _has_content(row) and not row.deleted
    return not _has_content(row) and not (row and row.deleted)


def _fault_of(delivery, row, amended):
    if row.deleted:
        if (row.wa_id, "deletion") not in amended:
            return "is deleted unasked"
        return "kept its content" if row.text or row.status else None
    if row.edited and delivery.kind != "edit":
        return None if (row.wa_id, "edit") in amended else "is edited unasked"
    if delivery.kind == "voice":
        return None if HEARD in (row.transcript or "").lower() else "has no transcript"
    if delivery.kind == "bad_voice":
        return None if row.status in REASONS else "gives no reason"
    return None if row.text == delivery.text else "has the wrong text"
