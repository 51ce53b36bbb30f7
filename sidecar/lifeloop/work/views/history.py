"""What has happened to one todo."""

from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.history import events_naming
from lifeloop_protocol.work.board import GetHistory, History


def history(goal: GoalTx, request: GetHistory) -> History:
    todo = goal.todo(request.todo_id)
    if goal.stored.is_markdown:  # Nothing records the edits to a file.
        return History(events=[], truncated=False)
    events = events_naming(goal, todo.todo_id, request.limit + 1)
    return History(events=events[: request.limit], truncated=len(events) > request.limit)
