"""Each kind of content reads the same live and from history."""

import pytest

from recado_core.events import Attachment, Quote
from tests.gateway.protobufs import KEYS, from_history, live, only, row, wrapped
from tests.support.samples import ANA, BRUNO_LID


@pytest.fixture(params=["live", "history"])
def read(request):
    return live if request.param == "live" else lambda content: from_history(row(content))


CARD = {
    "displayName": "João",
    "vcard": "BEGIN:VCARD\r\nitem1.TEL;waid=55419:+55 41 9\r\nEMAIL:j@x.example\r\nEND:VCARD",
}
POLL = {"name": "Quando?", "options": [{"optionName": "sábado"}, {"optionName": "domingo"}]}
TEMPLATE = {
    "hydratedContentText": "Sua fatura",
    "hydratedButtons": [{"urlButton": {"displayText": "Pagar", "URL": "https://x.example"}}],
}
FLOW = {"buttons": [{"buttonParamsJSON": '{"display_text": "Sim", "id": "1"}'}, {"buttonParamsJSON": "[not json"}]}


@pytest.mark.parametrize(
    ("content", "kind", "text", "detail"),
    [
        ("olá", "text", "olá", None),
        (
            {"conversation": "", "imageMessage": {"caption": "tira a parte circulada"}},
            "photo",
            "tira a parte circulada",
            None,
        ),
        ({"audioMessage": {"PTT": True}}, "voice", "", None),
        ({"audioMessage": {}}, "audio", "", None),
        ({"videoMessage": {"caption": "kk", "gifPlayback": True}}, "video", "kk", {"style": "gif"}),
        ({"ptvMessage": {}}, "video", "", {"style": "round"}),
        ({"stickerMessage": {"emojis": "🎉"}}, "sticker", "🎉", None),
        ({"albumMessage": {"expectedImageCount": 4}}, "album", "", {"photos": 4, "videos": 0}),
        (
            {
                "imageMessage": {},
                "messageContextInfo": {
                    "messageAssociation": {"associationType": "MEDIA_ALBUM", "parentMessageKey": {"ID": "A"}}
                },
            },
            "photo",
            "",
            {"album": "A"},
        ),
        (
            {
                "locationMessage": {
                    "degreesLatitude": -25.4,
                    "degreesLongitude": -49.25,
                    "name": "Casa",
                    "address": "Rua 1",
                }
            },
            "location",
            "Casa\nRua 1",
            {"latitude": "-25.4", "longitude": "-49.25"},
        ),
        ({"liveLocationMessage": {}}, "location", "", {"latitude": "0.0", "longitude": "0.0", "live": 1}),
        ({"contactMessage": CARD}, "contact", "João: +55 41 9, j@x.example", {"count": 1}),
        (
            {"contactsArrayMessage": {"contacts": [{"displayName": "A"}, {"displayName": "B"}]}},
            "contact",
            "A\nB",
            {"count": 2},
        ),
        ({"pollCreationMessageV3": POLL}, "poll", "Quando?\nsábado\ndomingo", {"options": 2}),
        (
            wrapped({"pollCreationMessage": POLL}, "pollCreationMessageV4"),
            "poll",
            "Quando?\nsábado\ndomingo",
            {"options": 2},
        ),
        ({"pinInChatMessage": {"type": "PIN_FOR_ALL"}}, "notice", "", {"notice": "pinned"}),
        (
            {"callLogMesssage": {"isVideo": True, "durationSecs": 9}},
            "call",
            "",
            {"video": 1, "outcome": "answered", "seconds": 9},
        ),
        (
            {"templateMessage": {"hydratedTemplate": TEMPLATE}},
            "business",
            "Sua fatura\n[Pagar https://x.example]",
            {"form": "template"},
        ),
        (
            {"highlyStructuredMessage": {"elementName": "code", "params": ["123"]}},
            "business",
            "code\n123",
            {"form": "template", "phone_only": 1},
        ),
        (
            {"buttonsMessage": {"contentText": "Vem?", "buttons": [{"buttonText": {"displayText": "Vou"}}]}},
            "business",
            "Vem?\n[Vou]",
            {"form": "buttons"},
        ),
        (
            {"listMessage": {"title": "Menu", "sections": [{"rows": [{"title": "Boleto"}]}]}},
            "business",
            "Menu\n[Boleto]",
            {"form": "list"},
        ),
        (
            {"interactiveMessage": {"body": {"text": "Ok?"}, "nativeFlowMessage": FLOW}},
            "business",
            "Ok?\n[Sim]",
            {"form": "interactive"},
        ),
        (
            {"productMessage": {"product": {"title": "Tinta", "currencyCode": "BRL", "priceAmount1000": 89_900}}},
            "business",
            "Tinta\nBRL 89.90",
            {"form": "product"},
        ),
        (
            {"eventMessage": {"name": "Visita", "startTime": 1_790_000_000}},
            "event",
            "Visita",
            {"start": 1_790_000_000},
        ),
        ({"buttonsResponseMessage": {"selectedDisplayText": "Vou"}}, "text", "Vou", None),
        ({"listResponseMessage": {"title": "Boleto"}}, "text", "Boleto", None),
        ({"placeholderMessage": {}}, "unknown", "", {"type": "withheld", "phone_only": 1}),
        ("", "unknown", "", {"type": "conversation"}),
        (wrapped("fundo", "associatedChildMessage", "ephemeralMessage", "deviceSentMessage"), "text", "fundo", None),
    ],
)
def test_a_kind_keeps_its_words_and_details(read, content, kind, text, detail):
    message = only(read(content))
    assert (message.kind, message.text, message.detail) == (kind, text, detail)


