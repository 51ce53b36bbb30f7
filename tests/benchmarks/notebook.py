import json
import os
import random

from benchmarks.measure import Wire, compare, row
from support.logs import SESSION, claude, native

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
