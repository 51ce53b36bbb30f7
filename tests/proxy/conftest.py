import sqlite3
from contextlib import ExitStack, closing

import httpx
import openai
import pytest

from support.backend import WAIT_S, RunningProxy, ScriptedBackend


@pytest.fixture(autouse=True)
def _loopback_is_reached_directly(monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "127.0.0.1")


@pytest.fixture
def backend():
    with ScriptedBackend() as scripted:
        yield scripted


@pytest.fixture
def start(backend):
    """Starts a proxy. Its `client` is the official one, and its `http` a plain one."""
    with ExitStack() as stack:

        def started(*flags, backend_url=backend.url, **options):
            proxy = stack.enter_context(RunningProxy(backend_url, *flags, **options))
            shared = {"base_url": proxy.url, "timeout": WAIT_S}
            proxy.client = stack.enter_context(
                openai.OpenAI(api_key="ann", max_retries=0, **shared)
            )
            key = {"authorization": "Bearer ann"}
            proxy.http = stack.enter_context(httpx.Client(headers=key, **shared))
            return proxy

        yield started


@pytest.fixture
def proxy(start):
    return start()


@pytest.fixture
def client(proxy):
    return proxy.client


@pytest.fixture
def records(state):
    """Counts what the store holds, reservations included."""

    def count():
        if not (state / "chain.db").exists():
            return 0
        with closing(sqlite3.connect(state / "chain.db")) as database:
            return database.execute("SELECT count(*) FROM chain_records").fetchone()[0]

    return count
