import os

import msgspec

from benchmarks.continuation import put
from benchmarks.measure import IMPORT_MSGSPEC, Wire, command, compare, medians, one_shot, row, show
from support.growth import GROWTHS, new_goal

CALLS = 20
SMALL = 200


class Agent:
    """Works on a goal that starts with `size` todos. Each write has a receipt."""

    def __init__(self, wire, goal_id, size, agent_id="ada"):
        self.wire, self.goal_id, self.agent_id, self.held = wire, goal_id, agent_id, []
        if size:
            self.call("goal.create", objective="Publish the tide tables")
        self.call("agent.register", agent_id=agent_id)
        for _ in range(size):
            self.add()

    def call(self, method, **params):
        operation_id = os.urandom(8).hex()
        return self.wire.call(
            f"work.{method}", goal_id=self.goal_id, operation_id=operation_id, **params
        )

    def add(self):
        self.call("todo.add", text="Parse the readings of the north gauge")

    def claim(self):
        self.held.append(self.call("todo.claim", agent_id=self.agent_id))

    def complete(self):
        held = self.held.pop()
        self.call(
            "todo.complete", agent_id=self.agent_id, todo_id=held["todo_id"], lease=held["lease"]
        )


def compare_writes(ours, others, title):
    """`others` maps a name to an agent, or to the one call that every write is set beside."""
    verbs = ("add", "claim", "complete")
    every = {"": ours, **others}
    times = medians(
        {(name, verb): getattr(each, verb, each) for name, each in every.items() for verb in verbs},
        CALLS,
    )
    for verb in verbs:
        for name in others:
            ratio = f"{times['', verb] / times[name, verb]:.2f}"
            row(
                f"{verb.title()} {title}",
                show(times["", verb]),
                f"{name}: {show(times[name, verb])}",
                ratio,
            )


def compare_growth(growth, small_wire, large_wire):
    """One row: the call that gains most from ten times as many, among those that are tried."""
    small = GROWTHS[growth](new_goal(small_wire), SMALL)
    large = GROWTHS[growth](new_goal(large_wire), 10 * SMALL)
    both = {"small": small, "large": large}
    times = medians({(size, name): both[size][name] for name in small for size in both}, 3)
    worst = max(small, key=lambda name: times["large", name] / times["small", name])
    row(
        f"Worst of {len(small)} calls among {10 * SMALL:,} {growth}: {worst}",
        show(times["large", worst]),
        f"among {SMALL}: {show(times['small', worst])}",
        f"{times['large', worst] / times['small', worst]:.2f}",
    )


def run(scratch):
    for number, growth in enumerate(GROWTHS):
        with (
            Wire("--state-dir", f"few{number}") as few,
            Wire("--state-dir", f"many{number}") as many,
        ):
            compare_growth(growth, few, many)
    with Wire() as wire, Wire("--state-dir", "large") as other:
        small, large = Agent(wire, "g", 1000), Agent(other, "g", 10_000)
        compare_writes(small, {"durable put": put(wire)}, "among 1,000")
        compare_writes(large, {"among 1,000": small}, "among 10,000")
        row("Status among 10,000", f"{len(msgspec.json.encode(other.call('work.status'))):,} bytes")
    importing = {"`import msgspec`": command(*IMPORT_MSGSPEC)}
    compare("One-shot add", one_shot("work", "todo", "add", "--text", "t"), importing, 2)
    compare("One-shot status", one_shot("work", "status"), importing, 2)
