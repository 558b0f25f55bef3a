"""Phones' backups, built after their formats. All that is in them is invented."""

import base64
import hashlib
import os
import plistlib
import sqlite3
import struct
import zlib
from contextlib import closing

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.keywrap import aes_key_wrap

KEY = hashlib.sha256(b"an invented key").hexdigest()
WHATSAPP_DOMAIN = "AppDomainGroup-group.net.whatsapp.WhatsApp.shared"
BUSINESS_DOMAIN = "AppDomainGroup-group.net.whatsapp.WhatsAppSMB.shared"
APPLE_EPOCH = 978_307_200


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def protobuf(*fields):
    """Encode (number, value) pairs, whose values are integers, texts or bytes."""
    encoded = b""
    for number, value in fields:
        data = value.encode() if isinstance(value, str) else value
        is_number = isinstance(data, int)
        encoded += varint(number << 3 | (0 if is_number else 2)) + (
            varint(data) if is_number else varint(len(data)) + data
        )
    return encoded


def hash_of(content):
    return base64.b64encode(hashlib.sha256(content).digest()).decode()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def crypt15(plain, key=KEY, *, protection=3, checksum=True):
    iv = os.urandom(16)
    header = protobuf((1, 1), (3, protobuf((1, iv))), (4, protobuf((1, "2.26.1.1"), (3, "00"))), (6, protection))
    cipher = AESGCM(HKDF(SHA256(), 32, None, b"backup encryption").derive(bytes.fromhex(key)))
    sealed = varint(len(header)) + header + cipher.encrypt(iv, zlib.compress(plain, 1), None)
    return sealed + (hashlib.md5(sealed).digest() if checksum else b"")


class Tables:
    """A database whose tables and columns are those that its rows use, as versions of the app differ."""

    def __init__(self):
        self.tables = {}

    def add(self, table, key=None, **row):
        """Add a row, numbered in the column `key` if one is named, and return its number."""
        rows = self.tables.setdefault(table, [])
        rows.append(row | {key: len(rows) + 1} if key else row)
        return len(rows)

    def to_bytes(self):
        with closing(sqlite3.connect(":memory:")) as database:
            for table, rows in self.tables.items():
                columns = list(dict.fromkeys(name for row in rows for name in row))
                database.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
                insert = f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})"
                database.executemany(insert, ([row.get(name) for name in columns] for row in rows))
            database.commit()
            return database.serialize()


class Msgstore(Tables):
    def __init__(self):
        super().__init__()
        self.jids, self.chats, self.files = {}, {}, {}
        self.add("message", "_id", chat_row_id=-1, from_me=0, key_id="-1", timestamp=None, message_type=-1)

    def jid(self, jid):
        if jid and jid not in self.jids:
            self.jids[jid] = self.add("jid", "_id", raw_string=jid)
        return self.jids.get(jid, 0)

    def chat(self, jid, **columns):
        if jid not in self.chats:
            self.chats[jid] = self.add("chat", "_id", jid_row_id=self.jid(jid), **columns)
        return self.chats[jid]

    def message(self, chat, key_id, text, at, kind=0, sender=None, from_me=0, **related):
        """Each other keyword names a table after `message_`, and gives this message's row or rows in it."""
        columns = {"chat_row_id": self.chat(chat), "from_me": from_me, "sender_jid_row_id": self.jid(sender)}
        number = self.add(
            "message", "_id", **columns, key_id=key_id, text_data=text, timestamp=at * 1000, message_type=kind
        )
        for table, rows in related.items():
            for row in rows if isinstance(rows, list) else [rows]:
                self.add(f"message_{table}", "_id", message_row_id=number, **row)
        return number

    def file(self, path, content, **columns):
        """Put a file in the folder, and return its row of `message_media`."""
        self.files[path] = content
        return {"file_path": path, "file_hash": hash_of(content), "file_length": len(content), **columns}

    def add_on(self, parent, at, sender=None):
        author = {"from_me": int(not sender), "sender_jid_row_id": self.jid(sender)}
        return self.add("message_add_on", "_id", parent_message_row_id=parent, timestamp=at * 1000, **author)

    def write(self, folder, key=KEY):
        """Write the WhatsApp folder, with an encrypted database unless `key` is None."""
        plain = self.to_bytes()
        write(folder / f"Databases/msgstore.db{'.crypt15' if key else ''}", crypt15(plain, key) if key else plain)
        for path, content in self.files.items():
            write(folder / path, content)
        return folder


