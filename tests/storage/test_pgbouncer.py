"""Everything works behind a real PgBouncer, and leaves its sessions as it found them."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import httpx
import psycopg
import pytest

from lifeloop.client import Client
from lifeloop.work.store.schema import databases
from support.backend import RunningProxy, ScriptedBackend
from support.chains import Chains
from support.doors import ClientDoor, Local, OneShot, cli, together
from support.goals import Goal
from support.postgres import PGBOUNCER_POOL_SIZE, pgbouncer, role_of

CALLS = 600
AT_ONCE = 64
SESSION_STATE = """
SELECT name FROM pg_settings WHERE source = 'session'
    AND name NOT IN ('application_name', 'client_encoding') -- PgBouncer sets these for each client.
UNION ALL SELECT name FROM pg_prepared_statements
UNION ALL SELECT name FROM pg_cursors WHERE name <> ''
UNION ALL SELECT locktype FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
"""


class BusySidecar(ClientDoor):
    """A real `lifeloop serve`, to which many threads may speak at once."""

    def __init__(self, client):
        self.client = client


@pytest.fixture
def direct(postgres):
    with postgres.database() as url:
        yield url


@pytest.fixture
def url(direct):
    with pgbouncer(direct, "transaction") as url:
        yield url


def burst(url, stack):
    """Two sidecars add todos and reserve responses. Gives the id that each call made."""
    doors = [BusySidecar(stack.enter_context(Client(database_url=url))) for _ in range(2)]
    goals = [Goal(doors[number % 2], f"g{number}") for number in range(16)]
    together(*(partial(goal, "goal.create", objective="o") for goal in goals))

    def call(number):
        if number % 3 == 0:
            return Chains(doors[number % 2], {"tenant_id": str(number)}).reserve()
        goal = goals[number % len(goals)]
        return goal.goal_id, goal.add()

    with ThreadPoolExecutor(AT_ONCE) as threads:
        return list(threads.map(call, range(CALLS)))


def test_every_call_of_a_burst_succeeds_and_no_session_keeps_anything(url):
    with ExitStack() as stack:
        assert len(set(burst(url, stack))) == CALLS
        assert OneShot("--database-url", url).call("check")["ok"]
        # Each open transaction holds another of PgBouncer's sessions.
        for _ in range(PGBOUNCER_POOL_SIZE):
            other_client = stack.enter_context(psycopg.connect(url))
            assert other_client.execute(SESSION_STATE).fetchall() == []


def test_two_sidecars_leave_room_in_a_pooler_in_session_mode(direct):
    with pgbouncer(direct, "session") as url, ExitStack() as stack:
        assert len(set(burst(url, stack))) == CALLS
        assert OneShot("--database-url", url).call("check")["ok"]


def test_statements_are_prepared_only_without_a_pooler(direct, url):
    def prepared_count(url):
        with databases(Local(database_url=url).context).current.read() as tx:
            return [tx.value("SELECT count(*) FROM pg_prepared_statements") for _ in range(9)][-1]

    assert prepared_count(direct) == 1
    assert prepared_count(url) == 0


def test_a_write_has_its_deadlines_and_is_synced(postgres, direct):
    postgres.sql(f"ALTER ROLE {role_of(direct)} SET synchronous_commit = off")
    with pgbouncer(direct, "transaction") as url:
        database = databases(Local(database_url=url).context).current
        with database.write("g") as tx:
            assert tx.value("SHOW synchronous_commit") == "on"
            assert tx.value("SHOW statement_timeout") == "10s"
            assert tx.value("SHOW lock_timeout") == "5s"
            assert tx.value("SHOW idle_in_transaction_session_timeout") == "30s"


def test_a_goal_moves_in_is_worked_shown_and_backed_up_and_moves_out(local, url, tmp_path):
    here, there = Goal(local), Goal(OneShot("--database-url", url))
    here("goal.create", objective="o")
    here("agent.register", agent_id="ada")
    for number in range(5):
        here.add(f"todo {number}")

    def move(to):
        there("cutover.apply", to=to, plan_sha256=there("cutover.preview", to=to)["plan_sha256"])

    move("postgresql")
    there.finish("todo_1")
    assert "todo 4" in json.dumps(there("board"))
    assert cli("export", "--path", tmp_path / "backup.tar", "--database-url", url).returncode == 0
    assert cli("import", "--path", tmp_path / "backup.tar", "--database-url", url).returncode == 0
    move("sqlite")
    assert here.ready() == ["todo_2", "todo_3", "todo_4", "todo_5"]


def test_the_proxy_continues_a_conversation(url):
    with ScriptedBackend() as backend, RunningProxy(backend.url, "--database-url", url) as proxy:
        body = {"model": "m", "input": "Again"}
        for _ in range(8):
            reply = httpx.post(f"{proxy.url}/responses", json=body, timeout=60, trust_env=False)
            assert reply.status_code == 200
            body["previous_response_id"] = reply.json()["id"]


def test_options_in_the_url_are_refused_with_the_way_round(url):
    door = OneShot("--database-url", f"{url}?options=-csearch_path%3Dpublic")
    assert "ALTER ROLE" in door.refusal("work.goal.list")["reason"]
