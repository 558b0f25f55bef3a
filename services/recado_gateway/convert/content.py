"""What a person can send: a small function for each kind, and the table that chooses among them."""

from collections.abc import Callable
from typing import Any

from recado_core.events import LAST_TIME, option_digest
from recado_core.text.vcards import describe_vcard
from recado_gateway.convert import business, native_flow
from recado_gateway.convert.envelope import Detail, seconds_of, unix_seconds
from recado_gateway.convert.parts import Content, attachment_of, lines, notice, on_the_phone
from recado_gateway.protos import e2e

_CALL_OUTCOMES = {
    e2e.CallLogMessage.CONNECTED: "answered",
    e2e.CallLogMessage.ACCEPTED_ELSEWHERE: "answered",
    e2e.CallLogMessage.ONGOING: "answered",
    e2e.CallLogMessage.REJECTED: "declined",
    e2e.CallLogMessage.FAILED: "failed",
}


def _text(message: e2e.ExtendedTextMessage) -> Content:
    """Read a text, with the card that previews its link."""
    music, link = message.musicMetadata, message.linkPreviewMetadata
    payment_button = message.paymentLinkMetadata.button.displayText or link.paymentLinkMetadata.button.displayText
    preview = lines(
        *(message.title, message.description, message.inviteLinkParentGroupSubjectV2, link.videoContentCaption),
        *(music.title, music.author, link.musicMetadata.title, link.musicMetadata.author, payment_button),
        *native_flow.words_in(message.paymentExtendedMetadata.messageParamsJSON),
    )
    return Content("text", message.text or message.matchedText, {"preview": preview} if preview else None)


def _audio(audio: e2e.AudioMessage) -> Content:
    return Content("voice" if audio.PTT else "audio", attachment=attachment_of(audio, "audio"))


def _photo(image: e2e.ImageMessage) -> Content:
    return Content("photo", image.caption, attachment=attachment_of(image, "image"))


def _video(video: e2e.VideoMessage) -> Content:
    detail: Detail | None = {"style": "gif"} if video.gifPlayback else None
    return Content("video", video.caption, detail, attachment_of(video, "video"))


def _round_video(video: e2e.VideoMessage) -> Content:
    return _video(video)._replace(detail={"style": "round"})


def _document(document: e2e.DocumentMessage) -> Content:
    return Content("document", document.caption, attachment=attachment_of(document, "document"))


def _sticker(sticker: e2e.StickerMessage) -> Content:
    return Content("sticker", sticker.emojis or sticker.accessibilityLabel, attachment=attachment_of(sticker, "image"))


def _album(album: e2e.AlbumMessage) -> Content:
    return Content("album", detail={"photos": album.expectedImageCount, "videos": album.expectedVideoCount})


def _coordinates(place: e2e.LocationMessage | e2e.LiveLocationMessage) -> Detail:
    return {"latitude": str(round(place.degreesLatitude, 6)), "longitude": str(round(place.degreesLongitude, 6))}


def _location(place: e2e.LocationMessage) -> Content:
    detail = _coordinates(place) | ({"live": 1} if place.isLive else {})
    return Content("location", lines(place.name, place.address, place.comment, place.URL), detail)


def _live_location(place: e2e.LiveLocationMessage) -> Content:
    return Content("location", place.caption, _coordinates(place) | {"live": 1})


def _contacts(*cards: e2e.ContactMessage) -> Content:
    return Content(
        "contact", lines(*(describe_vcard(card.vcard, card.displayName) for card in cards)), {"count": len(cards)}
    )


def _poll(poll: e2e.PollCreationMessage) -> Content:
    names = [option.optionName for option in poll.options if option.optionName]
    options = [name.replace("\n", " ") for name in names]
    detail: Detail = {"options": len(options)}
    if options != names:  # votes name the options as they were
        detail["digests"] = " ".join(map(option_digest, names))
    return Content("poll", lines(poll.name, *options), detail)


def _poll_result(poll: e2e.PollResultSnapshotMessage) -> Content:
    options = [": ".join((option.optionName, str(option.optionVoteCount))) for option in poll.pollVotes]
    return Content("poll", lines(poll.name, *options), {"options": len(options)})


