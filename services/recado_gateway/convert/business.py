"""Templates, buttons, lists, products, payments and invitations: all their words, and a person's answers to them."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from recado_core.events import LAST_TIME, Attachment, MediaType
from recado_gateway.convert.parts import Content, attachment_of, lines
from recado_gateway.protos import e2e

_HEADER_MEDIA: dict[str, MediaType] = {"documentMessage": "document", "imageMessage": "image", "videoMessage": "video"}
_BUTTON_WORDS = ("display_text", "title", "url", "copy_code", "phone_number")


def _form(form: str, *texts: str, header: Any = None) -> Content:
    return Content("business", lines(*texts), {"form": form}, _attachment_in(header) if header else None)


def _attachment_in(header: Any) -> Attachment | None:
    """A bill often comes as a template with a PDF at its top."""
    for name, media_type in _HEADER_MEDIA.items():
        if header.HasField(name):
            return attachment_of(getattr(header, name), media_type)
    return None


def _button(*words: str) -> str:
    return f"[{label}]" if (label := " ".join(filter(None, words))) else ""


def _price(currency: str, thousandths: int) -> str:
    return " ".join((currency, f"{thousandths / 1000:.2f}")).strip() if thousandths else ""


def _template(message: e2e.TemplateMessage) -> Content:
    if message.HasField("interactiveMessageTemplate"):
        return _interactive(message.interactiveMessageTemplate)
    rows = message.hydratedTemplate if message.HasField("hydratedTemplate") else message.hydratedFourRowTemplate
    buttons = (
        _button(
            button.quickReplyButton.displayText,
            *(button.urlButton.displayText, button.urlButton.URL),
            *(button.callButton.displayText, button.callButton.phoneNumber),
        )
        for button in rows.hydratedButtons
    )
    words = (rows.hydratedTitleText, rows.hydratedContentText, rows.hydratedFooterText)
    return _form("template", *words, *buttons, header=rows)


def _structured(message: e2e.HighlyStructuredMessage) -> Content:
    """Unless it is hydrated, its wording is on WhatsApp's servers, and only the blanks' values come."""
    if message.HasField("hydratedHsm"):
        return _template(message.hydratedHsm)
    return _form("template", message.elementName, *message.params)


def _buttons(message: e2e.ButtonsMessage) -> Content:
    buttons = (_button(button.buttonText.displayText) for button in message.buttons)
    return _form("buttons", message.text, message.contentText, message.footerText, *buttons, header=message)


def _list(message: e2e.ListMessage) -> Content:
    rows = (_button(row.title, row.description) for section in message.sections for row in section.rows)
    return _form("list", message.title, message.description, message.footerText, *rows)


def _interactive(message: e2e.InteractiveMessage) -> Content:
    header = message.header
    buttons = (_button(*_words_in(button.buttonParamsJSON)) for button in message.nativeFlowMessage.buttons)
    cards = (_interactive(card).text for card in message.carouselMessage.cards)
    words = (header.title, header.subtitle, message.body.text, message.footer.text)
    return _form("interactive", *words, *buttons, *cards, header=header)


def _words_in(parameters: str) -> Iterable[str]:
    with suppress(ValueError, AttributeError, RecursionError):
        values = map(json.loads(parameters).get, _BUTTON_WORDS)
        # JSON can spell half a surrogate pair, which nothing after us could store.
        return [value.encode(errors="replace").decode() for value in values if isinstance(value, str)]
    return ()


def _product(message: e2e.ProductMessage) -> Content:
    product = message.product
    price = _price(product.currencyCode, product.salePriceAmount1000 or product.priceAmount1000)
    return _form("product", product.title, product.description, price, product.URL, message.body, message.footer)


def _order(order: e2e.OrderMessage) -> Content:
    return _form("order", order.orderTitle, order.message, _price(order.totalCurrencyCode, order.totalAmount1000))


def _note_of(payment: e2e.SendPaymentMessage | e2e.RequestPaymentMessage) -> str:
    return lines(payment.noteMessage.conversation, payment.noteMessage.extendedTextMessage.text)


def _payment_request(request: e2e.RequestPaymentMessage) -> Content:
    return _form("payment", _price(request.currencyCodeIso4217, request.amount1000), _note_of(request))


def _event(event: e2e.EventMessage) -> Content:
    place = event.location
    words = lines(event.name, place.name, place.address, event.description, event.joinLink)
    times = {"start": event.startTime, "end": event.endTime, "cancelled": int(event.isCanceled)}
    return Content("event", words, {name: value for name, value in times.items() if 0 < value <= LAST_TIME})


READERS: dict[str, Callable[[Any], Content]] = {
    "templateMessage": _template,
    "highlyStructuredMessage": _structured,
    "buttonsMessage": _buttons,
    "listMessage": _list,
    "interactiveMessage": _interactive,
    "productMessage": _product,
    "orderMessage": _order,
    "invoiceMessage": lambda invoice: _form("invoice", invoice.note),
    "sendPaymentMessage": lambda payment: _form("payment", _note_of(payment)),
    "requestPaymentMessage": _payment_request,
    "eventMessage": _event,
    "groupInviteMessage": lambda invite: _form("invite", invite.groupName, invite.caption),
    "templateButtonReplyMessage": lambda reply: Content("text", reply.selectedDisplayText or reply.selectedID),
    "buttonsResponseMessage": lambda reply: Content("text", reply.selectedDisplayText or reply.selectedButtonID),
    "listResponseMessage": lambda reply: Content("text", lines(reply.title, reply.description)),
    "interactiveResponseMessage": lambda reply: Content("text", reply.body.text),
}
