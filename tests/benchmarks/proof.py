import json
import os
import subprocess
import time

from benchmarks.measure import Wire, command, medians, one_shot, row, show
from support.doors import LIFELOOP
from support.repositories import Repository, Session

FILES = 50_000


def run(scratch):
    """What checking the content adds to a call, as the time over the same call outside git."""
    repo, plain = Repository(scratch / "large"), scratch / "plain"
    for number in range(FILES):
        repo.write(f"src/package{number // 1000}/part{number // 25}/module{number}.py", f"{number}")
    (plain / ".crewhaus").mkdir(parents=True)
    time.sleep(1)  # Git reads a file again if it is as new as the index.
    repo.git("init", "-q")
    repo.commit()
    repo.write("src/package0/part0/module0.py", "edited")
    repo.write("src/new.py", "new")
    with Wire() as wire:
        calls = {}
        for folder in (repo.folder, plain):
            calls |= _calls(wire, folder, Session(scratch / f"{folder.name}.jsonl"))
        times = medians(calls | {"status": command("git", "-C", repo.folder, "status")}, 1)
    for name in dict.fromkeys(name for name, _ in calls):
        # Telling that a line is a check is a part of what that costs.
        without = "Another command's hook" if name.endswith("hook") else name
        added = times[name, "large"] - times[without, "plain"]
        beside = f"`git status`: {show(times['status'])}"
        row(
            f"{name}, {FILES:,} files",
            f"+{show(added)}" if added > 0 else "Nothing",
            beside,
            f"{added / times['status']:.2f}",
        )


def _calls(wire, folder, session):
    def run_true():
        subprocess.run([LIFELOOP, "run", "true"], cwd=folder, check=True)

    here, goal = {"project": str(folder)}, {"goal_id": folder.name}
    wire.call("notebook.plan.create", title="p", **here)
    wire.call("notebook.step.add", plan_id="plan-0001", text="s", command="true", **here)
    wire.call("work.goal.create", objective="o", **goal, **here)
    wire.call("work.agent.register", agent_id="ada", **goal)
    wire.call("work.todo.add", text="t", commands=["true"], **goal)
    leased = wire.call("work.todo.claim", agent_id="ada", **goal, **here)
    held = {name: leased[name] for name in ("todo_id", "agent_id", "lease")}
    logged = session.ran("true", cwd=folder) | {"transcript": str(session.path)}
    os.utime(session.path, (0, 0))  # A log that is still being written is waited for.
    run_true()

    def after_git_add(method, **params):
        def call():
            if (index := folder / ".git/index").exists():
                index.touch()  # The worst case: what the server has read of it is out of date.
            wire.call(method, **params)

        return call

    def prove(cited):
        step = {"plan_id": "plan-0001", "step": 1, "evidence": [cited]}
        return after_git_add("notebook.step.prove", **step, **here)

    def add(cited):
        return after_git_add("work.evidence.add", **goal, **held, evidence=[cited])

    def hook(line):
        event = {"hook_event_name": "PostToolUse", "session_id": folder.name, "cwd": str(folder)}
        event |= {
            "tool_name": "Bash",
            "tool_input": {"command": line},
            "tool_response": {"stdout": ""},
        }
        return one_shot("hook", "--host", "claude-code", stdin=json.dumps(event).encode())

    calls = {
        "A check's hook": hook("make test"),
        "Another command's hook": hook("ls"),
        "Prove a step by a logged call": prove(logged),
        "Prove a step by a run": prove({"match": "true"}),
        "Record a logged call for a todo": add(logged),
        "Record a run for a todo": add({"match": "true"}),
        "`lifeloop run`, which reads the files twice": run_true,
    }
    return {(name, folder.name): call for name, call in calls.items()}
