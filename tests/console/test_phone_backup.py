"""Importing a phone's backup from the console, and through ./recado. All samples are invented."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.console import Visitor, words_on
from tests.support.phone_backups import KEY, WHATSAPP_DOMAIN, ChatStorage, Msgstore, write, write_itunes_backup
from tests.support.samples import ANA
from tests.support.waiting import wait_for

AT, PASSWORD, PRIVATE = 1_743_958_865, "uma senha longa", b"of another app"
WRAPPER = Path(__file__).parents[2] / "recado"
# Stands in for `docker compose exec`: it runs the program here, and notes its arguments and what tar is handed.
DOCKER = """#!/bin/sh
shift 2
while :; do case $1 in -T) shift ;; --env) shift 2 ;; --workdir) cd "$2" 2>/dev/null; shift 2 ;; *) break ;; esac; done
shift
echo "$*" >>"$CARRIED"
case $* in *"tar -xf"*) tee -a "$CARRIED" | "$@" ;; *) exec "$@" ;; esac
"""


def android(folder):
    phone = Msgstore()
    phone.message(ANA, "A", "bom dia", AT, 2, media=phone.file("Media/WhatsApp Voice Notes/PTT-1.opus", b"OggS"))
    write(folder / "Media/.Statuses/a.jpg", PRIVATE)
    return phone.write(folder), KEY


def iphone(folder):
    phone = ChatStorage()
    phone.message(ANA, "A", "bom dia", AT, 3, ZMEDIALOCALPATH="Media/a.opus")
    own = {
        (WHATSAPP_DOMAIN, "ChatStorage.sqlite"): phone.to_bytes(),
        (WHATSAPP_DOMAIN, "Message/Media/a.opus"): b"OggS",
    }
    places = write_itunes_backup(folder, own | {("HomeDomain", "sms.db"): b""}, PASSWORD)
    places["HomeDomain", "sms.db"].write_bytes(PRIVATE)
    return folder, PASSWORD


@pytest.fixture
def owner(archive_services):
    with Visitor(archive_services.console.url) as visitor:
        yield visitor.sign_in()


def settled(owner, response):
    return wait_for(lambda: "Working on it" not in (words := owner.read(response.url)) and words, "the job")


def assert_imported(archive_services, secret):
    assert archive_services.texts() == ["bom dia"]
    assert archive_services.db.value("SELECT count(*) FROM file WHERE on_disk") == 1
    assert archive_services.tables_holding(secret) == archive_services.transfers() == []


def test_a_wrong_key_is_not_kept_and_the_right_one_leads_to_a_preview(archive_services, owner, tmp_path):
    file = android(tmp_path)[0] / "Databases/msgstore.db.crypt15"
    fields, files = {"csrf": owner.csrf, "back": "/import"}, {"file": (file.name, file.read_bytes())}
    wrong = KEY[::-1]

    refused = owner.post("/import", data=fields | {"secret": wrong}, files=files, follow_redirects=False)
    assert archive_services.tables_holding(wrong) == archive_services.transfers() == []
    page = owner.get(refused.headers["location"])
    assert "This key does not open" in words_on(page)
    assert wrong not in page.text

    asked = owner.post("/import", data=fields | {"secret": KEY}, files=files)
    assert "This backup holds messages: 1" in settled(owner, asked)
    assert archive_services.tables_holding(KEY) == archive_services.texts() == []
    assert "Imported 1 new" in settled(owner, owner.post(asked.url, data=fields | {"choice": "yes"}))


@pytest.mark.parametrize("make", [android, iphone])
def test_the_server_picks_whatsapps_files_from_a_folders_list(archive_services, owner, tmp_path, make):
    folder, secret = make(tmp_path / "phone")
    files = {str(path.relative_to(tmp_path)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    def post(url, contents):
        body = (
            json.dumps([[path, len(it)] for path, it in contents.items()]).encode()
            + b"\n"
            + b"".join(contents.values())
        )
        return owner.post(url, data={"csrf": owner.csrf, "secret": secret}, files={"file": ("phone", body)})

    needed = post("/import/folder/needed", {path: it * ("Manifest" in path) for path, it in files.items()}).json()
    assert [files[path] for path in files.keys() - needed] == [PRIVATE]
    asked = post("/import/folder", {path: files[path] for path in needed})
    settled(owner, asked)
    settled(owner, owner.post(asked.url, data={"csrf": owner.csrf, "choice": "yes"}))
    assert_imported(archive_services, secret)


@pytest.mark.skipif(not Path("/dev/shm").is_dir(), reason="the container's Linux is played by this machine")
@pytest.mark.parametrize("make", [android, iphone])
def test_the_docker_wrapper_carries_in_whatsapps_files_alone(archive_services, tmp_path, make):
    folder, secret = make(tmp_path / "my phone")
    write(tmp_path / "bin/docker", DOCKER).chmod(0o700)
    path = os.pathsep.join([str(tmp_path / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = (
        os.environ | archive_services.console.environment | {"PATH": path, "CARRIED": str(tmp_path / "carried")}
    )
    command = [WRAPPER, "import", folder.name, "--yes", f"--key-file={write(tmp_path / 'key', secret)}"]

    done = subprocess.run(
        command, env=environment, cwd=tmp_path, capture_output=True, text=True, stdin=subprocess.DEVNULL
    )

    assert done.returncode == 0, done.stderr
    assert_imported(archive_services, secret)
    carried = (tmp_path / "carried").read_bytes()
    assert b"Manifest.db" in carried or b"PTT-1.opus" in carried
    assert PRIVATE not in carried
    assert secret.encode() not in carried


@pytest.mark.browser
@pytest.mark.parametrize("make", [android, iphone])
def test_a_folder_is_imported_from_a_browser(archive_services, tmp_path, make):
    from playwright.sync_api import sync_playwright

    folder, secret = make(tmp_path / "phone")
    with Visitor(archive_services.console.url) as owner, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        cookies = owner.sign_in().cookies.items()
        page.context.add_cookies(
            [{"name": name, "value": value, "url": str(owner.base_url)} for name, value in cookies]
        )
        page.goto(f"{archive_services.console.url}/import")
        for typed, expected in (("0" * 64, "does not open"), (secret, "This backup holds")):
            page.set_input_files("[webkitdirectory]", folder)
            page.fill("[name=secret]", typed)
            page.click(".phone-backup button")
            page.get_by_text(expected).wait_for()
        page.check("[name=choice]")
        page.click("text=Continue")
        page.get_by_text("Imported 1 new").wait_for()
    assert_imported(archive_services, secret)
