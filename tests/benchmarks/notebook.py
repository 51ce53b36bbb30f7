import json
import os
import random

import yaml

from benchmarks.measure import Wire, compare, row
from support.logs import SESSION, claude, native, native_log

LOG_BYTES = 100_000_000


def big_log(path, call):
    """Outputs of very different sizes, as in a real session. Gives the number of calls."""
    chance, number = random.Random(1), 0
    with path.open("w") as log:
        while log.tell() < LOG_BYTES:
            output = 'tests/test_export.py::test_row "ok" PASSED\n' * int(
                chance.expovariate(1 / 25)
            )
            for record in call(f"toolu_{number}", f"make target{number % 50}", output=output):
                log.write(json.dumps(record) + "\n")
            number += 1
    os.utime(path, (0, 0))  # A log that is still being written is waited for.
    return number


def load_each_line(path):
    with path.open() as log:
        for line in log:
            json.loads(line)


def proving(scratch, name, call):
    path = scratch / f"{SESSION}.jsonl"
    calls = big_log(path, call)
    cited = [{"tool_use_id": f"toolu_{calls * n // 5}", "transcript": str(path)} for n in range(5)]
    with Wire() as wire:
        plan_id = wire.call("notebook.plan.create", title="p", steps=["s"])["plan_id"]

        def prove(evidence):
            return lambda: wire.call(
                "notebook.step.prove", plan_id=plan_id, step=1, evidence=evidence
            )

        loading = {"`json.loads` of each line": lambda: load_each_line(path)}
        compare(f"Five ids in a 100 MB {name}", prove(cited), loading, 1, rounds=5)
        matched = [{"match": f"make target{n}", "transcript": str(path)} for n in range(20, 25)]
        compare("Five matches in it", prove(matched), loading, 1, rounds=5)
        row("Peak memory for both", f"{wire.peak_mib():.0f} MiB")


def rewriting(path):
    """A call that loads and dumps the file's YAML, under the name of its library."""

    def with_libyaml(text):
        return yaml.dump(yaml.load(text, yaml.CSafeLoader), Dumper=yaml.CSafeDumper)

    def rewrite():
        text = path.read_text().removeprefix("---\n").partition("\n---\n")[0]
        with open("rewritten.yaml", "w") as file:
            file.write(with_libyaml(text))
            file.flush()
            os.fsync(file.fileno())

    return {"PyYAML in C": rewrite}


def cite(numbers):
    return [{"session_id": SESSION, "tool_use_id": f"c{number}"} for number in numbers]


def calling(wire, method, **params):
    return lambda: wire.call(f"notebook.{method}", **params)


def changing_a_plan(wire, state, proofs):
    plan = {"spec": f"proofs{proofs}", "plan_id": "plan-0001"}
    steps = [f"Step {number}" for number in range(proofs // 10)]
    wire.call("notebook.plan.create", title="p", steps=steps, spec=plan["spec"])
    for at in range(len(steps)):
        evidence = cite(range(10 * at, 10 * at + 10))
        wire.call("notebook.step.prove", step=at + 1, evidence=evidence, **plan)
    libraries = rewriting(state / plan["spec"] / "plans/plan-0001-p.md")
    change = calling(wire, "step.update", step=1, status="claimed", **plan)
    compare(f"`step.update` with {proofs:,} proofs", change, libraries, 1, rounds=7)


def changing_goals(wire, state, goals):
    spec = f"goals{goals}"
    for number in range(goals):
        wire.call("notebook.goal.create", title=f"Goal {number}", spec=spec)
    libraries = rewriting(state / spec / "goals.yaml")
    change = calling(wire, "goal.update", spec=spec, goal_id=f"goal-{goals:04}", current=3)
    compare(f"`goal.update` among {goals}", change, libraries, 1, rounds=7)


def adding_a_requirement(wire, state, archived):
    """A call that adds one beside this many, which are written straight to the archive."""
    spec = f"archive{archived}"
    (state / spec).mkdir()
    lines = [f'- REQ-{n:03} [open] "Requirement {n}"\n' for n in range(1, archived + 1)]
    (state / spec / "requirements-archive.md").write_text("".join(lines))
    return calling(wire, "requirement.add", text="More", spec=spec)


def growth(scratch):
    state = scratch / ".crewhaus/state"
    native_log(*(native(f"c{number}", "make test") for number in range(1000)))
    with Wire() as wire:
        for proofs in (100, 1000):
            changing_a_plan(wire, state, proofs)
        for goals in (30, 300):
            changing_goals(wire, state, goals)
        few, many = (adding_a_requirement(wire, state, count) for count in (300, 3000))
        compare("`requirement.add` beside 3,000 archived", many, {"beside 300": few}, 1)


def run(scratch):
    proving(scratch, "session log", native)
    proving(scratch, "Claude Code transcript", claude)
    with Wire() as wire:
        for count in (5, 500):
            for _ in range(count):
                wire.call("notebook.plan.create", title="p", steps=["a", "b"], spec=f"s{count}")

        def change(spec):
            step = {"plan_id": "plan-0005", "step": 1, "status": "claimed"}
            return lambda: wire.call("notebook.step.update", spec=spec, **step)

        compare("Change a step beside 500 plans", change("s500"), {"beside 5": change("s5")}, 20)
    growth(scratch)
