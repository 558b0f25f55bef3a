"""A session that is already paired."""

import functools
import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from .crypto import KeyPair, typed
from .directory import Person
from .pairing import vouch
from .ratchet import Device
from .stanza import LID, PHONE, Jid


def write_session(path: Path, owner: Person, number: int) -> Device:
    """Write the store that pairing would have left, and return the device's public keys."""
    noise, identity, signed_key = KeyPair(), KeyPair(), KeyPair()
    account = vouch(owner, identity.public)
    countersigned = b"\x06\x01" + account.details + identity.public + owner.identity.public
    row = {
        "jid": str(Jid.of(owner.phone, PHONE, number)),
        "lid": str(Jid.of(owner.lid, LID, number)),
        "registration_id": 1,
        "noise_key": noise.private,
        "identity_key": identity.private,
        "signed_pre_key": signed_key.private,
        "signed_pre_key_id": 1,
        "signed_pre_key_sig": identity.sign(typed(signed_key.public)),
        "adv_key": os.urandom(32),
        "adv_details": account.details,
        "adv_account_sig": account.accountSignature,
        "adv_account_sig_key": account.accountSignatureKey,
        "adv_device_sig": identity.sign(countersigned),
        "platform": "android",
        "push_name": owner.name,
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o600, exist_ok=False)  # never overwrite what may be a real session
    path.write_bytes(_empty_store())
    with closing(sqlite3.connect(path)) as db, db:
        marks = ", ".join("?" * len(row))
        db.execute(f"INSERT INTO whatsmeow_device ({', '.join(row)}) VALUES ({marks})", [*row.values()])
        db.execute("INSERT INTO whatsmeow_lid_map (lid, pn) VALUES (?, ?)", (owner.lid, owner.phone))
    return Device(noise.public, identity.public, signed_key.public, 1)


@functools.cache
def _empty_store() -> bytes:
    """Let the library create its own schema. Listing devices opens no connection."""
    script = """
import sys, types
sys.modules["magic"] = types.ModuleType("magic")  # it needs libmagic, and is used only to send media
from neonize.client import ClientFactory
ClientFactory.get_all_devices_from_db(sys.argv[1])
"""
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, "session.db")
        subprocess.run([sys.executable, "-c", script, store], check=True, timeout=60)
        return store.read_bytes()
