"""Templates, buttons, lists, products, payments and invitations: all their words, and a person's answers to them."""

from collections.abc import Callable
from typing import Any

from recado_core.events import Attachment, MediaType
from recado_gateway.convert import native_flow
from recado_gateway.convert.parts import Content, attachment_of, digest, lines, on_the_phone, price
from recado_gateway.protos import e2e

_MEDIA: dict[str, MediaType] = {
    "documentMessage": "document",
    "imageMessage": "image",
    "videoMessage": "video",
    "audioMessage": "audio",
    "productImage": "image",
    "catalogImage": "image",
}


def _form(form: str, *texts: str, parts: tuple[Any, ...] = ()) -> Content:
    """Join a message's words with the place or the file in its `parts`: a bill often has a PDF at its top."""
    fields = [(field.name, value) for part in parts for field, value in part.ListFields()]
    places = (_place(value) for name, value in fields if name == "locationMessage")
    files = (
        attachment_of(value, _MEDIA[name])
        for name, value in fields
        if name in _MEDIA and not getattr(value, "viewOnce", False)
    )
    return Content("business", lines(*places, *texts), {"form": form}, next(files, None))


def _place(place: e2e.LocationMessage) -> str:
    point = f"{place.degreesLatitude:.6f}, {place.degreesLongitude:.6f}" if place.degreesLatitude else ""
    return lines(place.name, place.address, place.comment, place.URL, point)


def _button(*words: str) -> str:
    return f"[{label}]" if (label := " ".join(filter(None, words))) else ""


def _money(money: e2e.Money) -> str:
    return price(money.currencyCode, money.value, money.offset or 1)


def _template(message: e2e.TemplateMessage) -> Content:
    if message.HasField("interactiveMessageTemplate"):
        return _interactive(message.interactiveMessageTemplate)
    if message.HasField("fourRowTemplate") and not message.HasField("hydratedTemplate"):
        return _unhydrated(message.fourRowTemplate)
    rows = message.hydratedTemplate if message.HasField("hydratedTemplate") else message.hydratedFourRowTemplate
    buttons = (_template_button(button, str.__str__) for button in rows.hydratedButtons)
    words = (rows.hydratedTitleText, rows.hydratedContentText, rows.hydratedFooterText)
    return _more_on_the_phone(_form("template", *words, *buttons, parts=(rows,)), not any(words))


def _unhydrated(rows: e2e.TemplateMessage.FourRowTemplate) -> Content:
    def read(part: e2e.HighlyStructuredMessage) -> str:
        return _structured(part).text

    buttons = (_template_button(button, read) for button in rows.buttons)
    words = map(read, (rows.highlyStructuredMessage, rows.content, rows.footer))
    return _form("template", *words, *buttons, parts=(rows,))


def _template_button(button: Any, read: Callable[[Any], str]) -> str:
    reply, link, call = button.quickReplyButton, button.urlButton, button.callButton
    return _button(*map(read, (reply.displayText, link.displayText, link.URL, call.displayText, call.phoneNumber)))


def _structured(message: e2e.HighlyStructuredMessage) -> Content:
    """Read a template by name. Unless it is hydrated, its wording is on WhatsApp's servers and only its values come."""
    if message.HasField("hydratedHsm"):
        return _template(message.hydratedHsm)
    values = (
        value.default
        or price(value.currency.currencyCode, value.currency.amount1000)
        or _date(value.dateTime.component)
        for value in message.localizableParams
    )
    return _more_on_the_phone(_form("template", message.elementName, *message.params, *values))


def _date(date: Any) -> str:
    return f"{date.year}-{date.month:02}-{date.dayOfMonth:02} {date.hour:02}:{date.minute:02}" if date.year else ""


def _more_on_the_phone(content: Content, condition: bool = True) -> Content:
    """Mark a message of which a linked device gets only a part, such as a catalogue by its id."""
    return content._replace(detail={**(content.detail or {}), "phone_only": 1}) if condition else content


def _buttons(message: e2e.ButtonsMessage) -> Content:
    buttons = (
        _button(each.buttonText.displayText, *native_flow.words_in(flow.paramsJSON, flow.name))
        for each in message.buttons
        for flow in [each.nativeFlowInfo]
    )
    form = "payment" if any(each.nativeFlowInfo.name in native_flow.PAYMENTS for each in message.buttons) else "buttons"
    return _form(form, message.text, message.contentText, message.footerText, *buttons, parts=(message,))


def _list(message: e2e.ListMessage) -> Content:
    sections = (
        lines(section.title, *(_button(row.title, row.description) for row in section.rows))
        for section in message.sections
    )
    products = (section.title for section in message.productListInfo.productSections)
    words = (message.title, message.description, message.footerText, _button(message.buttonText))
    return _more_on_the_phone(_form("list", *words, *sections, *products), message.HasField("productListInfo"))


def _interactive(message: e2e.InteractiveMessage) -> Content:
    header, flow = message.header, message.nativeFlowMessage
    inner = [_product(header.productMessage), *map(_interactive, message.carouselMessage.cards)]
    content = _form(
        "payment" if any(button.name in native_flow.PAYMENTS for button in flow.buttons) else "interactive",
        *(header.title, header.subtitle, header.bloksWidget.fallback, message.body.text, message.bloksWidget.fallback),
        message.footer.text,
        *native_flow.words_in(flow.messageParamsJSON),
        *(_button(*native_flow.words_in(button.buttonParamsJSON, button.name)) for button in flow.buttons),
        *(each.text for each in inner),
        parts=(header, message.footer),
    )
    is_fetched = any(map(message.HasField, ("shopStorefrontMessage", "collectionMessage", "bloksWidget")))
    content = _more_on_the_phone(content, is_fetched or not content.text)
    return content._replace(attachment=next(filter(None, (each.attachment for each in (content, *inner))), None))


