import os
import sys
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from support.doors import Local, Sidecar

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """Every test runs in a scratch project, with a scratch HOME and state folder."""
    for name in [name for name in os.environ if name.startswith(("LIFELOOP_", "XDG_"))]:
        monkeypatch.delenv(name)
    folder = tmp_path / "project"
    (folder / ".git").mkdir(parents=True)
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state" / "lifeloop"


@pytest.fixture
def local():
    return Local()


@pytest.fixture
def spawn():
    with ExitStack() as stack:
        yield lambda *flags, **options: stack.enter_context(Sidecar(*flags, **options))


@pytest.fixture
def sidecar(spawn):
    return spawn()
