"""What has happened to one todo."""

from lifeloop.core.paging import number_of, numbered_page
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.history import events_naming
from lifeloop_protocol.work.board import GetHistory
from lifeloop_protocol.work.journal import EventPage


def history(goal: GoalTx, request: GetHistory) -> EventPage:
    before = number_of(request.cursor) or goal.stored.revision + 1
    todo = goal.todo(request.todo_id)
    if goal.stored.is_markdown:  # Nothing records the edits to a file.
        return EventPage(events=[], next_cursor=None)
    events = events_naming(goal, todo.todo_id, before, request.limit + 1)
    page, cursor = numbered_page(events, request.limit, lambda event: event.revision)
    return EventPage(events=page, next_cursor=cursor)
