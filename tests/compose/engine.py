"""A Docker engine for the suite: the user's own, or one made here for a machine with none and no image registry.

The one made here needs root, Debian's `docker.io`, `iptables` and `debootstrap`, and `docker-compose` (2 or newer) on
PATH. It lives in a network namespace of its own, so it touches neither the machine's firewall nor its routes. What it
builds is kept in the user's cache folder, under `recado-compose-suite`.
"""

import ctypes
import hashlib
import os
import re
import shutil
import ssl
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from platformdirs import user_cache_path

from recado_launcher.embedded_servers import copy_embedded_postgres, redis_command
from tests.support.project import CHECKOUT, uv
from tests.support.waiting import wait_for

STAND_INS = Path(__file__).with_name("stand_ins")
DEBIAN = "trixie"
_CLONE_NEWNET = 0x40000000


@contextmanager
def docker_engine():
    """Yields the environment in which `docker compose` reaches it."""
    if shutil.which("docker") and subprocess.run(["docker", "compose", "version"], capture_output=True).returncode == 0:
        yield dict(os.environ)
        return
    tools = ("docker", "dockerd", "docker-compose", "iptables", "ip", "debootstrap")
    if os.geteuid() or not all(map(shutil.which, tools)):
        pytest.fail(f"This suite needs `docker compose`, or else root and these programs: {', '.join(tools)}.")
    cache = user_cache_path("recado-compose-suite", ensure_exists=True)
    ingredients = _gather_ingredients(cache / "ingredients")
    with _own_network(), _own_engine(cache) as environment:
        _build_stand_ins(ingredients, environment)
        yield environment


def _run(*command, **options):
    subprocess.run(list(map(str, command)), check=True, **options)


def _gather_ingredients(folder):
    """All that needs the network: a small Debian, with the locked packages in uv's cache."""
    debian = folder / "debian"
    if not debian.exists():
        draft = folder / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        _run("debootstrap", "--variant=minbase", "--include=python3,ca-certificates", DEBIAN, draft)
        draft.rename(debian)
    shutil.copytree(STAND_INS, folder, dirs_exist_ok=True)
    (folder / ".dockerignore").write_text("debian")
    shutil.copy(uv(), folder / "uv")
    shutil.copy(redis_command(Path())[0], folder / "valkey-server")
    copy_embedded_postgres(folder / "postgres")
    stamp = folder / "version"
    if not stamp.exists() or stamp.read_text() != _version():
        _fill_package_cache(debian)
        stamp.write_text(_version())
    return folder


def _version():
    files = [CHECKOUT / "uv.lock", *sorted(STAND_INS.iterdir())]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


def _fill_package_cache(debian):
    """By installing the project with that Debian's own Python, so that the very same wheels are chosen."""
    with tempfile.TemporaryDirectory(dir=debian / "tmp") as name:
        project, inside = Path(name), Path("/", Path(name).relative_to(debian))
        for file in (uv(), *(CHECKOUT / name for name in ("pyproject.toml", "uv.lock", "README.md"))):
            shutil.copy(file, project)
        shutil.copy(ssl.get_default_verify_paths().cafile, project / "authorities.pem")
        for source in ("services", "shared"):
            (project / source).mkdir()
        (project / "shared/empty.py").touch()
        environment = {name: value for name, value in os.environ.items() if name != "SSL_CERT_DIR"}
        environment |= {"SSL_CERT_FILE": f"{inside}/authorities.pem", "UV_CACHE_DIR": "/var/cache/uv", "TMPDIR": "/tmp"}
        sync = [inside / "uv", "sync", "--frozen", "--no-dev", "--no-editable", "--python", "/usr/bin/python3"]
        _run("unshare", "--root", debian, "--wd", inside, "--mount-proc", *sync, "--quiet", env=environment)


@contextmanager
def _own_network():
    """For this thread, and for the threads and processes that it starts."""
    libc = ctypes.CDLL(None, use_errno=True)
    with Path("/proc/thread-self/ns/net").open() as usual:
        assert libc.unshare(_CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
        try:
            _run("ip", "link", "set", "lo", "up")
            yield
        finally:
            libc.setns(usual.fileno(), _CLONE_NEWNET)


@contextmanager
def _own_engine(cache):
    with tempfile.TemporaryDirectory(prefix="recado-engine-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        (folder / "cli-plugins").mkdir()
        (folder / "cli-plugins/docker-compose").symlink_to(shutil.which("docker-compose"))
        (folder / "daemon.json").write_text("{}")
        environment = os.environ | {"DOCKER_HOST": f"unix://{folder}/socket", "DOCKER_CONFIG": name}
        environment["DOCKER_BUILDKIT"] = "0"  # it would ask the registry about the base images
        command = ["dockerd", f"--host={environment['DOCKER_HOST']}", f"--config-file={folder}/daemon.json"]
        command += [f"--data-root={cache}/engine", f"--exec-root={folder}/exec", f"--pidfile={folder}/pid"]

        def answers():
            assert engine.poll() is None, f"dockerd has ended: see {log.name}"
            return subprocess.run(["docker", "version"], env=environment, capture_output=True).returncode == 0

        with (cache / "engine.log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as engine:
            try:
                wait_for(answers, "dockerd")
                yield environment
            finally:
                engine.terminate()


def _build_stand_ins(ingredients, environment):
    """Under the names that the real Dockerfile and compose.yaml use."""
    real_files = (CHECKOUT / "deploy/Dockerfile").read_text() + (CHECKOUT / "compose.yaml").read_text()
    debian = f"stand-in-debian:{_version()}"

    def lacks(image):
        return subprocess.run(["docker", "image", "inspect", image], env=environment, capture_output=True).returncode

    if lacks(debian):
        with subprocess.Popen(["tar", "-C", ingredients / "debian", "-c", "."], stdout=subprocess.PIPE) as tar:
            _run("docker", "import", "-", debian, stdin=tar.stdout, env=environment)
    for image, kind in re.findall(r"(?:FROM|image:) (\S*?(uv|python|postgres|redis):\S+)", real_files):
        built = f"stand-in-{kind}:{_version()}"
        if lacks(built):
            options = ["--quiet", f"--build-arg=DEBIAN={debian}", f"--target={kind}", f"--tag={built}"]
            _run("docker", "build", *options, ingredients, env=environment)
        _run("docker", "tag", built, image, env=environment)
