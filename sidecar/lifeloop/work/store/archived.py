"""The one small row that stays of an archived goal, and keeps its id from being used again.

Were the id free, a late request to the old goal could take effect on a new one: its revisions and
fencing numbers would be given out again, and its operation ids would have no receipts.
"""

import msgspec
from msgspec import Struct

from lifeloop.storage.sql.transaction import Tx
from lifeloop.work.store.schema import StoredGoal
from lifeloop_protocol.errors import AlreadyExists

# It is a record of no goal, so whatever checks, copies or replaces a goal's rows passes it over.
_NO_GOAL = ""
_KIND = "archived_goal"


class Archived(Struct):
    """Which goal had an id, and where it went. It counts only while no goal has that id."""

    goal_id: str
    origin: str
    revision: int
    path: str
    workbench: str | None

    def is_restored_as(self, goal: StoredGoal) -> bool:
        """Whether a goal is this one, brought back by an import, which lifts its revision."""
        return goal.origin == self.origin and goal.revision > self.revision

    def left_behind(self, goal: StoredGoal) -> bool:
        """Whether a goal is only the copy that a move of this one left behind."""
        return bool(goal.moved) and goal.origin == self.origin and goal.revision <= self.revision

    def refusal(self) -> AlreadyExists:
        reason = f"Goal {self.goal_id} was archived to {self.path}, and its id is not used again"
        return AlreadyExists(f"{reason}; import that file, or choose another id", field="goal_id")


def find_archived(tx: Tx, goal_id: str) -> Archived | None:
    query = "SELECT body FROM work_records WHERE goal_id = ? AND kind = ? AND record_id = ?"
    body = tx.value(query, _NO_GOAL, _KIND, goal_id)
    return None if body is None else msgspec.json.decode(body, type=Archived)


def every_archived(tx: Tx) -> list[Archived]:
    bodies = tx.column(
        "SELECT body FROM work_records WHERE goal_id = ? AND kind = ?", _NO_GOAL, _KIND
    )
    return [msgspec.json.decode(body, type=Archived) for body in bodies]


def save_archived(tx: Tx, archived: Archived) -> None:
    tx.run(
        "INSERT INTO work_records VALUES (?, ?, ?, '', 0, ?)"
        " ON CONFLICT (goal_id, kind, record_id) DO UPDATE SET body = excluded.body",
        _NO_GOAL,
        _KIND,
        archived.goal_id,
        msgspec.json.encode(archived),
    )
