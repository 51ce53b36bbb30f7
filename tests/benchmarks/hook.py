import json

from benchmarks.measure import IMPORT_MSGSPEC, Wire, command, compare, one_shot
from support.logs import SESSION, native, native_log


def run(scratch):
    native_log(native("c", "make test"))
    evidence = [{"session_id": SESSION, "tool_use_id": "c"}]
    with Wire() as wire:
        for number in range(50):
            steps = [f"Step {n} of the export" for n in range(8)]
            plan_id = wire.call("notebook.plan.create", title=f"Plan {number}", steps=steps)[
                "plan_id"
            ]
            wire.call("notebook.requirement.add", text=f"Requirement {number}")
            for step in (1, 2, 3):
                wire.call("notebook.step.prove", plan_id=plan_id, step=step, evidence=evidence)
        wire.call("work.goal.create", goal_id="g", objective="o")
    for name in ("SessionStart", "PreCompact"):
        event = {
            "hook_event_name": name,
            "cwd": str(scratch),
            "session_id": "s",
            "transcript_path": "t",
        }
        hook = one_shot("hook", stdin=json.dumps(event).encode())
        compare(
            f"{name}, 50 plans, 150 proofs and a goal",
            hook,
            {"`import msgspec`": command(*IMPORT_MSGSPEC)},
            1,
        )
