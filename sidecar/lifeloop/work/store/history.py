"""Finds the events that name one todo."""

import msgspec

from lifeloop.work.store.goal_tx import GoalTx
from lifeloop_protocol.work.journal import Event

# No index leads from a todo to its events, so the database searches their bytes. Standard SQL's
# way to do that is not SQLite's.
_BODY_HOLDS = {"sqlite": "instr(body, ?) > 0", "postgresql": "position(? IN body) > 0"}


def events_naming(goal: GoalTx, todo_id: str, limit: int) -> list[Event]:
    """The latest events that have this id as their todo or their gate, the latest first."""
    holds = _BODY_HOLDS[goal.database_kind]
    bodies = goal.tx.column(
        f"SELECT body FROM work_events WHERE goal_id = ? AND ({holds} OR {holds})"
        " ORDER BY revision DESC LIMIT ?",
        goal.id,
        f'"todo_id":"{todo_id}"'.encode(),
        f'"gate_id":"{todo_id}"'.encode(),
        limit,
    )
    return [msgspec.json.decode(body, type=Event) for body in bodies]
