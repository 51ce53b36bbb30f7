import json
from itertools import count

from benchmarks.measure import IMPORT_MSGSPEC, Wire, command, compare, one_shot
from benchmarks.notebook import big_log
from lifeloop.config import load_settings
from lifeloop.core.context import Context
from lifeloop.hosts.conversation import Said
from lifeloop.journal.recording import Recorder
from lifeloop.journal.store import database
from lifeloop.project.locate import find_project
from lifeloop.shell.call import Call
from support.logs import SESSION, claude, native, native_log

ENTRIES = 100_000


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


def run(scratch):
    numbers = count()

    def measure(title, name, **fields):
        def fire():
            event = {
                "hook_event_name": name,
                "session_id": "s499",
                "tool_use_id": f"t{next(numbers)}",
            }
            event |= {"cwd": str(scratch), "transcript_path": str(scratch / "log.jsonl"), **fields}
            one_shot("hook", "--host", "claude-code", stdin=json.dumps(event).encode())()

        compare(title, fire, {"`import msgspec`": command(*IMPORT_MSGSPEC)}, 1)

    def shell(line):
        return {
            "tool_name": "Bash",
            "tool_input": {"command": line},
            "tool_response": {"stdout": "ok"},
        }

    big_log(scratch / "log.jsonl", claude)
    native_log(native("c", "make test"))
    fill_journal()
    measure("SessionStart, with no notebook", "SessionStart", source="compact")
    with Wire() as wire:
        fill_notebook(wire, 3)
        measure("SessionStart, 3 plans and 9 proofs", "SessionStart", source="compact")
        measure("A prompt", "UserPromptSubmit", prompt="Now export the tide tables")
        measure("A shell call", "PostToolUse", **shell("pytest -q"))
        measure("Stop", "Stop")
        fill_notebook(wire, 47)
        wire.call("work.goal.create", goal_id="g", objective="o")
    measure("A shell call, 50 plans", "PostToolUse", **shell("pytest -q"))
    measure("SessionStart, 50 plans, 150 proofs and a goal", "SessionStart", source="compact")
    measure("PreCompact, the same", "PreCompact")