def _answer(reply: e2e.InteractiveResponseMessage) -> Content:
    flow = reply.nativeFlowResponseMessage
    return Content("text", lines(reply.body.text, *native_flow.words_in(flow.paramsJSON, flow.name, with_keys=True)))


def _product(message: e2e.ProductMessage) -> Content:
    product, catalogue = message.product, message.catalog
    cost = price(product.currencyCode, product.salePriceAmount1000 or product.priceAmount1000)
    words = (product.title, product.description, cost, product.retailerID, product.URL)
    words_around = (catalogue.title, catalogue.description, message.body, message.footer)
    return _form("product", *words, *words_around, parts=(product, catalogue))


def _order(order: e2e.OrderMessage) -> Content:
    total = price(order.totalCurrencyCode, order.totalAmount1000)
    items = f"×{order.itemCount}" if order.itemCount else ""
    content = _form("order", order.orderTitle, order.message, items, total)
    return _with_status(content, order.OrderStatus.Name(order.status) if order.status != order.INQUIRY else "")


def _with_status(content: Content, status: str) -> Content:
    return content._replace(detail={**(content.detail or {}), "status": status.lower()}) if status else content


def _invoice(invoice: e2e.InvoiceMessage) -> Content:
    attachment = Attachment(
        media_type="document" if invoice.attachmentType == invoice.PDF else "image",
        mime=invoice.attachmentMimetype,
        sha256=digest(invoice.attachmentFileSHA256),
        enc_sha256=digest(invoice.attachmentFileEncSHA256),
        media_key=digest(invoice.attachmentMediaKey),
        direct_path=invoice.attachmentDirectPath,
    )
    return _form("invoice", invoice.note)._replace(attachment=attachment if attachment.direct_path else None)


def _note_of(payment: e2e.SendPaymentMessage | e2e.RequestPaymentMessage) -> str:
    return lines(payment.noteMessage.conversation, payment.noteMessage.extendedTextMessage.text)


def _payment_sent(payment: e2e.SendPaymentMessage) -> Content:
    return _more_on_the_phone(_form("payment", _note_of(payment)))._replace(about=payment.requestMessageKey.ID)


def _payment_request(request: e2e.RequestPaymentMessage) -> Content:
    amount = price(request.currencyCodeIso4217, request.amount1000) or _money(request.amount)
    return _form("payment", amount, _note_of(request))


def _payment_ended(request_id: str, status: str) -> Content:
    return _with_status(_form("payment"), status)._replace(about=request_id)


def _reminder(reminder: e2e.PaymentReminderMessage) -> Content:
    content = _form("payment", reminder.description, _money(reminder.amount), reminder.payeeVpa)
    ended = {
        reminder.PAID: "paid",
        reminder.CANCELLED_BY_CREATOR: "cancelled",
        reminder.STOPPED_BY_RECEIVER: "declined",
    }
    return _with_status(content, ended.get(reminder.status, ""))


def _split(bill: e2e.SplitPaymentMessage) -> Content:
    shares = (_button(_money(share.amount)) for share in bill.participants)
    return _form("payment", bill.description, _money(bill.totalAmount), *shares)


def _channel_invitation(invite: e2e.NewsletterAdminInviteMessage | e2e.NewsletterFollowerInviteMessage) -> Content:
    return _form("channel_invite", invite.newsletterName, invite.caption)


def _assistant_answer(answer: e2e.AIRichResponseMessage) -> Content:
    """Read an answer of Meta's assistant."""
    words: list[str] = []
    for part in answer.submessages:
        words += (part.messageText, part.imageMetadata.imageText, part.latexMetadata.text, part.tableMetadata.title)
        words.append("".join(block.codeContent for block in part.codeMetadata.codeBlocks))
        words += (" | ".join(row.items) for row in part.tableMetadata.rows)
        words += (lines(pin.title, pin.body) for pin in part.mapMetadata.annotations)
        words += (item.reelItem.title for item in part.contentItemsMetadata.itemsMetadata)
    return Content("text", lines(*words)) if any(words) else on_the_phone("richResponseMessage")


READERS: dict[str, Callable[[Any], Content]] = {
    "templateMessage": _template,
    "highlyStructuredMessage": _structured,
    "buttonsMessage": _buttons,
    "listMessage": _list,
    "interactiveMessage": _interactive,
    "productMessage": _product,
    "orderMessage": _order,
    "invoiceMessage": _invoice,
    "sendPaymentMessage": _payment_sent,
    "requestPaymentMessage": _payment_request,
    "declinePaymentRequestMessage": lambda refusal: _payment_ended(refusal.key.ID, "declined"),
    "cancelPaymentRequestMessage": lambda withdrawal: _payment_ended(withdrawal.key.ID, "cancelled"),
    "paymentReminderMessage": _reminder,
    "splitPaymentMessage": _split,
    "groupInviteMessage": lambda invite: _form("invite", invite.groupName, invite.caption),
    "newsletterAdminInviteMessage": _channel_invitation,
    "newsletterFollowerInviteMessageV2": _channel_invitation,
    "richResponseMessage": _assistant_answer,
    "templateButtonReplyMessage": lambda reply: Content("text", reply.selectedDisplayText or reply.selectedID),
    "buttonsResponseMessage": lambda reply: Content("text", reply.selectedDisplayText or reply.selectedButtonID),
    "listResponseMessage": lambda reply: Content(
        "text", lines(reply.title, reply.description) or reply.singleSelectReply.selectedRowID
    ),
    "interactiveResponseMessage": _answer,
}
