"""A sidecar's connections to PostgreSQL: few, shrinking, and honest about why there is none."""

import signal
from contextlib import ExitStack, contextmanager
from functools import partial
from subprocess import PIPE

import psycopg
import pytest

from lifeloop.storage.sql import postgres_connection, postgres_pool
from lifeloop.storage.sql.postgres_pool import MAX_CONNECTIONS
from lifeloop.work.store.schema import databases
from support.chains import Chains
from support.doors import Local, OneShot, Sidecar, together, wait_until
from support.goals import Goal
from support.postgres import PASSWORD, PGBOUNCER_POOL_SIZE, free_port, pgbouncer, role_of


@pytest.fixture
def url(postgres):
    with postgres.database() as url:
        yield url


@pytest.fixture
def door(url):
    door = Local(database_url=url)
    Goal(door)("goal.create", objective="o")
    return door


def connection_count(postgres, url):
    query = f"SELECT count(*) FROM pg_stat_activity WHERE usename = '{role_of(url)}'"
    return postgres.sql(query)[0][0]


@contextmanager
def every_connection_busy(door):
    with ExitStack() as stack:
        for _ in range(MAX_CONNECTIONS):
            stack.enter_context(databases(door.context).current.read())
        yield


def test_the_pool_shrinks_to_one_connection(postgres, url, monkeypatch):
    monkeypatch.setattr(postgres_pool, "SHRINK_INTERVAL_S", 0.05)
    with every_connection_busy(Local(database_url=url)):
        assert connection_count(postgres, url) == MAX_CONNECTIONS
    wait_until(lambda: connection_count(postgres, url) == 1)


def test_closing_the_context_closes_every_connection(postgres, url, door):
    Chains(door).turn("a")
    door.context.close()
    wait_until(lambda: connection_count(postgres, url) == 0)


def test_a_call_that_waits_too_long_blames_the_other_calls(door, monkeypatch):
    with every_connection_busy(door), monkeypatch.context() as patch:
        patch.setattr(postgres_pool, "BORROW_WAIT_S", 0.1)
        reason = door.refusal("work.todo.add", goal_id="g", text="x")["reason"]
    assert "8 connection(s) were all busy with its other calls" in reason
    assert Goal(door).add() == "todo_1"


def test_a_burst_shares_the_few_connections_that_a_server_allows(postgres, url, door):
    postgres.sql(f"ALTER ROLE {role_of(url)} CONNECTION LIMIT 2")
    assert len(set(together(*[Chains(door).reserve] * 32))) == 32


@pytest.mark.parametrize("is_pooled", [True, False])
@pytest.mark.parametrize(
    ("wrong", "cause", "cure"),
    [
        ("password", "password authentication failed", "Correct the role or its password"),
        ("port", "Connection refused", "start the server"),
        ("database", "does not exist", "createdb --owner"),
    ],
)
def test_a_failure_to_connect_comes_with_its_own_cause(
    postgres, monkeypatch, is_pooled, wrong, cause, cure
):
    # Longer than a test may take, so the failure cannot have come from waiting.
    monkeypatch.setattr(postgres_pool, "BORROW_WAIT_S", 3600)
    url = {
        "password": postgres.url.replace(PASSWORD, "wrong"),
        "port": postgres.url.replace(f":{postgres.port}/", f":{free_port()}/"),
        "database": f"{postgres.url}_absent",
    }[wrong]
    door = Local(database_url=url) if is_pooled else OneShot("--database-url", url)
    for refusal in together(*[partial(door.refusal, "work.goal.list")] * (12 if is_pooled else 1)):
        assert cause in refusal["reason"]
        assert cure in refusal["reason"]


@pytest.mark.parametrize("stop", ["kill", "stop", "terminate_backends"])
def test_a_write_after_a_restart_succeeds_at_once(postgres, url, door, stop):
    with every_connection_busy(door):
        pass
    if stop == "terminate_backends":
        ours = f"FROM pg_stat_activity WHERE usename = '{role_of(url)}'"
        postgres.sql(f"SELECT pg_terminate_backend(pid, 5000) {ours}")
    else:
        getattr(postgres, stop)()
        postgres.start()
    assert len(set(together(*[Goal(door).add] * 12))) == 12


def test_a_pooler_with_no_connection_to_spare_is_named(url, monkeypatch):
    with pgbouncer(url, "transaction") as pooled, ExitStack() as stack:
        for _ in range(PGBOUNCER_POOL_SIZE):
            stack.enter_context(psycopg.connect(pooled)).execute("SELECT 1")
        monkeypatch.setattr(postgres_connection, "REPLY_WAIT_S", 0.2)
        reason = Local(database_url=pooled).refusal("work.goal.list")["reason"]
    assert "no reply came within 0.2 s" in reason
    assert "its pooler has no connection to spare" in reason


def test_a_sidecar_exits_quietly_while_the_server_is_frozen(postgres, url):
    with Sidecar("--database-url", url, stderr=PIPE) as sidecar:
        sidecar.call("work.goal.list")
        postgres.signal_all(signal.SIGSTOP)
        try:
            _, stderr = sidecar.process.communicate(timeout=30)
        finally:
            postgres.signal_all(signal.SIGCONT)
    assert sidecar.process.returncode == 0
    assert stderr == b""
