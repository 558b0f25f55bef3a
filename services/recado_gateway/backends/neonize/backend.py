"""The neonize backend's answers to the control socket."""

import time
from http import HTTPStatus
from typing import Any

from recado_core.api.gateway import Found, Outcome, PairRequest
from recado_core.api.heartbeat import SESSION_FILE
from recado_core.api.outgoing import GroupFacts, Outgoing, OutgoingFile
from recado_core.config.settings import Settings
from recado_core.errors import Refusal
from recado_core.i18n import N_
from recado_core.identifiers import is_lid, is_phone, user_of
from recado_gateway.backends.base import not_connected
from recado_gateway.backends.neonize.attempt import ConnectionAttempt
from recado_gateway.backends.neonize.errors import CallFailed
from recado_gateway.backends.neonize.supervisor import SessionSupervisor
from recado_gateway.backends.pairing import PairingCodes
from recado_gateway.convert.envelope import aliases, jid_in, jid_of
from recado_gateway.inbox import Inbox
from recado_gateway.outgoing import compose, read_file, upload_reference
from recado_gateway.protos import library

_UPLOAD_SECONDS = 300
_SEND_SECONDS = 90  # the library itself waits 75 for the acknowledgement
_FIRST_CODE_SECONDS = 15
_POLL_SECONDS = 0.05


class NeonizeBackend:
    def __init__(self, settings: Settings, inbox: Inbox) -> None:
        self._settings, self._inbox = settings, inbox
        self._supervisor = SessionSupervisor(settings, inbox)

    def start(self) -> None:
        self._supervisor.start()

    def stop(self) -> None:
        self._supervisor.stop()

    def look_up(self, jid: str) -> Found:
        """Find a person's addresses. WhatsApp cannot be asked about a LID, but we only ever learn one from it."""
        registered = self._call("look_up", user_of(jid)) if is_phone(jid) else jid
        if registered is None:
            return Found(on_whatsapp=False)
        jids = list(filter(None, map(jid_in, (registered, self._call("other_address", registered) or ""))))
        self._inbox.add_events(aliases(*jids))
        return Found(on_whatsapp=True, phone=next(filter(is_phone, jids), None), lid=next(filter(is_lid, jids), None))

    def describe_group(self, jid: str) -> GroupFacts:
        attempt, account = self._supervisor.attempt, self._inbox.status.current.account
        if attempt is None or account is None:
            raise not_connected()
        try:
            group = library.GroupInfo.FromString(attempt.process.call("groups", jid)[0])
        except CallFailed as failure:
            if failure.is_not_in_group:
                return GroupFacts(size=0, may_write=False)
            raise not_connected() from None
        own = {account.phone, account.lid} - {None}
        is_admin = any(
            (member.IsAdmin or member.IsSuperAdmin) and own & {jid_of(member.JID), jid_of(member.PhoneNumber)}
            for member in group.Participants
        )
        return GroupFacts(size=len(group.Participants), may_write=is_admin or not group.GroupAnnounce.IsAnnounce)

    def upload(self, file: OutgoingFile) -> str:
        content = read_file(self._settings, file)
        if (attempt := self._supervisor.attempt) is None:
            raise not_connected()
        try:
            answer = attempt.process.call("upload", content, file.media_type, seconds=_UPLOAD_SECONDS)
        except CallFailed:
            sentence = N_("The file could not be uploaded to WhatsApp. Try again in a minute.")
            raise Refusal(sentence, HTTPStatus.SERVICE_UNAVAILABLE) from None
        uploaded = library.UploadResponse.FromString(answer)
        return upload_reference(
            URL=uploaded.url,
            directPath=uploaded.DirectPath,
            mediaKey=uploaded.MediaKey,
            fileEncSHA256=uploaded.FileEncSHA256,
            fileSHA256=uploaded.FileSHA256,
            fileLength=len(content),
        )

    def show_typing(self, jid: str) -> None:
        self._call("show_typing", jid)

    def send(self, outgoing: Outgoing) -> Outcome:
        attempt, account = self._supervisor.attempt, self._inbox.status.current.account
        if attempt is None or account is None:
            raise not_connected()
        content = compose(outgoing, account).SerializeToString()
        try:
            message_id = attempt.process.call("send", outgoing.jid, account.phone, content, seconds=_SEND_SECONDS)
        except CallFailed as failure:
            if cause := failure.cause_before_sending:
                return Outcome(result="failed", reason=cause)
            if code := failure.server_code:
                return Outcome(result="failed", error_code=code, reason=f"WhatsApp answered with error {code}")
            return Outcome(result="unknown", reason="WhatsApp's acknowledgement did not come")
        return Outcome(result="sent", message_id=message_id)

    def codes(self) -> PairingCodes:
        attempt = self._supervisor.attempt
        return attempt.codes if attempt else PairingCodes()

    def pair(self, request: PairRequest) -> None:
        current, attempt = self._inbox.status.current, self._supervisor.attempt
        if current.state == "misconfigured":
            raise Refusal(current.detail, HTTPStatus.CONFLICT)
        if current.state == "restricted" and current.until:
            sentence = N_("WhatsApp has restricted this account for a while. Recado reconnects by itself afterwards.")
            raise Refusal(sentence, HTTPStatus.CONFLICT)
        if current.state == "damaged" and current.detail != SESSION_FILE:
            return  # pairing cannot help, and the state names the file
        if attempt and attempt.is_paired and not current.pending_account:
            return
        if attempt and attempt.codes.qr and not request.phone:  # someone may be about to scan it
            attempt.accepts_other_account |= request.accept_other_account
            return
        self._supervisor.request_pairing(request)
        attempt = self._wait_for_round()
        if attempt and request.phone:
            try:
                code = attempt.process.call("pairing_code", request.phone)
            except CallFailed:
                sentence = N_("WhatsApp gave no code for that number. Check it, with its country code, or scan the QR.")
                raise Refusal(sentence) from None
            attempt.codes = attempt.codes._replace(code=code)

    def _wait_for_round(self) -> ConnectionAttempt | None:
        """Wait for the first code. Returns None if a phone is paired already, and we are only reconnecting."""
        deadline = time.monotonic() + _FIRST_CODE_SECONDS
        while time.monotonic() < deadline:
            if not self._supervisor.has_request:
                if (attempt := self._supervisor.attempt) and attempt.codes.qr:
                    return attempt
                if self._inbox.status.current.backend_state not in ("unpaired", "logged_out"):
                    return None
            time.sleep(_POLL_SECONDS)
        sentence = N_("WhatsApp is out of reach, so there is no code yet. Check the server's internet connection.")
        raise Refusal(sentence, HTTPStatus.SERVICE_UNAVAILABLE)

    def _call(self, command: str, *arguments: object) -> Any:
        if (attempt := self._supervisor.attempt) is None:
            raise not_connected()
        try:
            return attempt.process.call(command, *arguments)
        except CallFailed:
            sentence = N_("WhatsApp did not answer. Try again in a moment.")
            raise Refusal(sentence, HTTPStatus.SERVICE_UNAVAILABLE) from None
