"""What each key would do to an item. Nothing here draws, or calls the sidecar.

A write carries the revision that was on the screen when its key was pressed. So if the item changes
while the person is typing, the write is refused and does not land on something that they never saw.
"""

from collections.abc import Callable
from typing import Any, TypedDict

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


class _Common(TypedDict):
    goal_id: str
    operator_id: str
    expected_revision: int | None


class Verbs:
    """The verbs for one item, as it stands on one board."""

    def __init__(self, board: Board, item: BoardItem, operator_id: str) -> None:
        goal = next((goal for goal in board.goals if goal.goal_id == item.goal_id), None)
        self._item = item
        self._id = item.todo_id
        self._agent_ids = goal.agent_ids if goal else []
        self._common = _Common(
            goal_id=item.goal_id, operator_id=operator_id, expected_revision=item.goal_revision
        )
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
            decision = todos.DecideGate(
                **self._common, gate_id=self._id, decision="approve", note=text
            )
            return Act(todos.DECIDE_GATE, decision, f"Answered {self._id}.")

        return Question(f"Answer {self._id}: {self._item.text}", then)

    def approve(self) -> Act | Question:
        """Approve a gate, accept a done todo's changes, or mark a user's todo as done."""
        if self._item.why in _DOUBTS:
            accepting = todos.AcceptTodo(**self._common, todo_id=self._id)
            return Act(todos.ACCEPT, accepting, f"Accepted {self._id}.")
        if self._item.why in _NOT_LANDED:
            landed = todos.AcceptTodo(**self._common, todo_id=self._id, as_landed=True)
            act = Act(todos.ACCEPT, landed, f"{self._id} counts as landed.")
            return Question(f"Count {self._id} as landed, though it is not found?", lambda _: act)
        if self._item.why == "user_todo":
            update = todos.UpdateTodo(**self._common, todo_id=self._id, status="done")
            return Act(todos.UPDATE, update, f"{self._id} is done.")
        self._require_gate("approve")
        decision = todos.DecideGate(**self._common, gate_id=self._id, decision="approve")
        return Act(todos.DECIDE_GATE, decision, f"Approved {self._id}.")

    def reject(self) -> Question:
        self._require_gate("reject")

        def then(text: str) -> Act:
            decision = todos.DecideGate(
                **self._common, gate_id=self._id, decision="reject", note=text or None
            )
            return Act(todos.DECIDE_GATE, decision, f"Rejected {self._id}.")

        return Question(f"Reject {self._id}? Say why, if you like.", then)

    def sign_off(self) -> Act | Question:
        """At once if the row shows the one statement. Otherwise the person reads and chooses."""
        statements = self._item.sign_offs
        if not statements:
            raise PreconditionFailed(f"{self._id} has nothing to sign off.")
        numbered = {str(number): each for number, each in enumerate(statements, 1)}

        def then(number: str) -> Act:
            if number not in numbered:
                raise InvalidParams(f"type one of these numbers: {', '.join(numbered)}.")
            signing = todos.SignOff(
                **self._common, todo_id=self._id, statement=numbered[number], complete=True
            )
            return Act(todos.SIGN_OFF, signing, f"Signed off {self._id}: {numbered[number]}")

        if len(statements) == 1 and self._item.why == "sign_off":
            return then("1")
        choices = "  ".join(f"({number}) {each}" for number, each in numbered.items())
        return Question(f"Sign off {self._id}. Type the number: {choices}", then)

    def assign(self) -> Question:
        def then(name: str) -> Act:
            assignment = todos.AssignTodo(**self._common, todo_id=self._id, agent_id=name or None)
            return Act(todos.ASSIGN, assignment, f"Assigned {self._id} to {name or 'anyone'}.")

        known = f" Agents: {', '.join(self._agent_ids)}" if self._agent_ids else ""
        return Question(f"Assign {self._id} to whom?{known}", then)

    def prioritise(self, priority: todos.Priority) -> Act:
        # It replaces only what the row shows, so a busy holder's renewals need not refuse it.
        update = todos.UpdateTodo(goal_id=self._item.goal_id, todo_id=self._id, priority=priority)
        return Act(todos.UPDATE, update, f"{self._id} is now {priority}.")

    def reopen(self) -> Question:
        def then(text: str) -> Act:
            reopening = todos.ReopenTodo(**self._common, todo_id=self._id, note=text or None)
            return Act(todos.REOPEN, reopening, f"Reopened {self._id}.")

        return Question(f"Reopen {self._id}? Leave a note for the next agent, if you like.", then)

    def free(self) -> Act | Question:
        """At once, unless its holder may still be at work."""
        freeing = todos.FreeTodo(**self._common, todo_id=self._id)
        act = Act(todos.FREE, freeing, f"Freed {self._id}.")
        if self._item.holder and self._item.why != "session_ended":
            return Question(f"Take {self._id} from {self._item.holder.agent_id}?", lambda _: act)
        return act

    def cancel(self) -> Question:
        def then(text: str) -> Act:
            cancelling = todos.CancelTodo(**self._common, todo_id=self._id, note=text or None)
            return Act(todos.CANCEL, cancelling, f"Cancelled {self._id}.")

        return Question(
            f"Cancel {self._id}, so that nothing waits for it? Say why, if you like.", then
        )

    def _require_gate(self, verb: str) -> None:
        if not self._is_gate:
            raise PreconditionFailed(f"{self._id} is no open question or gate to {verb}.")