class ChatStorage(Tables):
    def __init__(self):
        super().__init__()
        self.chats = {}

    def chat(self, jid, **columns):
        if jid not in self.chats:
            self.chats[jid] = self.add("ZWACHATSESSION", "Z_PK", ZCONTACTJID=jid, **columns)
        return self.chats[jid]

    def message(self, chat, stanza_id, text, at, kind=0, sender=None, from_me=0, receipts=None, **media):
        member = sender and self.add("ZWAGROUPMEMBER", "Z_PK", ZMEMBERJID=sender)
        columns = {"ZCHATSESSION": self.chat(chat), "ZISFROMME": from_me, "ZGROUPMEMBER": member, "ZTEXT": text}
        number = self.add(
            "ZWAMESSAGE", "Z_PK", **columns, ZSTANZAID=stanza_id, ZMESSAGEDATE=at - APPLE_EPOCH, ZMESSAGETYPE=kind
        )
        if media:
            self.add("ZWAMEDIAITEM", "Z_PK", ZMESSAGE=number, **media)
        if receipts:
            self.add("ZWAMESSAGEINFO", "Z_PK", ZMESSAGE=number, ZRECEIPTINFO=receipts)


def write_itunes_backup(folder, files, password=None):
    """Write a backup of these files, given by (domain, path). Returns where each lies in it."""
    class_key, manifest, places = os.urandom(32), Tables(), {}

    def sealed(content):
        if not password:
            return content, None
        key, padding = os.urandom(32), 16 - len(content) % 16
        encrypted = (
            Cipher(algorithms.AES(key), modes.CBC(bytes(16))).encryptor().update(content + bytes([padding]) * padding)
        )
        return encrypted, struct.pack("<I", 3) + aes_key_wrap(class_key, key)

    for (domain, path), content in files.items():
        file_id = hashlib.sha1(f"{domain}-{path}".encode()).hexdigest()
        stored, key = sealed(content)
        record = {"Size": len(content), "ProtectionClass": 3} | ({"EncryptionKey": plistlib.UID(2)} if key else {})
        archived = {"$top": {"root": plistlib.UID(1)}, "$objects": ["$null", record, {"NS.data": key or b""}]}
        about = plistlib.dumps(archived, fmt=plistlib.FMT_BINARY)
        manifest.add("Files", fileID=file_id, domain=domain, relativePath=path, flags=1, file=about)
        places[domain, path] = write(folder / file_id[:2] / file_id, stored)
    index, key = sealed(manifest.to_bytes())
    write(folder / "Manifest.db", index)
    properties = {"IsEncrypted": bool(password)}
    if password:
        properties |= {"ManifestKey": key, "BackupKeyBag": _keybag(password, class_key)}
    write(folder / "Manifest.plist", plistlib.dumps(properties, fmt=plistlib.FMT_BINARY))
    return places


def _keybag(password, class_key):
    first_salt, salt = os.urandom(20), os.urandom(20)
    master = hashlib.pbkdf2_hmac(
        "sha1", hashlib.pbkdf2_hmac("sha256", password.encode(), first_salt, 100), salt, 10, 32
    )
    header = [("VERS", 4), ("TYPE", 1), ("UUID", bytes(16)), ("WRAP", 0), ("SALT", salt), ("ITER", 10)]
    header += [("DPWT", 1), ("DPIC", 100), ("DPSL", first_salt)]
    entry = [("UUID", bytes(16)), ("CLAS", 3), ("WRAP", 2), ("KTYP", 0), ("WPKY", aes_key_wrap(master, class_key))]
    values = ((tag, value.to_bytes(4) if isinstance(value, int) else value) for tag, value in header + entry)
    return b"".join(tag.encode() + len(value).to_bytes(4) + value for tag, value in values)
