"""Adding, changing and replacing todos; and gates, which are todos that an operator approves."""

from lifeloop.work.rules import dependencies, effects, leases
from lifeloop.work.rules.claiming import leaves_project
from lifeloop.work.rules.members import check_operator
from lifeloop.work.rules.states import require_unfinished, save_and_reply, set_status
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.stored import StoredTodo
from lifeloop_protocol.errors import InvalidParams, NotPermitted, PreconditionFailed
from lifeloop_protocol.work import todos as wire

# What a todo needs in order to be completed: "command" or "sign-off", and its text.
_Criterion = tuple[str, str]


def add_todo(goal: GoalTx, request: wire.AddTodo) -> wire.TodoWritten:
    todo = new_todo(goal, request.text, request.role)
    _set_fields(todo, request)
    if request.depends_on:
        blockers = dependencies.todos_named(goal, request.depends_on)
        dependencies.add_blockers(goal, todo, blockers, one_end_is_new=True)
    return save_and_reply(goal, todo)


def update_todo(goal: GoalTx, request: wire.UpdateTodo) -> wire.TodoWritten:
    todo = goal.todo_to_change(request.todo_id)
    require_editable(todo)
    if request.text is not None and request.text != todo.text:
        todo.text = request.text
        void_acceptance(goal, todo)
    if request.write_scopes is not None and todo.has_starts:
        todo.claimed_scopes = None if request.operator_id else todo.judged_scopes
    criteria_before = criteria_of(todo)
    _set_fields(todo, request)
    require_waiver(goal, criteria_before - criteria_of(todo), request.operator_id)
    if criteria_of(todo) != criteria_before:
        todo.stop_awaiting_sign_off()
    if request.depends_on is not None:
        _replace_dependencies(goal, todo, request.depends_on)
    if request.status == "done":
        if todo.role == "agent":
            raise NotPermitted("An agent's todo is claimed and completed", field="status")
        dependencies.require_unblocked(goal, todo)
    if request.status:
        set_status(goal, todo, request.status)
    if todo.assigned_to in todo.excluded_agent_ids:
        todo.assigned_to = None
    _reconsider_lease(goal, todo)
    return save_and_reply(goal, todo)


def supersede_todo(goal: GoalTx, request: wire.SupersedeTodo) -> wire.TodoWritten:
    """Retire a todo. Its replacement takes over its gates and its dependents."""
    old = goal.todo_to_change(request.todo_id)
    require_editable(old)
    new = goal.todo(request.by_todo_id, "by_todo_id")
    if new.is_gate or new.status == "superseded" or new.todo_id == old.todo_id:
        raise PreconditionFailed(f"{new.todo_id} cannot replace it", field="by_todo_id")
    require_waiver(goal, criteria_of(old) - criteria_of(new), request.operator_id)

    gates = goal.gates_of(old.todo_id)
    # A replacement that is already done would carry the dependents past an undecided gate.
    if new.status == "done" and any(gate.status != "done" for gate in gates):
        dependencies.require_unblocked(goal, old)
    dependencies.add_blockers(goal, new, gates)
    goal.save_todo(new)

    for dependent in map(goal.todo, goal.dependent_ids(old.todo_id)):
        dependencies.remove_blocker(goal, dependent, old)
        if dependent.todo_id != new.todo_id:
            dependencies.add_blockers(goal, dependent, [new])
        goal.save_todo(dependent)

    set_status(goal, old, "superseded")
    old.superseded_by = new.todo_id
    return save_and_reply(goal, old, effects.warnings_for(goal, old))


def create_gate(goal: GoalTx, request: wire.CreateGate) -> wire.GateWritten:
    gate = new_todo(goal, request.text, "user", is_gate=True)
    goal.save_todo(gate)
    for todo in dependencies.todos_named(goal, request.todo_ids, "todo_ids"):
        require_editable(todo)
        dependencies.add_blockers(goal, todo, [gate], one_end_is_new=True)
        goal.save_todo(todo)
    return wire.GateWritten(gate_id=gate.todo_id, revision=goal.revision)


