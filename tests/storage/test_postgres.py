"""What only a server can show. The families' own tests also run on it."""

import json
import select
import signal
import socket
import subprocess
import time
from functools import partial

import pytest

from lifeloop.client import Client
from lifeloop.storage.sql import postgres_connection
from lifeloop.work.store.schema import databases
from lifeloop_protocol.sidecar import INFO, GetInfo
from support.chains import Chains
from support.doors import LIFELOOP, Local, allowing, cli, request, together
from support.draining import Persistent, add_dependent_todos, drain
from support.goals import Goal
from support.postgres import PASSWORD, server_program


@pytest.fixture
def goal(url):
    goal = Goal(Local(database_url=url))
    goal("goal.create", objective="o")
    goal("agent.register", agent_id="ada")
    return goal


@pytest.mark.parametrize("family", ["work", "chain"])
def test_the_fixtures_pass_on_it(postgres, tmp_path, family):
    wrapper = tmp_path / "on-postgres"
    wrapper.write_text(f"""#!/bin/sh
        url={postgres.url} schema=case_$(echo "$HOME" | cksum | tr -d ' ')
        "{server_program("psql")}" -qc "CREATE SCHEMA $schema" $url < /dev/null 2> /dev/null
        exec "{LIFELOOP}" --database-url "$url?options=-csearch_path%3D$schema" "$@"
    """)
    wrapper.chmod(0o700)
    doors = ["--door", "lines", "--door", "headers"]
    done = subprocess.run(
        ["lifeloop-conformance", *doors, "--match", f"{family}/", wrapper],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout


def test_concurrent_first_starts_make_the_schema_once_and_a_newer_one_is_refused(
    postgres, url, state
):
    doors = [Local(database_url=url) for _ in range(8)]
    starts = [
        partial(Goal(door, f"g{n}"), "goal.create", objective="o") for n, door in enumerate(doors)
    ]
    together(*starts, *(Chains(door).reserve for door in doors))
    assert (postgres.sql("SELECT sum(records) FROM chain_usage", url), [*state.glob("*.db")]) == (
        [(8,)],
        [],
    )
    postgres.sql("UPDATE lifeloop_schema SET version = 99", url)
    for door in (doors[0], Local(database_url=url)):
        assert door.refusal("work.goal.list")["schema_version"] == 99


@pytest.mark.parametrize("skew_s", [600, -600])
def test_a_machine_whose_clock_is_off_gains_nothing(goal, url, skew_s):
    skewed = Goal(Local(database_url=url))
    skewed.door.now = time.time() + skew_s
    goal.add(), goal.add(), goal.claim(ttl_s=300)
    assert (
        abs(
            skewed("todo.claim", agent_id="ada", ttl_s=300)["expires_at_epoch_s"]
            - time.time()
            - 300
        )
        < 60
    )
    assert skewed.refusal("todo.claim", agent_id="ada") == "nothing_ready"
    assert Chains(skewed.door).texts(Chains(goal.door).turn("a", policy={"ttl_s": 300})) == ["a"]


def test_a_write_locks_one_goal_only(goal, url):
    door = Local(database_url=url)
    door.context.patience_s = 0.1
    with databases(goal.door.context).current.write("g"):
        assert Goal(door, "other")("goal.create", objective="o")["revision"] == 1
        assert Goal(door).refusal("todo.add", text="x") == "storage_failure"


def test_replicas_share_chains_and_their_limits(url, spawn):
    first, second = (Chains(spawn("--database-url", url, "--state-dir", name)) for name in "ab")
    assert first.texts(second.turn("b", after=first.turn("a"))) == ["a", "b"]

    def reserve():
        with allowing("storage_limit_exceeded"):
            return Chains(Local(database_url=url, chain_max_records=7)).reserve()

    assert len(list(filter(None, together(*[reserve] * 12)))) == 5


def test_a_dead_server_is_a_failure_and_never_a_fallback_and_is_found_again(
    postgres, goal, url, spawn, state
):
    sidecar = spawn("--database-url", url, stderr=subprocess.PIPE)
    Goal(sidecar).add()
    postgres.kill()
    try:
        refusal = sidecar.refusal("work.todo.add", goal_id="g", text="x")
        sidecar.send({"jsonrpc": "2.0", "method": "work.goal.list"})
        sidecar.put("k", b"v")
        shown = [
            refusal,
            sidecar.call("sidecar.info"),
            sidecar.call("check"),
            sidecar.call("resume"),
        ]
    finally:
        postgres.start()
    assert (refusal["error"], shown[2]["ok"], [*state.glob("*.db")]) == (
        "storage_failure",
        False,
        [],
    )
    assert (Goal(sidecar).add(), goal.add()) == ("todo_2", "todo_3")
    assert PASSWORD not in str([*shown, sidecar.process.communicate()])


def test_a_frozen_server_fails_at_a_deadline_and_holds_up_no_local_family(
    postgres, goal, url, spawn, monkeypatch
):
    monkeypatch.setattr(postgres_connection, "REPLY_WAIT_S", 0.5)
    sidecar = spawn("--database-url", url)
    Goal(sidecar).add()
    postgres.signal_all(signal.SIGSTOP)
    try:
        sidecar.send(request("work.status", id="stuck"))
        assert sidecar.put("k", b"v")["status"] == "ok"
        assert (
            goal.door.refusal("work.todo.add", goal_id="g", text="x")["error"] == "storage_failure"
        )
    finally:
        postgres.signal_all(signal.SIGCONT)
    assert (sidecar.receive()["id"], goal.add()) == ("stuck", "todo_2")


@pytest.mark.parametrize("delivered", [True, False])
def test_a_connection_cut_during_commit_then_a_retry_applies_once(postgres, goal, url, delivered):
    def relay(listener):
        with (
            listener.accept()[0] as client,
            socket.create_connection(("127.0.0.1", postgres.port)) as server,
        ):
            while True:
                (source, *_), _, _ = select.select([client, server], [], [], 30)
                data = source.recv(65536)
                if source is client and b"COMMIT\0" in data:
                    return delivered and (server.sendall(data), server.recv(65536))
                (server if source is client else client).sendall(data)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        cut = Local(
            database_url=url.replace(f":{postgres.port}/", f":{listener.getsockname()[1]}/")
        )
        write = partial(cut.refusal, "work.todo.add", goal_id="g", text="once", operation_id="op")
        assert together(partial(relay, listener), write)[1]["error"] == "storage_failure"
    assert goal("todo.add", text="once", operation_id="op")["replayed"] == delivered
    assert goal.ready() == ["todo_1"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["--database-url", "{url}x"],
        ["--database-url", "postgresql://lifeloop:wrong-s3cret@127.0.0.1:{port}/postgres"],
        ["--database-url", "postgresql://lifeloop@127.0.0.1:{port}/no?password=s3cret"],
        ["--database-url", "postgresql://lifeloop:a@s3cret@127.0.0.1:{port}/postgres"],
        ["--database-url", "postgresql://lifeloop:s3cret%zz@127.0.0.1:{port}/postgres"],
        ["--database-url", "password=s3cret"],
        ["--database-uri", "{url}"],
    ],
)
def test_no_error_shows_the_password(postgres, arguments):
    done = cli(
        "work",
        "goal",
        "list",
        *(each.format(url=postgres.url, port=postgres.port) for each in arguments),
    )
    assert (
        done.returncode in (2, 3),
        b"s3cret" in done.stderr,
        "error" in json.loads(done.stderr),
    ) == (True, False, True)


def test_the_client_passes_its_url_on(postgres):
    with Client(database_url=postgres.url) as client:
        shown = client.call(INFO, GetInfo()).settings.database_url
    assert shown == postgres.url.replace(f":{PASSWORD}", "")


def test_four_machines_drain_a_goal_while_the_server_is_killed(postgres, url):
    blockers = add_dependent_todos(Goal(Local(database_url=url)), 200)
    doors = [Persistent("--database-url", url, "--state-dir", f"machine{n}") for n in range(4)]

    def kill_the_server(completed):
        if completed in (40, 100):
            postgres.kill()
            postgres.start()

    drain(doors, blockers, kill_the_server, database_url=url)
