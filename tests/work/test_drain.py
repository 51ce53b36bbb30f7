import random

from support.doors import Local
from support.draining import Persistent, add_dependent_todos, drain
from support.goals import Goal


def test_eight_agents_killed_at_random_complete_each_todo_once_and_in_order():
    blockers = add_dependent_todos(Goal(Local()), 1000)
    doors, chance = [Persistent() for _ in range(8)], random.Random(8)

    def kill_one(completed):
        if completed % 40 == 0:
            chance.choice(doors).sidecar.process.kill()

    drain(doors, blockers, kill_one)
