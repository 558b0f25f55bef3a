"""The question sets of the meaning benchmark, and how each becomes an account.

Three come from other people's repositories, which are cloned into BENCH_DATA or the user's cache and never committed:
REALTALK (real English chats), LoCoMo (generated English chats) and ToLD-Br (real Brazilian posts, many offensive).
To use clones that you have, set BENCH_REALTALK, BENCH_LOCOMO and BENCH_TOLD_BR to their folders.
"""

import csv
import io
import json
import os
import random
import re
import subprocess
import zipfile
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from platformdirs import user_cache_path

from recado_core.events import ChatInfo, Contact, Message

_REPOSITORIES = {
    "REALTALK": ("danny911kr/REALTALK", "b903e06a9770bf4e5fe9018c3e132889666d3b4a"),
    "LOCOMO": ("snap-research/locomo", "e76cdff4a04fce19090596d49862fe87a5c15aaa"),
    "TOLD_BR": ("JAugusto97/ToLD-Br", "7804082d06a42b791c456b37a8a80ed9b731198c"),
}
# The weights were fitted on these conversations. The other five of each set were left unread.
_REALTALK_CHATS, _LOCOMO_CHATS = {1, 3, 5, 8, 10}, {26, 41, 44, 48, 49}
_FALSE_PREMISE = 5  # a category of LoCoMo's questions, which have no evidence
_FIRST_NAMES = (
    "Ana Bruno Carla Diego Elaine Fábio Gabi Hugo Iara João Karen Leo Marta Nei Olga Paulo Rita Saulo Tânia Vitor"
)
_SURNAMES = "Silva Souza Lima Costa Rocha Alves Dias Melo Pires Nunes Reis Prado Moura Neves Braga"


@dataclass(frozen=True)
class QuestionSet:
    messages: list  # of id, chat, sender, from_me, at, text
    questions: list  # of query, evidence: ids

    def events(self):
        """A chat with other senders than its namesake is a group. The owner's name is not told."""
        groups = {it["chat"] for it in self.messages if not it["from_me"] and it["sender"] != it["chat"]}
        jids = {}

        def jid_of(name, is_group=False):
            number = 1000 + len(jids)
            return jids.setdefault(
                name, f"12036399999999{number}@g.us" if is_group else f"551198000{number}@s.whatsapp.net"
            )

        messages = [
            Message(
                chat=jid_of(it["chat"], it["chat"] in groups),
                sender=None if it["from_me"] else jid_of(it["sender"]),
                from_me=it["from_me"],
                at=int(datetime.fromisoformat(it["at"]).timestamp()),
                id=f"SET{it['id']}",
                text=it["text"],
                origin="history",
            )
            for it in self.messages
        ]
        for name, jid in jids.items():
            yield ChatInfo(jid=jid, at=0, subject=name) if name in groups else Contact(jid=jid, at=0, saved_name=name)
        yield from messages


def portuguese(questions="questions"):
    data = json.loads((Path(__file__).parent / "questions/portuguese.json").read_text(encoding="utf-8"))
    return QuestionSet(data["messages"], data[questions])


def posts():
    rows = csv.DictReader(io.StringIO(_file("TOLD_BR", "ToLD-BR.csv").decode()))
    return [" ".join(re.sub(r"^rt\b|@\w+|https?://\S+", "", row["text"]).split()) or "." for row in rows]


def portuguese_in_a_crowd():
    """Among 21,000 posts, spread over 300 invented chats."""
    ours, texts, rng = portuguese(), posts(), random.Random(1)
    names = [f"{first} {last}" for last in _SURNAMES.split() for first in _FIRST_NAMES.split()]
    messages = list(ours.messages)
    for index, name in enumerate(names):
        at = datetime(2026, 3, 1, tzinfo=UTC) + timedelta(hours=rng.random() * 300)
        for text in texts[index :: len(names)]:
            at += timedelta(minutes=rng.choice([1, 1, 2, 3, 5, 10, 30, 60, 5000, 2]))
            fields = {"chat": name, "sender": name, "from_me": rng.random() < 0.4, "at": at.isoformat(), "text": text}
            messages.append({"id": len(messages) + 1, **fields})
    return replace(ours, messages=messages)


def realtalk():
    conversations = []
    for path in _git("REALTALK", "ls-tree", "--name-only", _REPOSITORIES["REALTALK"][1], "data/").decode().split():
        if path.endswith(".json") and int(path.split("_")[1]) in _REALTALK_CHATS:
            data = json.loads(_file("REALTALK", path))
            turns = [
                (it["dia_id"], it["speaker"], _moment(it["date_time"], "%d.%m.%Y, %H:%M:%S"), it["clean_text"])
                for session in _sessions(data)
                for it in data[session]
            ]
            conversations.append((turns, data["qa"]))
    return _joined(conversations)


def locomo():
    bundle, conversations = zipfile.ZipFile(io.BytesIO(_file("LOCOMO", "data/locomo10.zip"))), []
    for path in sorted(bundle.namelist()):
        if path.endswith(".json") and Path(path).stem in map(str, _LOCOMO_CHATS):
            data, turns = json.loads(bundle.read(path)), []
            for session in _sessions(data):
                start = _moment(data[f"{session}_date_time"], "%I:%M %p on %d %B, %Y")
                for minutes, it in enumerate(data[session]):
                    turns.append((it["dia_id"], it["speaker"], start + timedelta(minutes=minutes), it["text"]))
            conversations.append((turns, [it for it in data["qa"] if it["category"] != _FALSE_PREMISE]))
    return _joined(conversations)


def _joined(conversations):
    """Make one account of them, whose owner is each conversation's first speaker."""
    messages, questions = [], []
    for turns, asked in conversations:
        people, ids = list(dict.fromkeys(turn[1] for turn in turns)), {}
        for label, sender, at, text in turns:
            ids[label] = len(messages) + 1
            fields = {"chat": " & ".join(people), "sender": sender, "from_me": sender == people[0], "text": text}
            messages.append({"id": ids[label], "at": at.isoformat(), **fields})
        for question in asked:
            # Some labels are written as ranges.
            spans = re.findall(r"D ?(\d+):(\d+)(?:-D\1:(\d+))?", " ".join(question["evidence"]))
            labels = {f"D{day}:{n}" for day, first, last in spans for n in range(int(first), int(last or first) + 1)}
            if evidence := sorted(ids[label] for label in labels & ids.keys()):
                questions.append({"query": question["question"], "evidence": evidence})
    return QuestionSet(messages, questions)


def _sessions(data):
    return sorted((key for key in data if re.fullmatch(r"session_\d+", key)), key=lambda key: int(key[8:]))


def _moment(text, pattern):
    return datetime.strptime(text, pattern).replace(tzinfo=UTC)


def _file(source, path):
    return _git(source, "show", f"{_REPOSITORIES[source][1]}:{path}")


def _git(source, *arguments):
    cache = Path(os.environ.get("BENCH_DATA") or user_cache_path("recado-bench"))
    clone = Path(os.environ.get(f"BENCH_{source}") or cache / source.lower())
    if not clone.exists():
        subprocess.run(["git", "clone", "--bare", f"https://github.com/{_REPOSITORIES[source][0]}", clone], check=True)
    return subprocess.check_output(["git", "-C", clone, *arguments])
