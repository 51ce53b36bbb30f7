"""A person's verbs: reopening, assigning, freeing, accepting and cancelling a todo.

Each may pull work from under an agent, and each warns of whom and what it touched.
"""

from lifeloop.work.rules import dependencies, effects, leases, states, todos
from lifeloop.work.rules.dependencies import some_of
from lifeloop.work.rules.members import admit_agent, check_operator
from lifeloop.work.rules.states import is_finished, open_again, save_and_reply, set_status
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.stored import StoredTodo
from lifeloop_protocol.errors import NotPermitted, PreconditionFailed
from lifeloop_protocol.method import Diagnostic
from lifeloop_protocol.work import todos as wire
from lifeloop_protocol.work.goals import Agent


def reopen(goal: GoalTx, request: wire.ReopenTodo) -> wire.TodoWritten:
    todo = goal.todo_to_change(request.todo_id)
    _check_overseer(goal, todo, request.operator_id)
    if todo.status == "superseded" and not todo.is_cancelled:
        reason = f"{todo.todo_id} was superseded by {todo.superseded_by}; work on that"
        raise PreconditionFailed(reason, field="todo_id")
    if todo.status == "open" and not todo.awaits_sign_off:
        raise PreconditionFailed(f"{todo.todo_id} is open already", field="todo_id")
    was_finished = is_finished(todo)
    if todo.status == "done" or todo.awaits_sign_off:  # That work will not do a second time.
        todo.needs_restart = todo.has_starts
    if was_finished or todo.awaits_sign_off:
        todos.void_acceptance(goal, todo)
    warnings = _end_leases(goal, [todo])
    open_again(goal, todo)
    _take_back_dependents(goal, todo)
    _ask_again(goal, todo)
    if was_finished:
        warnings += _stop_dependents(goal, todo)
    return _reply(goal, todo, request.note, warnings)


def _take_back_dependents(goal: GoalTx, todo: StoredTodo) -> None:
    """Make the todos that its cancellation released depend on it again."""
    for dependent in map(goal.todo, todo.released_ids):
        dependencies.add_blockers(goal, dependent, [todo])
        goal.save_todo(dependent, changed=False)
    todo.released_ids = ()


def _ask_again(goal: GoalTx, todo: StoredTodo) -> None:
    """Bring back the questions that were cancelled with the todo. The caller saves `todo`."""
    for gate in map(goal.todo, todo.dropped_question_ids):
        if gate.is_cancelled:
            open_again(goal, gate)
            gate.released_ids = ()
            goal.save_todo(gate)
            dependencies.add_blockers(goal, todo, [gate])
    todo.dropped_question_ids = ()


def _stop_dependents(goal: GoalTx, todo: StoredTodo) -> list[Diagnostic]:
    """End the work that builds on a reopened todo. What is done stays so, for a person to judge."""
    dependents = [goal.todo(todo_id) for todo_id in goal.dependent_ids(todo.todo_id)]
    unfinished = [each for each in dependents if not is_finished(each)]
    warnings = _end_leases(goal, unfinished)
    for dependent in unfinished:
        dependent.stop_awaiting_sign_off()
        goal.save_todo(dependent)
    if done_ids := [each.todo_id for each in dependents if each.status == "done"]:
        message = f"Built on {todo.todo_id}, and still done: {some_of(done_ids)}"
        warnings.append(Diagnostic(warning="dependents_done", message=message))
    return warnings


def assign(goal: GoalTx, request: wire.AssignTodo) -> wire.TodoWritten:
    todo = goal.todo_to_change(request.todo_id)
    todos.require_editable(todo)
    agent_id = request.agent_id
    warnings = []
    if agent_id is None:
        if todo.assigned_to is None:
            reason = f"{todo.todo_id} is assigned to nobody. Say who is to do it"
            raise PreconditionFailed(reason, field="agent_id")
        todo.assigned_to = None
    else:
        is_new = goal.find(Agent, agent_id) is None
        admit_agent(goal, agent_id)
        warnings = _give_to(goal, todo, agent_id)
        if is_new:  # A mistyped name would keep the todo from every real agent.
            message = f"{agent_id} is new to this goal. Only a claim in that name gets the todo"
            warnings.append(Diagnostic(warning="new_agent", message=message))
    # Last, so that an operator cannot enrol their own name and be an operator no more.
    _check_overseer(goal, todo, request.operator_id)
    return _reply(goal, todo, request.note, warnings)


