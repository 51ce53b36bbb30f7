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
        # Each assigned todo's agent, and each cancelled todo's former dependents.
        self.assigned, self.cancelled = {}, {}
        self.questions, self.withdrawn = set(), set()
        # The questions that were withdrawn with each cancelled todo.
        self.withdrawn_with = {}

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

    def unfinished(self, todo_id):
        return todo_id not in self.done and todo_id not in self.cancelled

    def may_claim(self, agent_id, todo_id):
        owner = (self.holder(todo_id) or {}).get("agent_id") or self.assigned.get(todo_id)
        return self.unblocked(todo_id) and owner in (None, agent_id)

    def next_for(self, agent_id):
        own = [each for each in self.ready() if self.assigned.get(each) == agent_id]
        free = [each for each in self.ready() if each not in self.assigned]
        return next(iter(own + free), None)

    def dependents(self, blocker_id):
        return {each for each, blockers in self.blockers.items() if blocker_id in blockers}

    def unblocked(self, todo_id):
        return self.unfinished(todo_id) and self.blockers[todo_id] <= self.done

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
        allowed = blockers.isdisjoint(self.cancelled)
        if added := self.attempt(allowed, "todo.add", text="t", depends_on=[*blockers]):
            self.blockers[added["todo_id"]] = blockers

    @rule(number=picks, numbers=st.lists(picks, max_size=2))
    def depend(self, number, numbers):
        todo_id, blockers = self.pick(number), set(map(self.pick, numbers))
        allowed = self.unfinished(todo_id) and not any(
            each in self.cancelled or self.reaches(each, todo_id) for each in blockers
        )
        if self.attempt(allowed, "todo.update", todo_id=todo_id, depends_on=[*blockers]):
            self.blockers[todo_id] = blockers | (self.blockers[todo_id] & self.gates)

    @rule(number=picks)
    def gate(self, number):
        todo_id = self.pick(number)
        if made := self.attempt(
            self.unfinished(todo_id), "gate.create", text="?", todo_ids=[todo_id]
        ):
            self.gates.add(made["gate_id"])
            self.blockers[todo_id].add(made["gate_id"])

    @rule(operator_id=st.sampled_from(["ann", "ada"]))
    def approve(self, operator_id):
        for gate_id in sorted(self.gates - self.done - self.withdrawn):
            decision = {"gate_id": gate_id, "operator_id": operator_id, "decision": "approve"}
            if self.attempt(operator_id == "ann", "gate.decide", **decision):
                self.done.add(gate_id)

    @rule(agent_id=agents, number=st.none() | picks)
    def claim(self, agent_id, number):
        named = None if number is None else self.pick(number)
        todo_id = named or self.next_for(agent_id)
        allowed = bool(todo_id) and self.may_claim(agent_id, todo_id)
        if claimed := self.attempt(
            allowed, "todo.claim", agent_id=agent_id, todo_id=named, ttl_s=2
        ):
            assert (claimed["todo_id"], claimed["fence"]) == (todo_id, self.revision)
            self.granted.append(
                {"agent_id": agent_id, "todo_id": todo_id, "lease": claimed["lease"]}
            )
            self.leases[todo_id] = self.granted[-1], self.door.now + 2
            self.assigned.pop(todo_id, None)
            answered = {answer["gate_id"] for answer in claimed["answers"]}
            assert answered == self.blockers[todo_id] & self.gates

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

    @rule(agent_id=agents)
    def finish_next(self, agent_id):
        """Two steps in one, so that there is often something to reopen."""
        self.claim(agent_id, None)
        self.give_up(0, "todo.complete")

    @rule(age=picks)
    def ask(self, age):
        for held in self.granted[-1 - age :][:1]:
            todo_id = held["todo_id"]
            if asked := self.attempt(self.holder(todo_id) == held, "todo.ask", **held, text="?"):
                del self.leases[todo_id]
                for ids in (self.gates, self.questions, self.blockers[todo_id]):
                    ids.add(asked["gate_id"])

    @rule(agent_id=agents, number=picks)
    def assign(self, agent_id, number):
        todo_id = self.pick(number)
        is_held_by_it = (self.holder(todo_id) or {}).get("agent_id") == agent_id
        allowed = self.unfinished(todo_id)
        self.attempt(allowed, "todo.assign", todo_id=todo_id, agent_id=agent_id)
        if allowed and not is_held_by_it:
            self.assigned[todo_id] = agent_id
            self.leases.pop(todo_id, None)

    @rule(number=picks)
    def cancel(self, number):
        todo_id = self.pick(number)
        if self.attempt(self.unfinished(todo_id), "todo.cancel", todo_id=todo_id):
            self.leases.pop(todo_id, None)
            self.assigned.pop(todo_id, None)
            self.cancelled[todo_id] = self.dependents(todo_id)
            for dependent in self.cancelled[todo_id]:
                self.blockers[dependent].remove(todo_id)
            self.withdrawn_with[todo_id] = (self.blockers[todo_id] & self.questions) - self.done
            self.withdrawn |= self.withdrawn_with[todo_id]
            self.blockers[todo_id] -= self.withdrawn

    @rule(number=picks)
    def reopen(self, number):
        todo_id = self.pick(number)
        released = self.cancelled.get(todo_id, ())
        makes_cycle = any(self.reaches(todo_id, each) for each in released)
        allowed = not self.unfinished(todo_id) and not makes_cycle
        if self.attempt(allowed, "todo.reopen", todo_id=todo_id):
            self.done.discard(todo_id)
            asked_again = self.withdrawn_with.pop(todo_id, set())
            self.withdrawn -= asked_again
            self.blockers[todo_id] |= asked_again
            for dependent in self.cancelled.pop(todo_id, ()):
                self.blockers[dependent].add(todo_id)
            for dependent in self.dependents(todo_id):
                self.leases.pop(dependent, None)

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
        cancelled = {todo["todo_id"] for todo in listed["todos"] if todo.get("cancelled")}
        assert cancelled == self.cancelled.keys() | self.withdrawn


def test_the_rules_hold_in_any_order(local):
    run_state_machine_as_test(
        lambda: Rules(local), settings=settings(max_examples=25, stateful_step_count=40)
    )
    assert local.call("check")["ok"]