def ask(goal: GoalTx, request: wire.Ask) -> wire.GateWritten:
    """Park a held todo behind a question, which frees its agent and its write scopes."""
    todo = leases.held_todo(goal, request)
    gate = new_todo(goal, request.text, "user", is_gate=True)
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


def new_todo(goal: GoalTx, text: str, role: wire.Role, *, is_gate: bool = False) -> StoredTodo:
    """An open todo or gate with the goal's next number. The caller saves it."""
    prefix = "gate" if is_gate else "todo"
    number = goal.stored.todo_count + 1
    if goal.stored.markdown_sha256:  # Only ids that came from Markdown can be in the way.
        while goal.find_todo(f"{prefix}_{number}"):
            number += 1
    goal.stored.todo_count = number
    return StoredTodo(
        todo_id=f"{prefix}_{number}", number=number, text=text, role=role, is_gate=is_gate
    )


def require_editable(todo: StoredTodo) -> None:
    """Refuse to edit a gate, or a todo that is finished."""
    if todo.is_gate:
        raise NotPermitted(f"{todo.todo_id} is a gate, which only work.gate.decide changes")
    require_unfinished(todo)


def void_acceptance(goal: GoalTx, todo: StoredTodo) -> None:
    """Let none of the todo's evidence and sign-offs so far count. The caller saves it."""
    todo.reworded_revision = goal.revision
    todo.sign_offs = dict.fromkeys(each for each in todo.sign_offs if each != todo.held_for)
    todo.held_for = None
    todo.stop_awaiting_sign_off()


def _set_fields(todo: StoredTodo, request: wire.AddTodo | wire.UpdateTodo) -> None:
    """Take on the optional fields that adding and updating share, where they are given."""
    if request.priority is not None:
        todo.priority = request.priority
    if request.excluded_agent_ids is not None:
        todo.excluded_agent_ids = request.excluded_agent_ids
    if request.note is not None:
        todo.note = request.note
    if request.commands is not None:
        todo.commands = tuple(dict.fromkeys(command.strip() for command in request.commands))
    if request.sign_offs is not None:
        # A statement that stays keeps its signer.
        todo.sign_offs = {each: todo.sign_offs.get(each) for each in request.sign_offs}
    if request.write_scopes is not None:
        if any(leaves_project(scope) for scope in request.write_scopes):
            raise InvalidParams("Give write_scopes relative to the project", field="write_scopes")
        todo.write_scopes = request.write_scopes
    if todo.role == "user" and (todo.commands or todo.sign_offs):
        raise InvalidParams("A user's todo has no criteria", field="role")


def criteria_of(todo: StoredTodo) -> set[_Criterion]:
    commands = {("command", command) for command in todo.commands}
    sign_offs = {("sign-off", statement) for statement in todo.sign_offs}
    return commands | sign_offs


def require_waiver(goal: GoalTx, dropped: set[_Criterion], operator_id: str | None) -> None:
    """Refuse to drop a criterion without an operator, lest an agent lower its own bar."""
    if operator_id:
        check_operator(goal, operator_id)
    elif dropped:
        kind, text = min(dropped)
        raise NotPermitted(f"Only an operator may drop the {kind} {text!r}", field="operator_id")


def _replace_dependencies(goal: GoalTx, todo: StoredTodo, todo_ids: tuple[str, ...]) -> None:
    """Make the todo wait for these and for no other todo. Its gates stay."""
    wanted = dependencies.todos_named(goal, todo_ids)
    wanted_ids = set(todo_ids)
    for blocker in goal.blockers_of(todo.todo_id):
        if not blocker.is_gate and blocker.todo_id not in wanted_ids:
            dependencies.remove_blocker(goal, todo, blocker)
    dependencies.add_blockers(goal, todo, wanted)


def _reconsider_lease(goal: GoalTx, todo: StoredTodo) -> None:
    """After an edit, end a lease that no longer stands, and hold a live one to its new scopes."""
    lease = todo.live_lease(goal.now)
    if lease is None or lease.agent_id in todo.excluded_agent_ids:
        todo.lease = None
    else:
        leases.refuse_overlap(goal, todo)
