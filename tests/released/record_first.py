"""Records the stored formats that the first release had. `record` calls this."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing

import psycopg

from support.chains import SCOPE, Chains, history, talk
from support.doors import Local
from support.goals import Goal
from support.logs import claude, write_log
from support.postgres import WithServerClock, private_server, server_program

TEXT = "Größe, 潮汐 😀"
CITED = {"transcript": "session-1.jsonl", "match": "make"}


def fill_files(door):
    door.put("empty", b"")
    door.put("bytes", bytes(range(256)), client_id="editor", ttl_s=600)
    door.call("notebook.focus.set", body=TEXT)
    for text in ("evicted", "x" * 16_250, f"one\n{TEXT}"):
        door.call(
            "notebook.requirement.add", text=text, source={"session_id": "session-1", "turn": 2}
        )
    door.call("notebook.plan.create", title="Cleared")
    door.call("notebook.clear", part="plans")
    door.call("notebook.plan.create", title=TEXT, steps=["Parse"])
    door.call("notebook.step.add", plan_id="plan-0002", text="Test", command="make test")
    door.call("notebook.step.prove", plan_id="plan-0002", step=2, evidence=[CITED])
    door.call("notebook.goal.create", title="Shops", target=12, current=4.5, unit="shops")
    door.call("notebook.goal.prove", goal_id="goal-0001", evidence=[CITED])
    door.call("notebook.handoff")
    reads = [("continuation.get", {"thread": "t", "key": key}) for key in ("empty", "bytes")]
    return reads + [(f"notebook.{name}", {}) for name in ("show", "requirement.list", "trash.list")]


def fill_databases(door):
    """Gives calls that read it all back, and then write on top of it."""
    goal, chains = Goal(door), Chains(door)
    goal("goal.create", objective=TEXT, vision="v", project="/", operator_ids=["ann"])
    goal("agent.register", agent_id="ada", route="codex")
    first = goal.add("a\0b", commands=["make test"], sign_offs=["Fine"], write_scopes=["src/**"])
    goal("todo.supersede", todo_id=goal.add(), by_todo_id=goal.add(depends_on=[first]))
    goal("gate.create", text="May we?", todo_ids=["todo_3"])
    held = goal.claim(operation_id="op")
    (evidence_id,) = goal("evidence.add", **held, evidence=[CITED | {"commit": "abcdef0"}])[
        "evidence_ids"
    ]
    goal("evidence.observe", agent_id="ada", evidence_id=evidence_id, summary="CI", confirms=True)
    goal("todo.sign_off", todo_id=first, operator_id="ann")
    turn = {"turn_id": goal("turn.begin", **held, phases=["run"])["turn_id"]}
    goal("turn.checkpoint", **turn, lease=held["lease"], phase="run", result={"n": 1})
    goal("turn.spend", **turn, slots=3)
    run = goal("run.add", agent_id="ada", summary="s", private={"n": 2}, **turn)
    goal("run.reward", run_id=run["run_id"], operator_id="ann", rating="mixed")
    item = {"type": "reasoning", "id": "rs_1", "encrypted_content": "gAAA", "n": 1.5}
    root = chains.turn(output_items=[item], lineage={"model": "m", "provider_bound": True})
    tip = {
        "scope": SCOPE,
        "response_id": chains.turn(TEXT, after=root, native_requirements=[{"model": "m"}]),
    }
    resent = talk(chains, history(40), response_fields={"instructions": TEXT * 50})[-1]
    calls = [
        *((f"work.{name}", {}) for name in ("goal.get", "todo.list", "event.list")),
        ("work.run.list", {"include_private": True}),
        ("work.evidence.check", {"evidence_id": evidence_id, "commit": "abcdef0"}),
        ("work.turn.recover", turn),
        ("work.todo.claim", {"agent_id": "ada", "operation_id": "op"}),
        ("chain.get", tip),
        ("chain.get", {"scope": SCOPE, "response_id": resent}),
        ("chain.materialize", tip | {"new_input": [{"id": "rs_1"}]}),
        (
            "chain.commit",
            tip
            | {
                "previous_response_id": root,
                "input_items": [{"role": "user", "content": TEXT}],
                "native_requirements": [{"model": "m"}],
            },
        ),
        ("work.todo.release", held),
    ]
    return [
        (name, params | {"goal_id": "g"} if "work." in name else params) for name, params in calls
    ]


def answers(door, calls):
    results = (door.call(method, **params) for method, params in calls)
    rows = [
        [*call, {k: v for k, v in result.items() if k != "path"}]
        for call, result in zip(calls, results, strict=True)
    ]
    return "[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n"


def record_state(folder):
    write_log(CITED["transcript"], claude("c1", "make test"))
    door = Local(state_dir="state")
    calls = fill_files(door) + fill_databases(door)
    door.call("export", path=folder / "backup.tar")
    shutil.copytree(".crewhaus", folder / "crewhaus")
    shutil.copytree("state/continuation", folder / "state/continuation")
    for name in ("work.db", "chain.db"):
        with (
            closing(sqlite3.connect(f"state/{name}")) as live,
            closing(sqlite3.connect(folder / "state" / name)) as copy,
        ):
            live.backup(copy)
    (folder / "state.json").write_text(answers(door, calls))


def record_postgresql(folder):
    with private_server() as server, server.schema(movable_clock=True) as url:
        os.environ["LIFELOOP_DATABASE_URL"] = url
        door = WithServerClock(psycopg.connect(url, autocommit=True))
        calls = fill_databases(door)
        tables = [f"--table=*.{prefix}_*" for prefix in ("work", "chain", "lifeloop")]
        dump = subprocess.check_output(
            [server_program("pg_dump"), "-O", "--inserts", *tables, server.url], text=True
        )
        statements = re.sub(r"(?m)^(--|\\|SET |SELECT pg_catalog|$).*\n", "", dump)
        (folder / "postgresql.sql").write_text(re.sub(r"test_\w+\.", "", statements))
        (folder / "postgresql.json").write_text(answers(door, calls))
