"""What operators have said at a todo's gates, for whoever works on it or reviews it."""

from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.schema import StoredTodo
from lifeloop_protocol.work.todos import Answer

MAX_ANSWERS = 20


def answers_for(goal: GoalTx, todo: StoredTodo) -> list[Answer]:
    """The decisions of the todo's latest gates, oldest first."""
    answers = filter(None, map(answer_at, goal.gates_of(todo.todo_id)))
    return list(answers)[-MAX_ANSWERS:]


def answer_at(gate: StoredTodo) -> Answer | None:
    """A gate's decision, if an operator has made one."""
    if not gate.finished_by or gate.status not in ("done", "blocked"):
        return None
    return Answer(
        gate_id=gate.todo_id,
        question=gate.text,
        decision="approve" if gate.status == "done" else "reject",
        note=gate.note,
        operator_id=gate.finished_by,
    )
