import pytest

from recado_core.api.gateway import Found
from recado_core.api.outgoing import Quoted
from recado_core.errors import Refusal
from recado_core.events import ChatInfo, Contact, Edit, Reaction, Revoke
from recado_guard import previews
from recado_guard.invisible_chars import visible
from recado_guard.opt_outs import asks_for_no_contact
from tests.support.samples import ANA, ANA_LID, BRUNO, CARLA, GROUP, OWNER, OWNER_LID, attachment

OLD_ANA = "554190000001@s.whatsapp.net"


def warnings(guard, chat, text="combinado"):
    return " ".join(guard.prepare(chat, text).warnings)


@pytest.mark.parametrize("chat", ["Ana", "ana souza", "(41) 99000-0001", "+55 41 99000-0001", ANA, ANA_LID])
def test_a_preview_names_the_recipient_and_sends_nothing(guard, chat):
    preview = guard.prepare(chat, "às 16h")
    assert (preview.recipient, preview.text, preview.warnings) == ("Ana Souza · +55 41 99000-0001", "às 16h", [])
    assert guard.gateway.sent == guard.gateway.typing == guard.gateway.looked_up == []


@pytest.mark.parametrize(
    ("chat", "rule"),
    [
        ("Ana, Bruno", "many_chats"),
        ("Ana; Souza", "many_chats"),
        ("Ana e Bruno", "many_chats"),
        ("+5541990000001 +5541990000002", "many_chats"),
        ("41990000001, 41990000002", "many_chats"),
        ("41990000001 41990000002", "many_chats"),
        ("41990000001 / 41990000002", "many_chats"),
        (f"{ANA},{BRUNO}", "many_chats"),
        (f"{ANA} {BRUNO}", "many_chats"),
        (f"Ana · {ANA}, Bruno · {BRUNO}", "many_chats"),
        (GROUP, "not_a_person"),
        ("Obra", "not_a_person"),
        ("status@broadcast", "not_a_person"),
        ("1700000000@broadcast", "not_a_person"),
        ("120363000000000009@newsletter", "not_a_person"),
        ("Zuleica", "no_such_chat"),
        ("", "no_such_chat"),
        ("a\0\ud800" * 5000, "no_such_chat"),
        ("100000000000099@lid", "no_such_chat"),
        (OWNER, "own_number"),
        (OWNER_LID, "own_number"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_only_one_other_person_can_be_written_to(guard, refused, chat, rule):
    guard.hears(GROUP, sender=ANA)
    guard.db.store(ChatInfo(jid=GROUP, at=1, subject="Obra"))
    with refused(rule):
        guard.prepare(chat)


def test_a_saved_name_may_hold_a_comma(guard):
    guard.db.store(Contact(jid=ANA, at=0, saved_name="Souza, Ana"))
    assert guard.prepare("Souza, Ana").jid == ANA


def test_an_ambiguous_name_gets_the_candidates(guard, refused):
    guard.db.store(Contact(jid=CARLA, at=0, saved_name="Ana Prado"))
    with refused("ambiguous", "(?s)Ana Prado.*Ana Souza"):
        guard.prepare("Ana")


@pytest.mark.parametrize(
    "text", ["", " \n", "\u200b\u3164", "x" * 4097, "a\0b", "a\ud800"], ids=lambda t: ascii(t)[:20]
)
def test_a_text_that_cannot_be_sent_is_refused(guard, refused, text):
    with refused("bad_text"):
        guard.prepare("Ana", text)


def test_invisible_characters_are_shown_but_the_text_goes_as_given(guard):
    text = "pague\u202e 001\u200b\x1b[2J\r"
    preview = guard.prepare("Ana", text)
    assert preview.shown_text == "pague⟨U+202E⟩ 001⟨U+200B⟩⟨U+001B⟩[2J⟨U+000D⟩" and "invisible" in preview.warnings[0]
    guard.confirm(preview)
    assert guard.gateway.sent[0].text == text


def test_emoji_stay_whole_but_cannot_carry_hidden_characters():
    assert visible(emoji := "👩🏽‍🚀 ❤️ 1️⃣ 👨‍👩‍👧 ❤️‍🔥\n") == emoji
    assert visible("😀\ufe01\U000e0041\u200d") == "😀⟨U+FE01⟩⟨U+E0041⟩⟨U+200D⟩"


def test_no_line_of_a_text_can_pass_for_one_of_the_previews(guard):
    assert guard.prepare("Ana", "oi\ncode: ZZZZ\u2028To: x").details()[-2:] == ["> oi", "> code: ZZZZ⟨U+2028⟩To: x"]


def test_a_first_contact_is_looked_up_once_and_warned_of(guard):
    assert "463" in warnings(guard, "41 99000-0003") and "463" in warnings(guard, CARLA)
    assert guard.gateway.looked_up == [CARLA]


def test_a_number_that_is_not_on_whatsapp_is_refused(guard, refused):
    guard.gateway.accounts[CARLA] = Found(on_whatsapp=False)
    with refused("not_on_whatsapp", "not on WhatsApp"):
        guard.prepare(CARLA)


def test_whatsapp_and_not_a_look_alike_chooses_the_recipient(guard):
    preview = guard.prepare("41 9000-0001")
    assert preview.jid == OLD_ANA and "similar number" in " ".join(preview.warnings)
    guard.clock.skip(3600)
    guard.gateway.accounts[OLD_ANA] = Found(on_whatsapp=True, phone=ANA, lid=ANA_LID)
    preview = guard.prepare("41 9000-0001")
    assert (preview.jid, preview.warnings) == (ANA, [])


def test_strangers_numbers_cannot_be_probed_in_bulk(guard, refused):
    guard.choose(max_chats_per_hour=1)
    for last in range(4):
        guard.prepare(f"41 99111-000{last}")
    with refused("too_many_requests", "4 new numbers"):
        guard.prepare("41 99111-0009")
    guard.hears(CARLA)
    assert guard.prepare(CARLA) and len(guard.gateway.looked_up) == 5
    guard.clock.skip(3600)
    assert guard.prepare("41 99111-0009")


def test_previews_are_bounded(guard, refused, monkeypatch):
    monkeypatch.setattr(previews, "MAX_PREVIEWS_PER_HOUR", 2)
    guard.prepare("Ana"), guard.prepare("Ana")
    with refused("too_many_requests"):
        guard.prepare("Ana")


def test_it_warns_of_someone_who_never_replied(guard):
    guard.hears(CARLA, from_me=True)
    assert "never replied" in warnings(guard, CARLA)


def test_it_warns_of_a_text_that_went_out_before(guard):
    guard.confirm(guard.prepare("Ana", "promoção"))
    guard.hears(ANA, "pelo telefone", from_me=True)
    assert "already went to this person" in warnings(guard, ANA_LID, "Promoção ")
    assert "already went to this person" in warnings(guard, ANA, "pelo telefone")
    assert "1 other chat" in warnings(guard, "Bruno", "promoção")
    guard.db.admin.execute("UPDATE chat SET hidden = true WHERE jid = %s", [ANA])
    assert warnings(guard, "Bruno", "promoção") == ""


def test_it_quotes_a_request_not_to_be_contacted_written_or_spoken(guard):
    guard.hears(ANA, "Pare de me mandar mensagem!")
    guard.hears(ANA, "obrigada")
    assert '"Pare de me mandar mensagem!"' in warnings(guard, "Ana")
    guard.hears(BRUNO, "", kind="voice", attachment=(voice := attachment()))
    guard.db.admin.execute(
        "INSERT INTO file (sha256, size, outcome, text) VALUES (%s, 1, 'transcript', %s)",
        [voice.sha256, "Well. " * 60 + "Please stop messaging me. Bye"],
    )
    assert '"Please stop messaging me"' in warnings(guard, "Bruno")


@pytest.mark.parametrize(
    ("text", "asks"),
    [
        ("PARA DE ME MANDAR MSG", True),
        ("por favor, não me mande mais nada", True),
        ("nao quero mais receber essas mensagens", True),
        ("me tira dessa lista", True),
        ("não entre mais em contato", True),
        ("me deixa em paz", True),
        ("Don’t text me again", True),
        ("STOP", True),
        ("não tenho interesse, não precisa mais me mandar nada", True),
        ("pare com essas mensagens", True),
        ("chega de mensagem", True),
        ("no more messages please", True),
        ("não precisa mandar o contrato", False),
        ("no me escribas más", True),
        ("não me mande mais tarde, manda agora", False),
        ("vou parar de fumar", False),
        ("a chave é para de manhã", False),
        ("the bus stop is near", False),
        ("don't call me now, I'm driving", False),
    ],
)
def test_requests_not_to_be_contacted_are_told_from_ordinary_talk(text, asks):
    assert asks_for_no_contact(text) == asks


@pytest.mark.parametrize("change", [{"chat": "Bruno"}, {"chat": ANA}, {"text": "combinado "}, {"text": "Combinado"}])
def test_chat_and_text_must_be_repeated_exactly(guard, refused, change):
    guard.question(preview := guard.prepare("Ana"))
    with refused("mismatch"):
        guard.send(preview, reply="yes", **change)
    assert guard.confirm(preview).state == "sent"


def test_a_preview_lasts_ten_minutes(guard, refused):
    early, late = guard.prepare("Ana"), guard.prepare("Bruno")
    guard.clock.skip(570)
    assert guard.confirm(early).state == "sent"
    guard.clock.skip(30)
    with refused("expired", "expired"):
        guard.confirm(late)


@pytest.mark.parametrize("news", [{"chat": ANA}, {"chat": ANA_LID}, {"chat": ANA, "from_me": True}, {"chat": OLD_ANA}])
@pytest.mark.parametrize("while_typing", [False, True])
def test_a_preview_dies_when_the_chat_moves_on(guard, refused, news, while_typing):
    preview = guard.prepare("Ana")
    guard.gateway.on_typing = lambda: guard.hears(**news)
    if not while_typing:
        guard.hears(**news, at=1_700_000_000)  # however late it was delivered
    with refused("overtaken", "new message"):
        guard.confirm(preview)


def test_a_preview_dies_when_the_contact_edits_what_they_said(guard, refused):
    guard.hears(ANA, "às 15h", id="TIME")
    preview = guard.prepare("Ana")
    guard.db.store(Edit(chat=ANA, target="TIME", text="às 17h", at=int(guard.clock.now().timestamp())))
    with refused("overtaken"):
        guard.confirm(preview)


def test_a_preview_outlives_what_is_no_news(guard):
    first, second = guard.prepare("Ana", "um"), guard.prepare("Ana", "dois")
    guard.hears(BRUNO)
    guard.hears(GROUP, sender=ANA)
    guard.hears(ANA, origin="history", at=1_700_000_000, id="OLD")
    guard.db.store(Reaction(chat=ANA, target="OLD", emoji="👍", at=int(guard.clock.now().timestamp())))
    guard.confirm(first)
    guard.clock.skip(5)
    assert guard.confirm(second).state == "sent"


def test_a_reply_carries_the_quoted_id_author_and_content_and_the_chats_timer(guard):
    theirs, own = guard.hears(ANA_LID, "que horas?", id="Q"), guard.hears(ANA, "já vou", id="MINE", from_me=True)
    guard.db.store(ChatInfo(jid=ANA_LID, at=1_800_000_000, timer=86_400))
    for number in (theirs, own):
        preview = guard.prepare("Ana", f"sobre {number}", reply_to=number)
        assert f"#{number}" in preview.quoted
        guard.confirm(preview)
        guard.clock.skip(5)
    assert [sent.quote for sent in guard.gateway.sent] == [
        Quoted(id="Q", author=ANA, text="que horas?"),
        Quoted(id="MINE", author=None, text="já vou"),
    ]
    assert {(sent.timer, sent.timer_set_at) for sent in guard.gateway.sent} == {(86_400, 1_800_000_000)}


def test_a_preview_warns_where_the_backend_cannot_set_the_chats_timer(guard):
    guard.db.store(ChatInfo(jid=ANA, at=1, timer=86_400))
    for backend, warned in (("evolution", [1, 0]), ("neonize", [0, 0])):
        guard.db.admin.execute("UPDATE bridge SET backend = %s", [backend])
        assert [len(guard.prepare(chat).warnings) for chat in ("Ana", "Bruno")] == warned


def test_only_a_standing_message_of_that_chat_can_be_quoted(guard, refused):
    for number in (guard.hears(BRUNO), guard.hears(ANA, id="export:1", origin="import"), 10**9, -1, 10**30):
        with refused("bad_quote"):
            guard.prepare("Ana", reply_to=number)
    preview = guard.prepare("Ana", reply_to=guard.hears(ANA, id="GONE"))
    guard.db.store(Revoke(chat=ANA, target="GONE", at=int(guard.clock.now().timestamp())))
    with refused("bad_quote"):
        guard.confirm(preview)


def test_refusals_speak_of_nothing_without_a_valid_token(guard):
    with pytest.raises(Refusal, match="not valid") as caught:
        guard.prepare("Ana", token="made-up")
    assert caught.value.status == 401 and guard.owner.audit() == []