def _scheduled(words: str, start: int, end: int = 0, is_cancelled: bool = False) -> Content:
    detail = {"start": unix_seconds(start), "end": unix_seconds(end), "cancelled": int(is_cancelled)}
    return Content("event", words, {name: value for name, value in detail.items() if 0 < value <= LAST_TIME})


def _event(event: e2e.EventMessage) -> Content:
    words = lines(event.name, _location(event.location).text, event.description, event.joinLink)
    return _scheduled(words, event.startTime, event.endTime, event.isCanceled)


def _event_invitation(event: e2e.EventInviteMessage) -> Content:
    words = lines(event.eventTitle, event.caption, event.callLink)
    return _scheduled(words, event.startTime, event.endTime, event.isCanceled)


def _sticker_pack(pack: e2e.StickerPackMessage) -> Content:
    return Content("sticker", lines(pack.name, pack.publisher, pack.packDescription, pack.caption), {"pack": 1})


def _music(music: e2e.MusicMessage) -> Content:
    return on_the_phone("music", lines(music.embeddedMusic.title, music.embeddedMusic.author, music.songUri))


def call(is_video: bool, outcome: str, seconds: int = 0) -> Content:
    detail: Detail = {"video": int(is_video), "outcome": outcome, "seconds": seconds_of(seconds)}
    return Content("call", detail={name: value for name, value in detail.items() if value})


def _call_log(log: e2e.CallLogMessage) -> Content:
    return call(log.isVideo, _CALL_OUTCOMES.get(log.callOutcome, "missed"), log.durationSecs)


def _pin(pin: e2e.PinInChatMessage) -> Content:
    return notice("unpinned" if pin.type == pin.UNPIN_FOR_ALL else "pinned", about=pin.key.ID)


# By the name of the field in WhatsApp's `Message`. The other fields are in `message.py` and `wrappers.py`.
READERS: dict[str, Callable[[Any], Content]] = {
    "conversation": lambda text: Content("text", text),
    "extendedTextMessage": _text,
    "audioMessage": _audio,
    "imageMessage": _photo,
    "videoMessage": _video,
    "ptvMessage": _round_video,
    "documentMessage": _document,
    "stickerMessage": _sticker,
    "albumMessage": _album,
    "locationMessage": _location,
    "liveLocationMessage": _live_location,
    "contactMessage": _contacts,
    "contactsArrayMessage": lambda array: _contacts(*array.contacts),
    **dict.fromkeys((f"pollCreationMessage{version}" for version in ("", "V2", "V3", "V5", "V6")), _poll),
    **dict.fromkeys(("pollResultSnapshotMessage", "pollResultSnapshotMessageV3"), _poll_result),
    "pollAddOptionMessage": lambda added: notice(
        "poll_option", added.addOption.optionName, added.pollCreationMessageKey.ID
    ),
    "eventMessage": _event,
    "eventInviteMessage": _event_invitation,
    "scheduledCallCreationMessage": lambda call: _scheduled(call.title, call.scheduledTimestampMS),
    "stickerPackMessage": _sticker_pack,
    "musicMessage": _music,
    "questionResponseMessage": lambda answer: Content("text", answer.text, about=answer.key.ID),
    "statusQuestionAnswerMessage": lambda answer: Content("text", answer.text),
    "statusQuotedMessage": lambda quoted: Content("text", quoted.text),
    "statusStickerInteractionMessage": lambda reaction: notice("status_reaction", reaction.stickerKey),
    "requestPhoneNumberMessage": lambda _: notice("number_asked"),
    **dict.fromkeys(("messageHistoryBundle", "messageHistoryNotice"), lambda _: notice("history_shared")),
    "placeholderMessage": lambda _: on_the_phone("withheld"),
    "conditionalRevealMessage": lambda _: on_the_phone("scheduled"),
    "paymentInviteMessage": lambda _: on_the_phone("payment_invitation"),
    "splitPaymentUpdateMessage": lambda _: on_the_phone("split_payment_update"),
    "bcallMessage": lambda broadcast: on_the_phone("broadcast", broadcast.caption),
    "pinInChatMessage": _pin,
    "callLogMesssage": _call_log,  # sic
    **business.READERS,
}