def test_a_captioned_document_keeps_its_caption_name_and_keys(read):
    document = KEYS | {"caption": "segue", "fileName": "../../x.pdf", "mimetype": "application/pdf", "fileLength": 9}
    message = only(read(wrapped({"documentMessage": document}, "documentWithCaptionMessage")))
    assert message.text == "segue"
    assert message.attachment == Attachment(
        media_type="document",
        mime="application/pdf",
        file_name="../../x.pdf",
        size=9,
        sha256=b"s" * 32,
        enc_sha256=b"e" * 32,
        media_key=b"k" * 32,
        direct_path="/v/a.enc?oh=1",
    )


def test_a_bill_at_the_top_of_a_template_can_be_fetched(read):
    template = TEMPLATE | {"documentMessage": KEYS | {"fileName": "fatura.pdf"}}
    assert only(read({"templateMessage": {"hydratedTemplate": template}})).attachment.file_name == "fatura.pdf"


def test_a_reply_keeps_its_quote_mentions_forwarding_and_timer(read):
    context = {
        "stanzaID": "Q",
        "participant": ANA.replace("@", ":3@"),
        "quotedMessage": {"imageMessage": {"caption": "a planta"}},
        "mentionedJID": [BRUNO_LID, "nonsense"],
        "isForwarded": True,
        "expiration": 86_400,
    }
    message = only(read({"extendedTextMessage": {"text": "essa", "contextInfo": context}}))
    assert message.quote == Quote(id="Q", sender=ANA, text="a planta")
    assert (message.mentions, message.forwarded, message.expires_in) == ([BRUNO_LID], True, 86_400)


@pytest.mark.parametrize(
    "content",
    [
        wrapped({"imageMessage": KEYS | {"caption": "segredo"}}, "ephemeralMessage", "viewOnceMessageV2"),
        {"audioMessage": KEYS | {"viewOnce": True}},
    ],
)
def test_view_once_media_leaves_only_a_placeholder_even_when_quoted(read, content):
    message = only(read(content))
    assert (message.kind, message.text, message.attachment) == ("view_once", "", None)
    reply = {"extendedTextMessage": {"text": "vi", "contextInfo": {"stanzaID": "Q", "quotedMessage": content}}}
    assert only(read(reply)).quote.text == ""


@pytest.mark.parametrize(
    "content",
    [
        {"senderKeyDistributionMessage": {"groupID": "g"}},
        {"protocolMessage": {"type": "APP_STATE_SYNC_KEY_SHARE", "appStateSyncKeyShare": {"keys": [{}]}}},
        {"protocolMessage": {"key": {"ID": "no type is not a deletion"}}},
        {"messageContextInfo": {"messageSecret": b"x" * 32}},
        {"imageMessage": {}, "messageContextInfo": {"messageAssociation": {"associationType": "HD_IMAGE_DUAL_UPLOAD"}}},
    ],
)
def test_keys_and_other_machinery_become_nothing(read, content):
    assert read(content) == []
