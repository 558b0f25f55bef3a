import os
import shutil
import subprocess
from functools import partial
from pathlib import Path

import pytest

from tests.support.project import CHECKOUT


def has_recent_node(path):
    node = shutil.which("node", path=path)
    return node and int(subprocess.check_output([node, "-p", "parseInt(process.versions.node)"])) >= 22


def run(options, *command):
    done = subprocess.run(command, capture_output=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="session")
def node_options():
    """For `subprocess`: a folder where the packages are installed, and Node.js on the path."""
    folder = CHECKOUT / ".tools/interop"
    folder.mkdir(parents=True, exist_ok=True)
    path = os.pathsep.join([str(folder / "node/bin"), str(folder / "node_modules/.bin"), os.environ["PATH"]])
    options = {"cwd": folder, "env": os.environ | {"PATH": path}, "text": True}
    if not has_recent_node(path):
        assert shutil.which("micromamba"), "Install Node.js 22 or later, or micromamba."
        run(
            options, "micromamba", "create", "--yes", "--prefix", folder / "node", "--channel=conda-forge", "nodejs>=22"
        )
    for name in ("package.json", "client.mjs"):
        shutil.copy(Path(__file__).with_name(name), folder)
    run(options, "npm", "install", "--ignore-scripts", "--no-audit", "--no-fund")
    return options


@pytest.fixture
def node(node_options):
    return partial(run, node_options)
