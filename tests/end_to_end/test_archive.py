"""Importing, exporting, backing up, forgetting and restoring, through the CLI of the whole stack."""

import zipfile
from pathlib import Path

import pytest

from tests.support.stack import running_stack

pytestmark = pytest.mark.slow

NOTE = (Path(__file__).parents[1] / "audio/en-garden.ogg").read_bytes()
ANA, BRUNO, MARKER = "5541990000001", "5541990000002", "zebrafish"
EXPORT = f"""3/13/25, 2:30\u202fPM - Ana Souza: about the {MARKER}
3/13/25, 2:31\u202fPM - Marina: go on
3/13/25, 2:32\u202fPM - Ana Souza: PTT-20250313-WA0001.opus (file attached)
"""


def files_holding(stack, content):
    """Postgres's own files are left out: see "What can remain" in docs/privacy.md."""
    folders = [stack.home / name for name in ("gateway", "media", "transfers", "worker", "console")]
    return [path for folder in folders for path in folder.rglob("*") if path.is_file() and content in path.read_bytes()]


def test_a_chat_from_import_to_forgetting_and_a_restore_that_respects_it(tmp_path):
    with zipfile.ZipFile(source := tmp_path / "WhatsApp Chat with Ana Souza.zip", "w") as packed:
        packed.writestr("WhatsApp Chat with Ana Souza.txt", EXPORT)
        packed.writestr("PTT-20250313-WA0001.opus", NOTE)

    with running_stack() as stack:
        asked = stack.run("import", source, check=False)
        assert asked.returncode == 1 and "--chat" in asked.stderr
        assert "Imported 3 new" in stack.run("import", source, "--chat", ANA).stdout
        stack.wa.deliver(ANA, f"a live {MARKER}")
        stack.wa.deliver(BRUNO, "from Bruno")
        stack.wait_to_read("from Bruno")
        read = stack.wait_to_read("yellow flowers", chat="Ana Souza")
        assert "[2025-03-13 14:31]" in read and "me: go on" in read

        stack.run("export", ANA, "--output", tmp_path / "ana.zip")
        with zipfile.ZipFile(tmp_path / "ana.zip") as export:
            assert "yellow flowers" in export.read("messages.txt").decode()
            assert NOTE in map(export.read, export.namelist())
        backup = stack.run("backup", "-", text=False).stdout

        assert "4 messages of the chat" in stack.run("forget", "Ana Souza", "--yes").stdout
        stack.wait_for(lambda: not files_holding(stack, MARKER.encode()), "the spool to be erased", 20)
        stack.wa.deliver(BRUNO, "after the backup")
        stack.wait_to_read("after the backup")
        stack.run("restore", "-", "--yes", input=backup, text=False)

        stack.wa.deliver(BRUNO, "after the restore")
        read = stack.wait_to_read("after the restore")
        assert "from Bruno" in read and "after the backup" in read and MARKER not in read
        assert files_holding(stack, NOTE) == [] and ANA[-4:] in stack.run("block").stdout
        assert MARKER not in stack.log()
