"""Finds the events that name one todo."""

import msgspec

from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.indexes import EVENT_FIELDS, EXPRESSIONS, GOAL_KEY
from lifeloop.work.store.queries import among
from lifeloop_protocol.work.journal import Event


def events_naming(goal: GoalTx, todo_id: str, before: int, limit: int) -> list[Event]:
    """The events before a revision that have this id as their todo or gate, the latest first."""
    sql = EXPRESSIONS[goal.tx.kind]
    searches = []
    arguments: list[object] = []
    for field in EVENT_FIELDS:
        key, start = sql.event_keys[field], f'"{field}":"{todo_id}"'.encode()
        searches.append(
            "SELECT revision FROM work_events"
            f" WHERE {GOAL_KEY} = ? AND {sql.event_names[field]} AND {key} >= ? AND {key} < ?"
            " AND revision < ?"
        )
        arguments += [goal.id, start, start + b"\xff", before]
    latest = f"{' UNION '.join(searches)} ORDER BY 1 DESC LIMIT ?", (*arguments, limit)
    every = "SELECT body FROM work_events WHERE goal_id = ?", (goal.id,)
    rows = goal.tx.rows(among(goal.tx, every, "revision", latest))
    events = [msgspec.json.decode(body, type=Event) for (body,) in rows]
    return sorted(events, key=lambda event: event.revision, reverse=True)
