import os
import signal
import sys
from contextlib import ExitStack

import psycopg
import pytest
from hypothesis import HealthCheck, settings

from support.chats import Ticking
from support.doors import Local, Sidecar
from support.postgres import WithServerClock, private_server
from support.repositories import Repository
from support.transports import close_memory_transports

# A background job inherits an ignored SIGINT, and would pass that on to what we start.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """Every test runs in a scratch project, with a scratch HOME and state folder."""
    for name in [
        name
        for name in os.environ
        if name.startswith(
            (
                "LIFELOOP_",
                "XDG_",
                "GIT_",
                "CLAUDE",
                "CODEX_",
                "GEMINI_",
                "OPENCODE",
                "CURSOR_",
                "COPILOT_",
            )
        )
    ]:
        monkeypatch.delenv(name)
    folder = tmp_path / "project"
    (folder / ".git").mkdir(parents=True)
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture(autouse=True)
def _connections_end_with_the_test(project):
    """It asks for `project`, so that a request still running ends inside the scratch folders."""
    yield
    close_memory_transports()


@pytest.fixture
def repo(project):
    """The scratch project as a real repository, with one commit."""
    return Repository.with_a_commit(project)


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state" / "lifeloop"


@pytest.fixture
def local():
    return Local()


@pytest.fixture
def door():
    return Ticking()


@pytest.fixture(scope="session")
def postgres():
    with private_server() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def on_each_database(request, project, monkeypatch):
    """As `local`, with every door of the test on that database, whose clock the test moves."""
    if request.param == "sqlite":
        yield Local()
        return
    server = request.getfixturevalue("postgres")
    with server.schema(movable_clock=True) as url, psycopg.connect(url, autocommit=True) as clock:
        monkeypatch.setenv("LIFELOOP_DATABASE_URL", url)
        yield WithServerClock(clock)


@pytest.fixture
def spawn():
    with ExitStack() as stack:
        yield lambda *flags, **options: stack.enter_context(Sidecar(*flags, **options))


@pytest.fixture
def sidecar(spawn):
    return spawn()
