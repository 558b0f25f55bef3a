"""chat_info, and what list_chats says of a chat's state and of people in groups."""

import time

import pytest

from recado_core import archive
from recado_core.events import LAST_TIME, Alias, ChatFlags, ChatInfo, Contact, Members
from tests.gateway.protobufs import NOW, from_history, row
from tests.support.reading import hide, notes, pages
from tests.support.samples import ANA, ANA_LID, BRUNO, BRUNO_LID, CARLA, GROUP, OWNER, message

OTHER = "120363000000000002@g.us"


@pytest.fixture
def group(db):
    members = [{"userJID": jid, "rank": int(jid == BRUNO)} for jid in (OWNER, ANA_LID, BRUNO, CARLA)]
    said = row("oi", participant=ANA, at=NOW - 100)
    db.store(*from_history(said, chat=GROUP, participant=members, description="Pix: a@x.example\nNote: [x]"))
    db.store(Contact(jid=CARLA, at=1, push_name="Carla"))


def listed(mcp_service, chat="Obra", key="members"):
    return [(each["chat"]["label"], each["is_admin"]) for each in mcp_service.json("chat_info", chat=chat)[key]]


def test_a_group_gives_its_description_admins_and_members_in_one_call(mcp_service, group):
    assert mcp_service.text("chat_info", chat="Obra").splitlines()[1:] == [
        "1 message · first 2026-09-21 11:11 · last 2026-09-21 11:11",
        r"[description] Pix: a@x.example ⏎ Note: \[x]",
        "4 members · 1 admin",
        "- Bruno Lima · +55 41 99000-0002 · admin",
        "- me · +55 41 99000-0000",
        "- Ana Souza · +55 41 99000-0001",
        "- ~Carla · +55 41 99000-0003",
    ]


def test_changes_and_later_lists_keep_it_current_and_older_ones_do_not_undo_them(mcp_service, db, group):
    db.store(Members(jid=GROUP, at=NOW, left=[BRUNO_LID], joined=["7@lid"]), Alias(phone=BRUNO, lid=BRUNO_LID))
    db.store(Members(jid=GROUP, at=NOW - 10, everyone=[OWNER, ANA, BRUNO]))
    assert listed(mcp_service) == [("me", False), ("Ana Souza", False), ("7@lid", False)]
    db.store(Members(jid=GROUP, at=NOW + 10, everyone=[OWNER, ANA, BRUNO], admins=[ANA]))
    db.store(Members(jid=GROUP, at=NOW + 5, joined=[CARLA]), ChatInfo(jid=GROUP, at=NOW, description=""))
    assert listed(mcp_service) == [("Ana Souza", True), ("me", False), ("Bruno Lima", False)]
    assert mcp_service.json("chat_info", chat="Obra")["description"] == ""


def test_a_person_has_the_visible_groups_that_the_owner_is_still_in(mcp_service, db, group):
    db.store(ChatInfo(jid=OTHER, at=0, subject="Antigo"), message(OTHER, sender=BRUNO))
    assert listed(mcp_service, "Bruno", "shared_groups") == [("Antigo (group)", False), ("Obra (group)", True)]
    assert "has not given" in notes(mcp_service.text("chat_info", chat="Antigo"))
    assert listed(mcp_service, "Antigo") == [("Bruno Lima", False)]
    hide(db, OTHER)
    assert listed(mcp_service, "Bruno", "shared_groups") == [("Obra (group)", True)]
    db.store(Members(jid=GROUP, at=NOW, left=[OWNER]))
    assert listed(mcp_service, "Bruno", "shared_groups") == []
    assert "no longer in" in notes(mcp_service.text("chat_info", chat="Obra"))


def test_a_hidden_member_is_counted_and_not_named(mcp_service, db, group):
    hide(db, BRUNO)
    answer = mcp_service.json("chat_info", chat="Obra")
    assert (answer["member_count"], len(answer["members"])) == (4, 3)
    assert "Bruno" not in str(answer) and "0002" not in str(answer)


def test_a_scoped_token_learns_only_who_speaks_in_its_group(mcp_service, db, group):
    db.store(ChatInfo(jid=OTHER, at=0, subject="Outro"), Members(jid=OTHER, at=NOW, everyone=[ANA]))
    answer = mcp_service.json("chat_info", token=mcp_service.new_token("obra", [GROUP]), chat="Obra")
    assert [each["chat"]["label"] for each in answer["members"]] == ["me", "Ana Souza"]
    assert "Not named: 2, of whom admins: 1." in answer["text"]
    shared = mcp_service.json("chat_info", token=mcp_service.new_token("ana", [ANA, GROUP]), chat="Ana")[
        "shared_groups"
    ]
    assert [each["chat"]["jid"] for each in shared] == [GROUP]


def test_someone_known_only_from_a_group_is_found_unless_that_group_is_hidden(mcp_service, db, group):
    db.store(message(GROUP, sender="5541991000040@s.whatsapp.net"))
    db.store(Contact(jid="5541991000040@s.whatsapp.net", at=1, push_name="Simone"))
    for query, number in (("Simone", "99100-0040"), ("99100-0040", "99100-0040"), ("carla", "99000-0003")):
        assert mcp_service.text("list_chats", query=query).endswith(f"{number} · known only from a group")
    hide(db, GROUP)
    for name in ("Simone", "Carla"):
        assert mcp_service.json("list_chats", query=name)["chats"] == []
    for typed in ("Simone", "Carla", "99100-0040", CARLA):
        assert [mcp_service.post(tool, chat=typed).status_code for tool in ("chat_info", "read_messages")] == [404, 404]


def test_someone_forgotten_does_not_come_back_with_the_next_list(mcp_service, db, group):
    with archive.writing(db.admin):
        archive.forget(db.admin, db.value("SELECT chat_id FROM address WHERE jid = %s", [CARLA]))
    db.store(Members(jid=GROUP, at=int(time.time()) + 5, everyone=[OWNER, CARLA]))
    assert listed(mcp_service) == [("me", False)]


def test_the_largest_group_comes_in_pages_within_the_budget(mcp_service, db):
    jids = [f"55419800{n:05}@s.whatsapp.net" for n in range(1024)]
    db.store(Members(jid=GROUP, at=NOW, everyone=jids), ChatInfo(jid=GROUP, at=NOW, description="[" * 9000))
    db.store(*(Contact(jid=jid, at=0, saved_name="[" * 200) for jid in jids))
    answers = pages(mcp_service, "chat_info", chat="Obra")
    assert len({line for answer in answers for line in answer.splitlines() if line.startswith("- ")}) == 1024
    assert max(map(len, answers)) < 20_000


def test_the_list_of_chats_shows_archived_pinned_and_muted(mcp_service, db):
    db.store(message(ANA, at=NOW), message(BRUNO, at=NOW - 1), message(CARLA, at=NOW - 2))
    db.store(
        ChatFlags(jid=ANA, at=NOW, pinned=True, muted_until=NOW),
        ChatFlags(jid=BRUNO, at=NOW, archived=True, muted_until=LAST_TIME),
        ChatFlags(jid=CARLA, at=NOW, muted_until=4_000_000_000),
    )
    states = [line.split(" · last ")[1][19:] for line in mcp_service.text("list_chats").splitlines()[1:]]
    assert states == ["pinned", "archived · muted", "muted until 2096-10-02 04:06"]
