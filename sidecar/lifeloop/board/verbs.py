"""What each key would do to an item. Nothing here draws, or calls the sidecar.

A write carries the revision that was on the screen when its key was pressed. So if the item changes
while the person is typing, the write is refused and does not land on something that they never saw.
"""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from lifeloop_protocol.errors import InvalidParams, PreconditionFailed
from lifeloop_protocol.method import Method
from lifeloop_protocol.work import todos
from lifeloop_protocol.work.board import Board, BoardItem
from lifeloop_protocol.work.common import Write

# The verbs after whose key a person expects to type a line.
ALWAYS_ASKING = ("answer", "reject", "assign", "reopen", "cancel")
_DOUBTS = ("no_change", "outside_files")
_NOT_LANDED = ("unmerged", "vanished")


class Act(Struct, frozen=True):
    """A write, and what to say once it is done."""

    method: Method[Any, Any]
    params: Write
    outcome: str


class Question(Struct, frozen=True):
    """What the person must type before there is an act."""

    prompt: str
    then: Callable[[str], Act]


class Verbs:
    """The verbs for one item, as it stands on one board."""

    def __init__(self, board: Board, item: BoardItem, operator_id: str) -> None:
        self._board = board
        self._item = item
        self._id = item.todo_id
        self._operator_id = operator_id
        self._is_gate = item.why in ("question", "gate", "gate_rejected")

    def hints(self) -> list[tuple[str, str]]:
        """The keys that suit the item, each with its meaning."""
        item, cancel = self._item, ("c", "cancel")
        if self._is_gate:
            return [("a", "answer"), ("y", "approve"), ("n", "reject"), cancel]
        diff = [("d", "diff")] if item.files else []
        if item.state in ("done", "superseded"):
            accept = [("y", "accept")] if item.why in (*_DOUBTS, *_NOT_LANDED) else []
            return [*diff, *accept, ("o", "reopen")]
        if item.why == "sign_off":
            return [("s", "sign off"), *diff, ("o", "send back"), cancel]
        if item.why == "user_todo":
            return [("y", "done"), ("0-4", "priority"), cancel]
        hints = [("g", "assign"), ("0-4", "priority"), cancel]
        if item.why in ("session_ended", "holder_quiet", "lease_lapsed"):
            hints.insert(0, ("r", "free"))
        if item.state in ("blocked", "deferred"):
            return [("o", "reopen"), *hints]
        return [("s", "sign off"), *hints] if item.sign_offs else hints

    def answer(self) -> Question:
        self._require_gate("answer")

        def then(text: str) -> Act:
            if not text:
                raise InvalidParams("the answer is empty.")
            outcome = f"Answered {self._id}."
            return self._act(todos.DECIDE_GATE, outcome, decision="approve", note=text)

        return Question(f"Answer {self._id}: {self._item.text}", then)

    def approve(self) -> Act | Question:
        """Approve a gate, accept a done todo's changes, or mark a user's todo as done."""
        if self._item.why in _DOUBTS:
            return self._act(todos.ACCEPT, f"Accepted {self._id}.")
        if self._item.why in _NOT_LANDED:
            act = self._act(todos.ACCEPT, f"{self._id} counts as landed.", as_landed=True)
            return Question(f"Count {self._id} as landed, though it is not found?", lambda _: act)
        if self._item.why == "user_todo":
            return self._act(todos.UPDATE, f"{self._id} is done.", status="done")
        self._require_gate("approve")
        return self._act(todos.DECIDE_GATE, f"Approved {self._id}.", decision="approve")

    def reject(self) -> Question:
        self._require_gate("reject")
        prompt = f"Reject {self._id}? Say why, if you like."
        outcome = f"Rejected {self._id}."
        return self._with_note(prompt, todos.DECIDE_GATE, outcome, decision="reject")

    def sign_off(self) -> Act | Question:
        """At once if the row shows the one statement. Otherwise the person reads and chooses."""
        numbered = {str(number): each for number, each in enumerate(self._item.sign_offs, 1)}
        if not numbered:
            raise PreconditionFailed(f"{self._id} has nothing to sign off.")

        def then(number: str) -> Act:
            if number not in numbered:
                raise InvalidParams(f"type one of these numbers: {', '.join(numbered)}.")
            outcome = f"Signed off {self._id}: {numbered[number]}"
            return self._act(todos.SIGN_OFF, outcome, statement=numbered[number], complete=True)

        if len(numbered) == 1 and self._item.why == "sign_off":
            return then("1")
        choices = "  ".join(f"({number}) {each}" for number, each in numbered.items())
        return Question(f"Sign off {self._id}. Type the number: {choices}", then)

    def assign(self) -> Question:
        def then(name: str) -> Act:
            outcome = f"Assigned {self._id} to {name or 'anyone'}."
            return self._act(todos.ASSIGN, outcome, agent_id=name or None)

        agent_ids = {goal.goal_id: goal.agent_ids for goal in self._board.goals}
        known = ", ".join(agent_ids.get(self._item.goal_id, ()))
        return Question(f"Assign {self._id} to whom?{f' Agents: {known}' if known else ''}", then)

    def prioritise(self, priority: todos.Priority) -> Act:
        # It replaces only what the row shows, so a busy holder's renewals need not refuse it.
        update = todos.UpdateTodo(goal_id=self._item.goal_id, todo_id=self._id, priority=priority)
        return Act(todos.UPDATE, update, f"{self._id} is now {priority}.")

    def reopen(self) -> Question:
        prompt = f"Reopen {self._id}? Leave a note for the next agent, if you like."
        return self._with_note(prompt, todos.REOPEN, f"Reopened {self._id}.")

    def free(self) -> Act | Question:
        """At once, unless its holder may still be at work."""
        act = self._act(todos.FREE, f"Freed {self._id}.")
        if self._item.holder and self._item.why != "session_ended":
            return Question(f"Take {self._id} from {self._item.holder.agent_id}?", lambda _: act)
        return act

    def cancel(self) -> Question:
        prompt = f"Cancel {self._id}, so that nothing waits for it? Say why, if you like."
        return self._with_note(prompt, todos.CANCEL, f"Cancelled {self._id}.")

    def _act(self, method: Method[Any, Any], outcome: str, **fields: object) -> Act:
        """A write about the item, in the operator's name and at the revision on the screen."""
        fields["gate_id" if method is todos.DECIDE_GATE else "todo_id"] = self._id
        fields |= {"operator_id": self._operator_id, "expected_revision": self._item.goal_revision}
        return Act(method, method.params(goal_id=self._item.goal_id, **fields), outcome)

    def _with_note(
        self, prompt: str, method: Method[Any, Any], outcome: str, **more: str
    ) -> Question:
        return Question(prompt, lambda text: self._act(method, outcome, note=text or None, **more))

    def _require_gate(self, verb: str) -> None:
        if not self._is_gate:
            raise PreconditionFailed(f"{self._id} is no open question or gate to {verb}.")
