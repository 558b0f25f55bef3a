"""The real guard learns hidden and forgotten numbers' LIDs from the real library."""

import pytest

from recado_core import archive
from recado_core.archive.forgetting import forget
from recado_core.archive.people import find_or_add
from recado_core.db.connection import open_pool
from recado_core.people.tokens import act_as, digest_of, set_main_token
from recado_guard.context import Clock, Dependencies
from recado_guard.gateway import GatewayClient
from recado_guard.lid_look_ups import LidLookUps
from tests.gateway.archive import ANA, BRUNO, stored, texts
from tests.support.servers import AGENT_TOKEN

CARLA = "5541990000003"


@pytest.fixture
def look_ups(gateway, db):
    with open_pool(db.url("guard")) as pool:
        yield LidLookUps(Dependencies(pool, GatewayClient(gateway.settings.socket("gateway")), Clock()))


def add_chat(db, digits):
    with archive.writing(db.admin):
        (chat_id,) = find_or_add(db.admin, [f"{digits}@s.whatsapp.net"]).ids.values()
    return chat_id


def hide(db, digits):
    db.admin.execute("UPDATE chat SET hidden = true WHERE id = %s", [add_chat(db, digits)])


def test_a_first_message_by_lid_alone_is_never_readable_and_look_ups_keep_to_the_limit(gateway, db, look_ups):
    wa, agent = gateway.wa, db.connect("mcp")
    set_main_token(db.admin, AGENT_TOKEN)
    act_as(agent, digest_of(AGENT_TOKEN))

    def readable():
        return [row.text for row in agent.execute("SELECT text FROM message")]

    wa.person("554190000001", dialled_as=[ANA])  # registered without the ninth digit
    hide(db, ANA)
    forget(db.admin, add_chat(db, CARLA))
    wa.deliver(CARLA, "de antes", at=1_700_000_000, lid=True, alias=False)
    stored(db, wa.deliver("554190000001", "segredo", lid=True, alias=False))
    stored(db, wa.deliver(BRUNO, "outro cliente", lid=True, alias=False))
    assert readable() == [] and agent.execute("TABLE withholding").fetchone()[0]

    cursor = agent.execute("SELECT change FROM archive_head").fetchone().change
    assert [look_ups.look_up_next() for _ in range(3)] == [True, True, False]
    assert readable() == ["outro cliente"] and texts(db) == ["segredo", "outro cliente"]
    assert agent.execute("SELECT text FROM message WHERE change > %s", [cursor]).fetchall() == [("outro cliente",)]
    assert not agent.execute("TABLE withholding").fetchone()[0]

    for n in range(20):
        hide(db, f"55419911100{n:02}")
    while look_ups.look_up_next():
        pass
    assert sum(bool(each.find("usync")) for each in wa.heard("iq", xmlns="usync")) == 18
    db.admin.execute("UPDATE look_up SET at = at - interval '1 hour'")
    assert look_ups.look_up_next()