def _give_to(goal: GoalTx, todo: StoredTodo, agent_id: str) -> list[Diagnostic]:
    leases.require_eligible(todo, agent_id)
    lease = todo.live_lease(goal.now)
    if lease and lease.agent_id == agent_id:
        return []
    todo.assigned_to = agent_id
    todo.stop_awaiting_sign_off()
    return _end_leases(goal, [todo]) + effects.warnings_for(goal, todo)


def free(goal: GoalTx, request: wire.FreeTodo) -> wire.TodoWritten:
    todo = goal.todo_to_change(request.todo_id)
    _check_overseer(goal, todo, request.operator_id)
    if todo.lease is None:
        raise PreconditionFailed(f"Nobody holds {todo.todo_id}", field="todo_id")
    warnings = _end_leases(goal, [todo]) + effects.warnings_for(goal, todo)
    return _reply(goal, todo, request.note, warnings)


def accept(goal: GoalTx, request: wire.AcceptTodo) -> wire.TodoWritten:
    check_operator(goal, request.operator_id)
    todo = goal.todo_to_change(request.todo_id)
    if todo.status != "done":
        raise PreconditionFailed(f"{todo.todo_id} is not done", field="todo_id")
    todo.accepted_by = request.operator_id
    todo.counts_as_landed |= request.as_landed
    return save_and_reply(goal, todo)


def cancel(goal: GoalTx, request: wire.CancelTodo) -> wire.TodoWritten:
    todo = goal.todo_to_change(request.todo_id)
    _check_overseer(goal, todo, request.operator_id)
    states.require_unfinished(todo)
    todos.require_waiver(goal, todos.criteria_of(todo), request.operator_id)
    warnings = _end_leases(goal, [todo]) + effects.warnings_for(goal, todo)
    _drop(goal, todo)
    if todo.released_ids:
        message = f"No longer waiting for {todo.todo_id}: {some_of(todo.released_ids)}"
        warnings.append(Diagnostic(warning="dependents_released", message=message))
    # A question about this todo alone needs no answer now, but a rejection is an operator's word.
    questions = [
        gate
        for gate in goal.gates_of(todo.todo_id)
        if gate.asked_by
        and gate.status == "open"
        and goal.dependent_ids(gate.todo_id) == [todo.todo_id]
    ]
    todo.dropped_question_ids = tuple(gate.todo_id for gate in questions)
    reply = _reply(goal, todo, request.note, warnings)
    for gate in questions:
        _drop(goal, gate)
        goal.save_todo(gate)
    return reply


def _drop(goal: GoalTx, todo: StoredTodo) -> None:
    """Retire a todo with no replacement, and release its dependents. The caller saves `todo`."""
    todo.released_ids = tuple(goal.dependent_ids(todo.todo_id))
    dependents = [goal.todo(todo_id) for todo_id in todo.released_ids]
    for dependent in dependents:
        dependencies.remove_blocker(goal, dependent, todo)
    if todo.planned:
        heirs = [each for each in dependents if each.planned]
        dependencies.pass_on_blockers(goal, todo, heirs)
    for dependent in dependents:
        goal.save_todo(dependent)
    set_status(goal, todo, "superseded")
    todo.is_cancelled = True


def _check_overseer(goal: GoalTx, todo: StoredTodo, operator_id: str | None) -> None:
    if operator_id:
        check_operator(goal, operator_id)
    elif todo.is_gate:
        reason = f"{todo.todo_id} is a gate, which only an operator changes"
        raise NotPermitted(reason, field="operator_id")
    elif goal.stored.operator_ids:
        reason = f"Goal {goal.id} leaves this to its operators. Ask a person, and wait"
        raise NotPermitted(reason, field="operator_id")


def _end_leases(goal: GoalTx, affected: list[StoredTodo]) -> list[Diagnostic]:
    """Take the leases off these todos, and say who lost one. The caller saves them."""
    lost = []
    for todo in affected:
        if lease := todo.live_lease(goal.now):
            lost.append(f"{lease.agent_id} on {todo.todo_id}")
        todo.lease = None
    if not lost:
        return []
    return [Diagnostic(warning="lease_ended", message=f"Ended the lease of {some_of(lost)}")]


def _reply(
    goal: GoalTx, todo: StoredTodo, note: str | None, warnings: list[Diagnostic]
) -> wire.TodoWritten:
    todo.note = note or todo.note
    return save_and_reply(goal, todo, warnings)
