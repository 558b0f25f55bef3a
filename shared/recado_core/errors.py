"""The one error that people and agents are shown."""

from http import HTTPStatus

# The code of a refusal that has none more exact.
_CODES: dict[int, str] = {
    HTTPStatus.UNAUTHORIZED: "unauthorized",
    HTTPStatus.FORBIDDEN: "not_allowed",
    HTTPStatus.NOT_FOUND: "not_found",
    HTTPStatus.CONFLICT: "conflict",
    HTTPStatus.GONE: "gone",
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE: "too_large",
    HTTPStatus.UNSUPPORTED_MEDIA_TYPE: "unsupported_file",
    HTTPStatus.MISDIRECTED_REQUEST: "wrong_host",
    HTTPStatus.TOO_MANY_REQUESTS: "too_many_requests",
    HTTPStatus.SERVICE_UNAVAILABLE: "unavailable",
}


class Refusal(Exception):
    """Something asked cannot be done. Its text is a sentence that names the cause and what to do.

    Services show it as it is, and never log it: it may hold a name or a quotation. `code` is for programs, and is the
    same in every language and release. `fields` are further facts for them.
    """

    def __init__(self, sentence: str, status: int = HTTPStatus.BAD_REQUEST, code: str = "", **fields: object) -> None:
        super().__init__(sentence)
        self.status, self.code, self.fields = status, code or _CODES.get(status, "invalid_argument"), fields

    def as_json(self) -> dict[str, object]:
        return {"detail": str(self), "code": self.code, **self.fields}
