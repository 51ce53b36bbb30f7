"""Agents that drain one goal through their own sidecars, retrying whatever goes wrong."""

import queue
import random
import time
from collections import Counter
from functools import partial
from itertools import count

from lifeloop.client import ClientError
from support.doors import Local, Refused, Sidecar, allowing, together
from support.goals import Goal


class Persistent:
    """An agent's sidecar. Whenever it dies, the very same request goes to a new one."""

    def __init__(self, *flags):
        self.flags, self.sidecar, self.retries = flags, Sidecar(*flags), 0

    def call(self, method, /, **params):
        while True:
            try:
                return self.sidecar.call(method, **params)
            except ClientError:
                self.sidecar.kill()
                self.sidecar = Sidecar(*self.flags)
            except Refused as refused:
                if refused.name != "storage_failure":
                    raise
                time.sleep(0.05)
            self.retries += 1


def add_dependent_todos(goal, number):
    chance, blockers = random.Random(6), {}
    goal("goal.create", objective="drain")
    for _ in range(number):
        chosen = chance.sample(list(blockers)[-60:], min(len(blockers), chance.randrange(3)))
        blockers[goal.add(depends_on=chosen)] = chosen
    return blockers


def drain(doors, blockers, disturb, **settings):
    """`disturb` is called with the count, each time that a todo has been completed."""
    completed, progress = [], queue.Queue()

    def work(agent_id, door):
        goal, operations = Goal(door), (f"{agent_id}-{number}" for number in count())
        goal("agent.register", agent_id=agent_id)
        while len(completed) < len(blockers):
            with allowing("nothing_ready"):
                held = goal.claim(None, agent_id, operation_id=next(operations))
                completed.append(goal("todo.complete", **held, operation_id=next(operations)))
                progress.put(None)
                continue
            time.sleep(0.02)

    def meddle():
        for number in range(1, len(blockers)):
            progress.get(timeout=60)
            disturb(number)

    try:
        together(meddle, *(partial(work, f"agent{n}", door) for n, door in enumerate(doors)))
    finally:
        for door in doors:
            door.sidecar.kill()
    goal, events, cursor = Goal(Local(**settings)), [], "0"
    while cursor:
        page = goal("event.list", limit=1000, cursor=cursor)
        events, cursor = events + page["events"], page["next_cursor"]
    at = {(each["kind"], each["ids"].get("todo_id")): each["revision"] for each in events}
    kinds = Counter(each["kind"] for each in events)
    assert kinds["todo.claim"] == kinds["todo.complete"] == len(blockers)
    assert sorted(each["todo_id"] for each in completed) == sorted(blockers)
    assert all(at["todo.complete", b] < at["todo.claim", t] for t in blockers for b in blockers[t])
    assert sum(door.retries for door in doors)
    assert goal.door.call("check")["ok"]
