"""Effects in doubt: intents without a checkpoint, which may or may not have happened.

They stay with the todo, whoever holds it next, so that nobody repeats one or finishes past it.
"""

from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.stored import StoredTodo
from lifeloop_protocol.errors import PreconditionFailed
from lifeloop_protocol.method import Diagnostic
from lifeloop_protocol.work.journal import Turn

_MAX_RECORDED_NAMED = 10


def in_doubt_on(goal: GoalTx, todo_id: str) -> list[Turn]:
    """The turns, by any agent, that have left an effect on this todo in doubt."""
    return [turn for turn in goal.records(Turn, about=todo_id) if turn.intent is not None]


def warnings_for(goal: GoalTx, todo: StoredTodo) -> list[Diagnostic]:
    return [
        Diagnostic(warning="effect_in_doubt", message=advice(turn))
        for turn in in_doubt_on(goal, todo.todo_id)
    ]


def recorded_by_others(goal: GoalTx, todo: StoredTodo, agent_id: str) -> list[Diagnostic]:
    """Warnings of what other agents have done for the todo, lest its new holder do it again."""
    return [
        Diagnostic(
            warning="effect_recorded",
            message=f"{turn.agent_id} has done {', '.join(turn.phases[: len(turn.checkpoints)])}"
            f" in {turn.turn_id}. Do not repeat it; work.turn.recover has the checkpoints",
        )
        for turn in goal.records(Turn, about=todo.todo_id)
        if turn.checkpoints and turn.agent_id != agent_id
    ][-_MAX_RECORDED_NAMED:]


def require_none_in_doubt(goal: GoalTx, todo: StoredTodo) -> None:
    """Refuse to let an agent complete a todo before its effects have been read back."""
    for turn in in_doubt_on(goal, todo.todo_id):
        if not _is_writing_back(turn, todo):
            raise PreconditionFailed(advice(turn), field="read_back", turn_id=turn.turn_id)


def _is_writing_back(turn: Turn, todo: StoredTodo) -> bool:
    """Whether completing the todo is itself the effect, and so comes before its checkpoint.

    That is so in the last of several phases, if the lease has not changed since the intent.
    """
    is_unbroken = todo.lease is not None and todo.lease.intending_turn_id == turn.turn_id
    is_last = len(turn.phases) > 1 and next_phase(turn) == turn.phases[-1]
    return turn.status == "running" and is_unbroken and is_last


def next_phase(turn: Turn) -> str | None:
    return None if turn.status == "committed" else turn.phases[len(turn.checkpoints)]


def advice(turn: Turn) -> str:
    """What to do about it. The intent itself is private, and is not quoted."""
    return (
        f"{turn.agent_id} left an effect on {turn.todo_id} in doubt, in phase {next_phase(turn)} of"
        f" {turn.turn_id}. Do not repeat it. work.turn.recover shows what was intended: find out"
        " whether that happened, and read it back with work.turn.read_back"
    )
