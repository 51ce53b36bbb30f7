"""Adding, changing and listing todos; and gates, which are todos that only an operator finishes."""

import posixpath
from collections.abc import Iterable
from typing import Any

from lifeloop.core.paging import number_of, numbered_page
from lifeloop.work.handlers.goals import check_operator
from lifeloop.work.rules import dependencies, leases
from lifeloop.work.store.goal_tx import Goal
from lifeloop.work.store.schema import StoredTodo
from lifeloop_protocol.errors import InvalidParams, NotFound, NotPermitted, PreconditionFailed
from lifeloop_protocol.work import todos as wire
from lifeloop_protocol.work.goals import Agent

FINISHED = ("done", "superseded")
_PLAIN_FIELDS = ("priority", "write_scopes", "excluded_agent_ids", "note")


def new_todo(goal: Goal, prefix: str, text: str, **fields: Any) -> StoredTodo:
    head = goal.head
    head.todo_count += 1
    # Only ids that came from Markdown can be in the way.
    while head.markdown_sha256 and goal.find_todo(f"{prefix}_{head.todo_count}"):
        head.todo_count += 1
    return StoredTodo(
        todo_id=f"{prefix}_{head.todo_count}", number=head.todo_count, text=text, **fields
    )


def add_todo(goal: Goal, request: wire.AddTodo) -> wire.TodoWritten:
    todo = new_todo(goal, "todo", request.text, role=request.role)
    _assign(todo, request)
    if request.depends_on:
        blockers = dependencies.named(goal, request.depends_on)
        dependencies.add_blockers(goal, todo, blockers, is_new=True)
    return leases.saved(goal, todo)


def _assign(todo: StoredTodo, request: wire.AddTodo | wire.UpdateTodo) -> None:
    for name in _PLAIN_FIELDS:
        if (value := getattr(request, name)) is not None:
            setattr(todo, name, value)
    if request.commands is not None:
        todo.commands = tuple(dict.fromkeys(map(str.strip, request.commands)))
    if request.sign_offs is not None:
        todo.sign_offs = {each: todo.sign_offs.get(each) for each in request.sign_offs}
    for scope in request.write_scopes or ():
        if posixpath.normpath(scope).partition("/")[0] in ("", "..", "~"):
            raise InvalidParams("Give write_scopes relative to the project", field="write_scopes")
    if todo.role == "user" and (todo.commands or todo.sign_offs):
        raise InvalidParams("A user's todo has no criteria", field="role")


def _editable(todo: StoredTodo) -> StoredTodo:
    if todo.is_gate:
        raise NotPermitted(f"{todo.todo_id} is a gate, which only work.gate.decide changes")
    if todo.status in FINISHED:
        raise PreconditionFailed(f"{todo.todo_id} is {todo.status}", field="todo_id")
    return todo


def _criteria(todo: StoredTodo) -> set[tuple[str, str]]:
    return {("command", each) for each in todo.commands} | {
        ("sign-off", each) for each in todo.sign_offs
    }


def _check_waiver(goal: Goal, dropped: set[tuple[str, str]], operator_id: str | None) -> None:
    if operator_id:
        check_operator(goal, operator_id)
    elif dropped:
        kind, text = min(dropped)
        raise NotPermitted(f"Only an operator may drop the {kind} {text!r}", field="operator_id")


def update_todo(goal: Goal, request: wire.UpdateTodo) -> wire.TodoWritten:
    todo = _editable(goal.concerned(request.todo_id))
    if request.text not in (None, todo.text):
        todo.text, todo.reworded_revision = request.text or "", goal.revision
        todo.sign_offs = dict.fromkeys(todo.sign_offs)
    criteria = _criteria(todo)
    _assign(todo, request)
    _check_waiver(goal, criteria - _criteria(todo), request.operator_id)
    if request.depends_on is not None:
        wanted = {each.todo_id: each for each in dependencies.named(goal, request.depends_on)}
        for old in dependencies.named(goal, goal.blocker_ids(todo.todo_id)):
            if not old.is_gate and old.todo_id not in wanted:
                dependencies.remove_blocker(goal, todo, old)
        dependencies.add_blockers(goal, todo, list(wanted.values()))
    if request.status == "done":
        if todo.role == "agent":
            raise NotPermitted("An agent's todo is claimed and completed", field="status")
        dependencies.require_unblocked(goal, todo)
        goal.unblock_dependents(todo.todo_id)
    todo.status = request.status or todo.status
    lease = todo.lease = todo.live_lease(goal.now)
    if lease and lease.agent_id in todo.excluded_agent_ids:
        todo.lease = None
    elif lease:
        leases.refuse_overlap(goal, todo)
    return leases.saved(goal, todo)


