"""Gates: questions for an operator. A gate is a todo that others wait for until it is approved."""

from lifeloop.work.rules import dependencies, leases, todos
from lifeloop.work.rules.members import check_operator
from lifeloop.work.rules.states import set_status
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop_protocol.errors import PreconditionFailed
from lifeloop_protocol.work import todos as wire


def create_gate(goal: GoalTx, request: wire.CreateGate) -> wire.GateWritten:
    gate = todos.new_todo(goal, request.text, "user", is_gate=True)
    goal.save_todo(gate)
    for todo in dependencies.todos_named(goal, request.todo_ids, "todo_ids"):
        todos.require_editable(todo)
        dependencies.add_blockers(goal, todo, [gate], one_end_is_new=True)
        goal.save_todo(todo)
    return wire.GateWritten(gate_id=gate.todo_id, revision=goal.revision)


def ask(goal: GoalTx, request: wire.Ask) -> wire.GateWritten:
    """Park a held todo behind a question, which frees its agent and its write scopes."""
    todo = leases.held_todo(goal, request)
    gate = todos.new_todo(goal, request.text, "user", is_gate=True)
    gate.asked_by = request.agent_id
    gate.priority = todo.priority
    goal.save_todo(gate)
    dependencies.add_blockers(goal, todo, [gate], one_end_is_new=True)
    todo.lease = None
    todo.stop_awaiting_sign_off()
    goal.save_todo(todo)
    return wire.GateWritten(gate_id=gate.todo_id, revision=goal.revision)


def decide_gate(goal: GoalTx, request: wire.DecideGate) -> wire.GateWritten:
    """Approve a gate, or reject it, which keeps its todos held."""
    check_operator(goal, request.operator_id)
    gate = goal.todo_to_change(request.gate_id, "gate_id")
    if not gate.is_gate:
        raise PreconditionFailed(f"{gate.todo_id} is no gate", field="gate_id")
    if gate.status == "done":
        raise PreconditionFailed(f"{gate.todo_id} is approved already", field="gate_id")
    set_status(goal, gate, "done" if request.decision == "approve" else "blocked")
    gate.finished_by = request.operator_id
    gate.note = request.note
    goal.save_todo(gate)
    return wire.GateWritten(gate_id=gate.todo_id, revision=goal.revision)
