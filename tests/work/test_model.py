"""The rules, against a model small enough to read."""

from uuid import uuid4

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from support.doors import Refused
from support.goals import Goal

picks = st.integers(0, 5)
agents = st.sampled_from(["ada", "bo"])


class Rules(RuleBasedStateMachine):
    def __init__(self, door):
        super().__init__()
        self.door, self.goal = door, Goal(door, uuid4().hex)
        self.goal("goal.create", objective="o")
        self.goal("agent.register", agent_id="ada")
        self.revision = self.goal("agent.register", agent_id="bo")["revision"]
        self.blockers, self.gates, self.done, self.leases = {}, set(), set(), {}
        self.granted, self.receipts = [], []

    def attempt(self, allowed, method, **params):
        params["operation_id"] = uuid4().hex
        try:
            result = self.goal(method, **params)
        except Refused:
            if allowed:
                raise
            return None
        self.revision += 1
        assert (allowed, result["revision"]) == (True, self.revision)
        self.receipts.append((method, params, result))
        return result

    def pick(self, number):
        return list(self.blockers)[number % len(self.blockers)]

    def holder(self, todo_id):
        held, expires = self.leases.get(todo_id, (None, 0))
        return held if self.door.now < expires and todo_id not in self.done else None

    def unblocked(self, todo_id):
        return todo_id not in self.done and self.blockers[todo_id] <= self.done

    def ready(self):
        return [each for each in self.blockers if self.unblocked(each) and not self.holder(each)]

    def reaches(self, start, target):
        return start == target or any(
            self.reaches(each, target) for each in self.blockers.get(start, ())
        )

    @initialize()
    def first_todo(self):
        self.add([])

    @rule(numbers=st.lists(picks, max_size=2))
    def add(self, numbers):
        blockers = set(map(self.pick, numbers))
        self.blockers[
            self.attempt(True, "todo.add", text="t", depends_on=[*blockers])["todo_id"]
        ] = blockers

    @rule(number=picks, numbers=st.lists(picks, max_size=2))
    def depend(self, number, numbers):
        todo_id, blockers = self.pick(number), set(map(self.pick, numbers))
        allowed = todo_id not in self.done and not any(
            self.reaches(each, todo_id) for each in blockers
        )
        if self.attempt(allowed, "todo.update", todo_id=todo_id, depends_on=[*blockers]):
            self.blockers[todo_id] = blockers | (self.blockers[todo_id] & self.gates)

    @rule(number=picks)
    def gate(self, number):
        todo_id = self.pick(number)
        if made := self.attempt(
            todo_id not in self.done, "gate.create", text="?", todo_ids=[todo_id]
        ):
            self.gates.add(made["gate_id"])
            self.blockers[todo_id].add(made["gate_id"])

    @rule(operator_id=st.sampled_from(["ann", "ada"]))
    def approve(self, operator_id):
        for gate_id in sorted(self.gates - self.done):
            decision = {"gate_id": gate_id, "operator_id": operator_id, "decision": "approve"}
            if self.attempt(operator_id == "ann", "gate.decide", **decision):
                self.done.add(gate_id)

    @rule(agent_id=agents, number=st.none() | picks)
    def claim(self, agent_id, number):
        named = None if number is None else self.pick(number)
        todo_id = named or next(iter(self.ready()), None)
        owner = (self.holder(todo_id) or {"agent_id": agent_id})["agent_id"]
        allowed = bool(todo_id) and self.unblocked(todo_id) and owner == agent_id
        if claimed := self.attempt(
            allowed, "todo.claim", agent_id=agent_id, todo_id=named, ttl_s=2
        ):
            assert (claimed["todo_id"], claimed["fence"]) == (todo_id, self.revision)
            self.granted.append(
                {"agent_id": agent_id, "todo_id": todo_id, "lease": claimed["lease"]}
            )
            self.leases[todo_id] = self.granted[-1], self.door.now + 2

    @rule(age=picks, method=st.sampled_from(["todo.complete", "todo.release"]))
    def give_up(self, age, method):
        for held in self.granted[-1 - age :][:1]:
            todo_id = held["todo_id"]
            allowed = self.holder(todo_id) == held and (
                method == "todo.release" or self.unblocked(todo_id)
            )
            if self.attempt(allowed, method, **held):
                del self.leases[todo_id]
                self.done |= {todo_id} if method == "todo.complete" else set()

    @rule(age=picks)
    def retry(self, age):
        method, params, result = self.receipts[-1 - age :][0]
        assert self.goal(method, **params) == result | {"replayed": True}

    @rule()
    def tick(self):
        self.door.now += 1

    @invariant()
    def reads_agree(self):
        assert self.goal.ready() == self.ready()
        listed = self.goal("todo.list")
        assert listed["revision"] == self.revision
        assert {
            todo["todo_id"] for todo in listed["todos"] if todo["status"] == "done"
        } == self.done


def test_the_rules_hold_in_any_order(local):
    run_state_machine_as_test(
        lambda: Rules(local), settings=settings(max_examples=25, stateful_step_count=40)
    )
    assert local.call("check")["ok"]