def supersede_todo(goal: Goal, request: wire.SupersedeTodo) -> wire.TodoWritten:
    old = _editable(goal.concerned(request.todo_id))
    new = goal.todo(request.by_todo_id, "by_todo_id")
    if new.is_gate or new.status == "superseded" or new.todo_id == old.todo_id:
        raise PreconditionFailed(f"{new.todo_id} cannot replace it", field="by_todo_id")
    _check_waiver(goal, _criteria(old) - _criteria(new), request.operator_id)
    gates = [
        each for each in dependencies.named(goal, goal.blocker_ids(old.todo_id)) if each.is_gate
    ]
    if new.status == "done" and any(gate.status != "done" for gate in gates):
        dependencies.require_unblocked(
            goal, old
        )  # Or finished work would carry others past a gate.
    dependencies.add_blockers(goal, new, gates)
    goal.save(new)
    for dependent in dependencies.named(goal, goal.dependent_ids(old.todo_id)):
        dependencies.remove_blocker(goal, dependent, old)
        if dependent.todo_id != new.todo_id:
            dependencies.add_blockers(goal, dependent, [new])
        goal.save(dependent)
    old.status, old.superseded_by, old.lease = "superseded", new.todo_id, None
    return leases.saved(goal, old)


def sign_off(goal: Goal, request: wire.SignOff) -> wire.TodoWritten:
    check_operator(goal, request.operator_id)
    todo = _editable(goal.concerned(request.todo_id))
    chosen = [each for each in todo.sign_offs if request.statement in (None, each)]
    if len(chosen) != 1:
        raise NotFound(f"Give one of its statements: {list(todo.sign_offs)}", field="statement")
    todo.sign_offs[chosen[0]] = request.operator_id
    return leases.saved(goal, todo)


def create_gate(goal: Goal, request: wire.CreateGate) -> wire.GateWritten:
    gate = new_todo(goal, "gate", request.text, role="user", is_gate=True)
    goal.save(gate)
    for todo in map(_editable, dependencies.named(goal, request.todo_ids, "todo_ids")):
        dependencies.add_blockers(goal, todo, [gate], is_new=True)
        goal.save(todo)
    return wire.GateWritten(gate_id=gate.todo_id, revision=goal.revision)


def decide_gate(goal: Goal, request: wire.DecideGate) -> wire.GateWritten:
    check_operator(goal, request.operator_id)
    gate = goal.concerned(request.gate_id, "gate_id")
    if not gate.is_gate or gate.status == "done":
        state = "approved already" if gate.is_gate else "no gate"
        raise PreconditionFailed(f"{gate.todo_id} is {state}", field="gate_id")
    gate.status = "done" if request.decision == "approve" else "blocked"
    gate.finished_by, gate.note = request.operator_id, request.note
    if gate.status == "done":
        goal.unblock_dependents(gate.todo_id)
    goal.save(gate)
    return wire.GateWritten(gate_id=gate.todo_id, revision=goal.revision)


def shown(goal: Goal, todo: StoredTodo) -> wire.Todo:
    return wire.Todo(
        todo_id=todo.todo_id,
        text=todo.text,
        role=todo.role,
        priority=todo.priority,
        status=todo.status,
        state=todo.state(goal.now),
        revision=todo.revision,
        depends_on=goal.blocker_ids(todo.todo_id),
        holder=leases.holder(goal, todo),
        write_scopes=todo.write_scopes,
        excluded_agent_ids=todo.excluded_agent_ids,
        commands=todo.commands,
        sign_offs=tuple(todo.sign_offs),
        signed_off_by={statement: signer for statement, signer in todo.sign_offs.items() if signer},
        note=todo.note,
        superseded_by=todo.superseded_by,
        finished_by=todo.finished_by,
    )


def list_todos(goal: Goal, request: wire.ListTodos) -> wire.TodoPage:
    todos = goal.by_age(number_of(request.cursor))
    wanted = (todo for todo in todos if request.state in (None, todo.state(goal.now)))
    return _page(goal, *numbered_page(wanted, request.limit, lambda todo: todo.number))


def list_ready(goal: Goal, request: wire.ListReady) -> wire.TodoPage:
    if request.agent_id:
        goal.get(Agent, request.agent_id)
    ready = leases.claimable(goal, request.agent_id, number_of(request.cursor))
    return _page(goal, *numbered_page(ready, request.limit, lambda todo: todo.rank))


def _page(goal: Goal, todos: Iterable[StoredTodo], cursor: str | None) -> wire.TodoPage:
    listed = [shown(goal, todo) for todo in todos]
    return wire.TodoPage(revision=goal.revision, todos=listed, next_cursor=cursor)
