"""The hook, through its installed line. DEJA_VU may give the path of that rival's program."""

import json
import os
import statistics
import sys
import time
from contextlib import contextmanager
from itertools import count
from timeit import timeit

from benchmarks.measure import Wire, command, compare, one_shot, row, show
from benchmarks.notebook import big_log
from lifeloop.config import load_settings
from lifeloop.core.clock import iso_time
from lifeloop.core.context import Context
from lifeloop.hosts.conversation import Said
from lifeloop.journal.recording import Recorder
from lifeloop.journal.store import database
from lifeloop.project.locate import find_project
from lifeloop.shell.call import Call
from support.logs import SESSION, claude, native, native_log

ENTRIES = 100_000
PYTHON = {"`python -c pass`": command(sys.executable, "-c", "pass")}


def fill_journal():
    """In 500 sessions, without syncing, which would take minutes."""
    context, project = Context(load_settings({})), find_project(None)
    database(context).store_id()
    with database(context).read() as tx:
        connection = tx
    connection.run("PRAGMA synchronous = OFF")
    for number in range(ENTRIES):
        recorder, now_s = Recorder(context, project, f"s{number // 200}"), context.clock()
        if number % 10 == 0:
            recorder.record(
                recorder.said(Said("prompt", f"Request {number}: never touch billing"), now_s)
            )
        else:
            outcome = "failed" if number % 7 == 0 else "succeeded"
            line = f"pytest tests/test_{number % 40}.py"
            call = Call(ended_at_epoch_s=now_s, command=line, outcome=outcome, output="12 passed")
            recorder.record(recorder.call(call))


def fill_notebook(wire, plans):
    evidence = [{"session_id": SESSION, "tool_use_id": "c"}]
    for number in range(plans):
        steps = [f"Step {n} of the export" for n in range(7)]
        plan_id = wire.call("notebook.plan.create", title=f"Plan {number}", steps=steps)["plan_id"]
        wire.call("notebook.step.add", plan_id=plan_id, text="Check", command="make check")
        wire.call("notebook.step.update", plan_id=plan_id, step=8, status="in_progress")
        wire.call("notebook.requirement.add", text=f"Requirement {number}")
        for step in (1, 2, 3):
            wire.call("notebook.step.prove", plan_id=plan_id, step=step, evidence=evidence)


class Session:
    """Plays Claude Code: it adds each thing to its log, and runs the line that `setup` wrote."""

    def __init__(self, project):
        self.project, self.log, self.numbers = project, project.parent / "log.jsonl", count()
        settings = json.loads((project / ".claude/settings.json").read_text())
        self.line = settings["hooks"]["Stop"][0]["hooks"][0]["command"]
        self.server = json.loads((project / ".mcp.json").read_text())["mcpServers"]["lifeloop"]

    def event(self, name, **fields):
        common = {"session_id": "s499", "cwd": str(self.project), "transcript_path": str(self.log)}
        return json.dumps({"hook_event_name": name, **common, **fields}).encode()

    def fire(self, name, **fields):
        command("sh", "-c", self.line, stdin=self.event(name, **fields))()

    def add_to_log(self, *rows):
        with self.log.open("a") as log:
            for each in rows:
                stamps = {"uuid": f"u{next(self.numbers)}", "timestamp": iso_time(time.time())}
                log.write(json.dumps(each | stamps) + "\n")

    def prompt(self):
        text = f"Now export tide table {next(self.numbers)}, and never round the heights"
        self.fire("UserPromptSubmit", prompt=text)
        self.add_to_log({"type": "user", "message": {"content": text}})

    def shell(self, line):
        call_id = f"t{next(self.numbers)}"
        call = {"tool_name": "Bash", "tool_input": {"command": line}, "tool_use_id": call_id}
        self.fire("PostToolUse", **call, tool_response={"stdout": "12 passed in 0.1s"})
        self.add_to_log(*claude(call_id, line))

    def edit(self):
        call = {"tool_name": "Edit", "tool_input": {"file_path": str(self.project / "tides.py")}}
        self.fire("PostToolUse", **call, tool_use_id=f"t{next(self.numbers)}", tool_response={})

    def stop(self):
        text = f"Table {next(self.numbers)} is exported."
        self.add_to_log({"type": "assistant", "message": {"content": text}})
        self.fire("Stop", last_assistant_message=text)
        self.add_to_log({"type": "system", "subtype": "stop_hook_summary"})

    def start(self):
        self.add_to_log({"type": "system", "subtype": "compact_boundary"})
        self.fire("SessionStart", source="compact")

    @contextmanager
    def serving(self):
        with Wire(program=[self.server["command"], *self.server["args"]]) as server:
            client = {"name": "benchmark", "version": "1"}
            server.call(
                "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client
            )
            yield


def each_moment(session, where):
    moments = {
        "A prompt": session.prompt,
        "An ordinary shell call": lambda: session.shell("git log --oneline | head"),
        "An edit": session.edit,
        "A stop": session.stop,
        "SessionStart": session.start,
    }
    for title, fire in moments.items():
        beside = PYTHON
        if title == "A prompt" and (rival := os.environ.get("DEJA_VU")):
            event = session.event("UserPromptSubmit", prompt="Now export the tide tables")
            beside = beside | {"deja-vu's hook": command(rival, "hook-prompt", stdin=event)}
        compare(f"{title}, {where}", fire, beside, 1, rounds=41)


def proving(session, wire, where):
    """Each pass proves a step that was put in progress just before, which is not timed."""
    plan_id = wire.call("notebook.plan.create", title="Proofs")["plan_id"]
    times = {"ours": [], "python": []}
    for step in range(1, 16):
        wire.call("notebook.step.add", plan_id=plan_id, text=f"Step {step}", command="pytest")
        wire.call("notebook.step.update", plan_id=plan_id, step=step, status="in_progress")
        times["ours"].append(timeit(lambda: session.shell("pytest"), number=1))
        times["python"].append(timeit(*PYTHON.values(), number=1))
    assert wire.call("notebook.plan.get", plan_id=plan_id)["steps"][-1]["status"] == "proven"
    ours, python = map(statistics.median, times.values())
    title = f"A check that proves a step, {where}"
    row(title, show(ours), f"{next(iter(PYTHON))}: {show(python)}", f"{ours / python:.2f}")


def run(scratch):
    project = scratch / "project"
    command("git", "init", project)()
    os.chdir(project)
    one_shot("setup", "claude-code")()
    session = Session(project)
    big_log(session.log, claude)
    native_log(native("c", "make test"))
    fill_journal()
    with Wire() as wire:
        fill_notebook(wire, 3)
        with session.serving():
            each_moment(session, "with the server")
            proving(session, wire, "with the server")
        each_moment(session, "with no server")
        proving(session, wire, "with no server")
        fill_notebook(wire, 47)
        wire.call("work.goal.create", goal_id="g", objective="o")
    large = "50 plans, 150 proofs and a goal"
    compare(f"SessionStart with no server; {large}", session.start, PYTHON, 1, rounds=41)
    with session.serving():
        each_moment(session, f"with the server; {large}")
