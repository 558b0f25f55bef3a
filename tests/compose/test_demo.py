"""`RECADO_BACKEND=demo docker compose up`: every service, what each can reach, the short form, and an upgrade."""

import json
import re
import shutil
import socket
import zipfile

import httpx2
import pytest

from recado_console.pages import all_pages
from recado_launcher.setup import POSTGRES_SETTINGS
from tests.compose.project import fresh_project
from tests.support.console import Visitor, finished, words_on
from tests.support.conversation import SPOKEN, VOICE_NOTE

pytestmark = pytest.mark.compose

OURS = {"gateway", "ingest", "worker", "transcriber", "flower", "guard", "mcp", "console"}
DEMO_TRANSCRIPT = "fazer uma proposta"


@pytest.fixture(scope="module")
def demo(engine, tmp_path_factory):
    with fresh_project(tmp_path_factory.mktemp("demo"), engine) as project:
        project.up(backend="demo")
        project.wait_to_read(DEMO_TRANSCRIPT, chat="Carla")
        yield project


def published(demo):
    return {
        (service, binding["HostIp"], int(binding["HostPort"]))
        for service, container in demo.containers().items()
        for bindings in (container["HostConfig"]["PortBindings"] or {}).values()
        for binding in bindings
    }


@pytest.mark.parametrize("path", ["/sse", "/mcp"])
def test_an_agent_reads_a_transcript(demo, path):
    with demo.agent(path) as agent:
        assert DEMO_TRANSCRIPT in agent.call("read_messages", chat="Carla")


def test_every_service_runs_unprivileged_turns_healthy_and_has_never_crashed(demo):
    def all_healthy():
        checks = (container["State"].get("Health") for name, container in demo.containers().items() if name != "setup")
        return all(health["Status"] == "healthy" for health in checks if health)

    demo.wait_for(all_healthy, "the health checks")
    containers = demo.containers()
    assert containers.pop("setup")["State"]["ExitCode"] == 0
    assert containers.keys() == OURS | {"postgres", "redis"}
    for name, container in containers.items():
        assert (container["State"]["Running"], container["RestartCount"]) == (True, 0), demo.log(name)
        assert container["HostConfig"]["LogConfig"]["Config"]["max-size"]
        assert demo.compose("exec", "-T", name, "id", "-u").stdout.strip() != "0"


def test_only_the_guard_has_the_gateways_socket_and_each_service_only_its_own_secrets(demo):
    def find(service, *tests):
        return demo.compose("exec", "-T", service, "find", "/data", *tests).stdout.split()

    assert {name for name in OURS if "/data/run/gateway/socket" in find(name, "-type", "s")} == {"gateway", "guard"}
    for name in OURS:
        assert find(name, "-name", "secrets") == [f"/data/{name.replace('transcriber', 'worker')}/secrets"]


def test_only_mcp_console_and_flower_are_published_and_only_on_loopback(demo):
    assert published(demo) == {(name, "127.0.0.1", demo.ports[name]) for name in ("mcp", "console", "flower")}


def test_mcp_console_and_flower_ask_for_their_secrets(demo):
    assert httpx2.get(f"{demo.url('mcp')}/sse").status_code == 401
    assert httpx2.get(demo.url("flower")).status_code == 401
    assert httpx2.get(demo.url("flower"), auth=("owner", demo.secret("owner_token"))).status_code == 200


def test_postgres_is_tuned_as_it_is_without_docker(demo):
    for name, value in POSTGRES_SETTINGS.items():
        assert demo.compose("exec", "-T", "postgres", "psql", "-Atc", f"SHOW {name}").stdout == f"{value}\n"


def test_a_message_approved_by_the_owner_goes_out_through_the_guard(demo):
    with demo.agent() as agent:
        preview = agent.call("prepare_message", chat="Carla", text="Vou levar a oferta hoje.")
    code = preview.partition("code: ")[2].split()[0]
    assert demo.recado("approve", code, "--yes", check=False).returncode == 1
    demo.recado("approve", code, "--yes", variables={"RECADO_OWNER_TOKEN": demo.secret("owner_token")})
    demo.wait_to_read("me: Vou levar a oferta hoje.", chat="Carla")


def test_the_link_in_the_log_signs_in_and_every_page_opens(demo):
    key = re.findall(rf"{demo.url('console')}/sign-in\?key=(\S+)", demo.log("console"))[-1]
    with Visitor(demo.url("console")) as owner:
        assert "Connected" in words_on(owner.post("/sign-in", data={"key": key}))
        for page in all_pages():
            assert owner.read(page.path)
        player = re.search(r'src="(/media/\d+)"', owner.get("/chats/Carla").text)[1]
        assert owner.get(player).content.startswith(b"OggS")


def test_the_console_imports_backs_up_and_restores_with_no_terminal(demo):
    export = b"[26/03/2024, 09:00:00] Carla Mendes: mandei a planta baixa\n[26/03/2024, 09:01:00] Marina Duarte: ok\n"
    with Visitor(demo.url("console")) as owner:
        owner.sign_in(demo.secret("owner_token"))
        page = finished(demo, owner, "/import", {"file": ("_chat.txt", export)}, chat="+55 41 99000-0003")
        assert "Done" in words_on(page)
        demo.wait_to_read("planta baixa", chat="Carla")
        backup = owner.post("/keeping/backup", data={"csrf": owner.csrf}).content
        assert "restored" in owner.submit("/keeping/restore", files={"file": ("b.zip", backup)}, confirmed="on").lower()
        assert "planta baixa" in owner.read("/chats/Carla")


