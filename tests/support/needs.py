"""What a test needs from the machine. Lacking it is a skip for a user, and a failure in CI."""

import os
import shutil
import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]
_SAMPLES = os.environ.get("LIFELOOP_SAMPLES") and os.path.abspath(os.environ["LIFELOOP_SAMPLES"])
_NODE_MODULES = REPOSITORY / "tests/node_modules"


def need(present, reason):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {reason}")


def program(name):
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:/sbin")
    need(found, f"the program {name}")
    return found


def linux():
    need(sys.platform == "linux", "Linux")


def sample(name):
    need(_SAMPLES and Path(_SAMPLES, name).exists(), f"{name} in $LIFELOOP_SAMPLES")
    return Path(_SAMPLES, name)


def node_package(name):
    program("node")
    need((_NODE_MODULES / name).is_dir(), f"{name}: run `npm install --prefix tests`")
    return _NODE_MODULES / name
