"""A group's members and description, and votes, through the real gateway on both backends."""

import time

from tests.fake_whatsapp.stanza import node
from tests.gateway.archive import ANA, BRUNO, stored
from tests.gateway.fake_evolution import SPELLINGS, gateway_on_evolution, record, spell
from tests.gateway.protobufs import as_message, sealed_vote
from tests.support.gateway import stopped_gateway
from tests.support.samples import ANA_LID, GROUP
from tests.support.waiting import wait_for

CARLA = "5541990000003"
MEMBERS = """SELECT user_of(jid), is_admin FROM membership JOIN chat ON id = person_id
    WHERE NOT has_left AND NOT is_self ORDER BY 1"""


def test_groups_are_filled_at_the_start_follow_changes_and_old_polls_take_votes(tmp_path, redis_url, ingest, db):
    def becomes(query, *rows):
        wait_for(lambda: db.rows(query) == list(rows), f"{rows}")

    with stopped_gateway(tmp_path, redis_url) as gateway:
        wa = gateway.wa
        group = wa.group("Obra", [ANA, BRUNO], admins=[ANA], description="Pix: a@x.example")
        gateway.start()
        becomes(MEMBERS, (ANA, True), (BRUNO, False))
        becomes("SELECT description FROM chat WHERE is_group", ("Pix: a@x.example",))

        ana, bruno, carla = map(wa.person, (ANA, BRUNO, CARLA))
        changes = [
            node("add", node("participant", jid=carla.lid_jid, phone_number=carla.phone_jid)),
            node("promote", node("participant", jid=carla.lid_jid)),
            node("remove", node("participant", jid=bruno.lid_jid)),
            node("description", node("body", b"Nova"), id="D2"),
        ]
        for n, change in enumerate(changes):
            head = {"id": f"G{n}", "participant": ana.lid_jid, "t": int(time.time())}
            wa.push(node("notification", change, from_=group, type="w:gp2", **head))
        becomes(MEMBERS, (ANA, True), (CARLA, True))
        becomes("SELECT description FROM chat WHERE is_group", ("Nova",))

        poll = {"pollCreationMessageV3": {"name": "?"}, "messageContextInfo": {"messageSecret": b"p" * 32}}
        stored(db, wa.deliver(ANA, as_message(poll), id="P", group=group))
        gateway.stop()
        for file in gateway.settings.folder("gateway").glob("message-secrets.db*"):  # as the first release lets it go
            file.unlink()
        gateway.start()
        # The message names them by phone alone, and the vote's key by LID.
        vote = sealed_vote("P", ["sim"], b"p" * 32, ana.lid_jid, bruno.lid_jid)
        vote.pollUpdateMessage.pollCreationMessageKey.ClearField("participant")
        wa.deliver(BRUNO, vote, group=group, alias=False)
        becomes("SELECT cardinality(choices) FROM vote", (1,))


def test_evolution_gives_members_a_description_their_changes_and_votes(tmp_path, redis_url, ingest, db):
    ana, bruno = (f"{phone}@s.whatsapp.net" for phone in (ANA, BRUNO))
    with gateway_on_evolution(tmp_path, redis_url) as gateway:
        fake = gateway.evolution
        members = [{"id": ANA_LID, "phoneNumber": ana, "admin": "superadmin"}, {"id": bruno, "admin": None}]
        fake.group = {"id": GROUP, "subject": "Obra", "desc": "Avisos", "participants": members}
        gateway.start()
        wait_for(lambda: db.rows(MEMBERS) == [(ANA, True), (BRUNO, False)], "the members")
        assert db.value("SELECT description FROM chat WHERE is_group") == "Avisos"

        members[1]["admin"] = "admin"
        fake.post("group-participants.update", {"id": GROUP, "participants": [bruno], "action": "promote"})
        wait_for(lambda: db.rows(MEMBERS) == [(ANA, True), (BRUNO, True)], "the promotion")
        fake.group = None
        fake.post("group-participants.update", {"id": GROUP, "participants": [{"id": bruno}], "action": "remove"})
        wait_for(lambda: db.rows(MEMBERS) == [(ANA, True)], "the removal")

        poll = {"pollCreationMessageV3": {"name": "?"}, "messageContextInfo": {"messageSecret": b"p" * 32}}
        vote = spell(sealed_vote("P", ["sim"], b"p" * 32, ana, bruno), next(iter(SPELLINGS)))
        fake.post("messages.upsert", record(GROUP, vote, participant=bruno))
        fake.post(
            "messages.upsert", record(GROUP, spell(as_message(poll), next(iter(SPELLINGS))), "P", participant=ana)
        )
        wait_for(lambda: db.rows("SELECT cardinality(choices) FROM vote") == [(1,)], "the vote")
