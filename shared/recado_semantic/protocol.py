"""What a service and its search process say to each other, one line of JSON each way."""

from dataclasses import dataclass
from datetime import datetime

from pydantic import TypeAdapter

from recado_core.search.timeline import MessageFilter


@dataclass(frozen=True)
class Period:
    """The days that a question speaks of."""

    start: datetime
    end: datetime
    certainty: float = 1.0  # that it is when the message was sent, and not the date of something it tells of


@dataclass(frozen=True)
class SearchRequest:
    question: str
    selection: MessageFilter
    limit: int
    locale: str
    period: Period | None = None
    token_digest: str = ""  # whose view of the archive to search; the owner needs none


@dataclass(frozen=True)
class RankedLine:
    number: int
    excerpt: int  # lines that follow each other in a chat share it; 0 is the best
    start: int = 0  # where in a long text the best passage is


@dataclass(frozen=True)
class Ranking:
    lines: list[RankedLine]  # best first
    has_model: bool
    unembedded: (
        int  # how many of the selected chats' messages were searched by their words alone, up to MOST_UNEMBEDDED
    )


MOST_UNEMBEDDED = 1000
REQUEST = TypeAdapter(SearchRequest)
REPLY: TypeAdapter[Ranking | None] = TypeAdapter(Ranking | None)  # None: the database cannot be reached