def test_the_short_form_takes_files_in_from_any_folder(demo, tmp_path):
    (tmp_path / "here").mkdir()
    shutil.copy(VOICE_NOTE, tmp_path / "a note.ogg")
    lines = demo.recado("transcribe", "--json", "../a note.ogg", VOICE_NOTE, cwd=tmp_path / "here").stdout.splitlines()
    assert json.loads(lines[0])["file"] == "../a note.ogg"
    assert [SPOKEN in json.loads(line)["text"] for line in lines] == [True, True]

    (tmp_path / "numbers.txt").write_text("+55 41 99000-0077\n")
    demo.recado("block", "--file", "numbers.txt", cwd=tmp_path)
    assert "0077" in demo.recado("block").stdout
    demo.recado("doctor")


def test_the_short_form_imports_a_chat_export_from_a_folder(demo, tmp_path):
    (tmp_path / "_chat.txt").write_text("[25/03/2024, 14:01:00] Bruno Lima: a escritura antiga ficou no cofre\n")
    demo.recado("import", tmp_path, "--chat", "+55 41 99000-0002", "--me", "Marina Duarte")
    demo.wait_to_read("a escritura antiga", chat="Bruno")

    (tmp_path / "_chat.txt").write_text("not an export")
    assert demo.recado("import", tmp_path, check=False).returncode == 1
    assert not demo.compose("exec", "-T", "console", "find", "/tmp", "-name", "_chat.txt").stdout


def test_the_short_form_brings_files_out_and_restores_a_backup(demo, tmp_path):
    demo.recado("export", "Carla", cwd=tmp_path)
    (export,) = tmp_path.iterdir()
    demo.recado("export", "Carla", "--output", tmp_path / "named.zip")
    demo.recado("backup", "my backup.zip", cwd=tmp_path)
    for file in (export, tmp_path / "named.zip", tmp_path / "my backup.zip"):
        assert zipfile.ZipFile(file).testzip() is None
        assert file.stat().st_mode & 0o777 == 0o600
    assert "is a folder" in demo.recado("backup", tmp_path, check=False).stderr
    assert "Usage:" in demo.recado("backup", "-h", cwd=tmp_path).stdout
    demo.recado("restore", "my backup.zip", "--yes", cwd=tmp_path)
    demo.wait_to_read(DEMO_TRANSCRIPT, chat="Carla")


def test_several_transcribers_run_side_by_side(demo):
    demo.up("--scale", "transcriber=2")

    def are_both_heard():
        workers = httpx2.get(f"{demo.url('flower')}/workers?json=1", auth=("owner", password)).json()["data"]
        return sum(worker["status"] and "transcriber" in worker["hostname"] for worker in workers) == 2

    password = demo.secret("owner_token")
    demo.wait_for(are_both_heard, "two transcribers in Flower")


def test_the_assistant_runs_under_its_profile_and_reaches_a_model_on_the_host(demo):
    with socket.create_server((demo.host_address(), 0)) as model:
        url = f"http://host.docker.internal:{model.getsockname()[1]}/v1"
        variables = {"RECADO_ASSISTANT_URL": url, "RECADO_ASSISTANT_KEY": "key-of-the-model"}
        demo.compose("--profile=assistant", "up", "--detach", "--no-deps", "assistant", variables=variables)
        try:
            model.settimeout(120)
            with model.accept()[0] as connection:
                assert b"Bearer key-of-the-model" in connection.recv(4096)
            secrets = demo.compose("exec", "-T", "assistant", "find", "/data", "-path", "*/secrets/*").stdout
            assert secrets.split() == ["/data/assistant/secrets/recado_assistant_token"]
        finally:
            demo.compose("--profile=assistant", "rm", "--stop", "--force", "assistant")


def test_a_token_that_is_set_later_is_the_one_that_clients_are_told(demo):
    demo.up(agent_token="chosen-by-the-owner")
    assert "chosen-by-the-owner" in demo.recado("connect").stdout
    demo.wait_to_read(DEMO_TRANSCRIPT, chat="Carla")


def test_a_host_name_publishes_mcp_and_console_but_not_flower(demo):
    demo.up(host="nas.example")
    opened = {(name, "0.0.0.0", demo.ports[name]) for name in ("mcp", "console")}
    assert published(demo) == opened | {("flower", "127.0.0.1", demo.ports["flower"])}
    assert f"http://nas.example:{demo.ports['mcp']}" in demo.recado("connect").stdout
    headers = {"Host": f"nas.example:{demo.ports['mcp']}", "Authorization": f"Bearer {demo.secret('agent_token')}"}
    assert httpx2.get(f"{demo.url('mcp')}/api/list_chats", headers=headers).status_code == 200


def test_after_new_code_arrives_the_same_command_rebuilds_migrates_and_keeps_the_data(demo):
    (demo.folder / "shared/recado_core/db/migrations/9000_later.sql").write_text("CREATE TABLE later (id int);")
    demo.recado("block", "+55 41 99000-0088")
    before = demo.containers()
    demo.up()
    after = demo.containers()
    assert {name for name in OURS if after[name]["Image"] != before[name]["Image"]} == OURS
    demo.compose("exec", "-T", "postgres", "psql", "--dbname=recado_demo", "--command=SELECT FROM later")
    assert "0088" in demo.recado("block").stdout
    demo.wait_to_read(DEMO_TRANSCRIPT, chat="Carla")


def test_the_gpu_override_is_valid(demo):
    config = demo.compose("--file=compose.yaml", "--file=deploy/gpu.yaml", "config", "--format=json").stdout
    assert json.loads(config)["services"]["transcriber"]["deploy"]["resources"]["reservations"]["devices"]


def test_every_service_stops_when_asked_and_need_not_be_killed(demo):
    demo.compose("stop")
    assert not [name for name, container in demo.containers().items() if container["State"]["ExitCode"] not in (0, 143)]
