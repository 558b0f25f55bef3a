"""Setting an archive up for reads, and taking their answers apart."""

import hashlib
import re
import time
from datetime import datetime

from recado_core import archive
from recado_core.archive import files
from recado_core.events import Alias, ChatInfo, Contact
from tests.support.samples import ACCOUNT, ANA, ANA_LID, BRUNO, GROUP

CONTACTS = (
    ACCOUNT,
    Alias(phone=ANA, lid=ANA_LID),
    Contact(jid=ANA, at=0, saved_name="Ana Souza"),
    Contact(jid=BRUNO, at=0, saved_name="Bruno Lima"),
    ChatInfo(jid=GROUP, at=0, subject="Obra"),
)


def at(moment):
    """In São Paulo."""
    return int(datetime.fromisoformat(f"{moment}-03:00").timestamp())


def days_ago(days):
    return int(time.time() - days * 86_400)


def transcribe(db, text, content=b"audio"):
    with archive.writing(db.admin):
        files.store_transcript(db.admin, hashlib.sha256(content).digest(), text, text, "pt", "local", "tiny")


def hide(db, jid):
    db.admin.execute("UPDATE chat SET hidden = true WHERE id = (SELECT chat_id FROM address WHERE jid = %s)", [jid])


def said(answer):
    """Each message's line, from its author on, less its weekday."""
    lines = re.findall(r"(?m)^\[[-\d]{10} [:\d]{5}\] #\d+ (.*)$", answer)
    return [re.sub(r" \[(Mon|Tue|Wed|Thu|Fri|Sat|Sun|seg|ter|qua|qui|sex|sáb|dom)\]", "", line) for line in lines]


def numbers(answer):
    return [int(number) for number in re.findall(r"(?m)^\[[-\d]{10} [:\d]{5}\] #(\d+) ", answer)]


def notes(answer):
    return " ".join(re.findall(r"(?m)^Note: (.*)$", answer))


def cursor_in(answer):
    """The one that the answer ends with."""
    found = re.search(r"cursor=(\w+)\Z", answer)
    return found and found[1]


def pages(mcp_service, tool, **arguments):
    answers = [mcp_service.text(tool, **arguments)]
    while cursor := cursor_in(answers[-1]):
        answers.append(mcp_service.text(tool, **arguments, cursor=cursor))
    return answers
