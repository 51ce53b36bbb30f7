"""The queries of `GoalTx` as values, so that a server can be sent several at once.

A state or a kind is written into the SQL, being one of our own words. As an argument, it would make
SQLite plan the query again for each call, since a partial index depends on it.
"""

from collections.abc import Iterable

from lifeloop.core.clock import milliseconds
from lifeloop.storage.sql.transaction import Query, Tx
from lifeloop.work.store import lanes
from lifeloop.work.store.schema import GOAL_KEY, MAX_PROJECT_CHARS
from lifeloop.work.store.stored import RECORD_KINDS, Spending
from lifeloop_protocol.work.todos import State

NO_LIMIT = 2**62
EVERY_GOAL: Query = "SELECT * FROM work_goals", ()
_TODOS = "SELECT * FROM work_todos WHERE goal_id = ?"
# For a query that an index on `GOAL_KEY` serves.
_INDEXED_TODOS = f"SELECT * FROM work_todos WHERE {GOAL_KEY} = ?"


def open_goals(projects: Iterable[str] | None) -> Query:
    """The open goals whose project's path begins as one of these does; with None, all."""
    sql = "SELECT * FROM work_goals WHERE is_open = 1"
    if projects is None:
        return sql, ()
    # A path that is no text has no goal, and what stands in for it is never equal to it.
    keys = tuple({path.encode(errors="replace").decode()[:MAX_PROJECT_CHARS] for path in projects})
    return f"{sql} AND project IN ({', '.join('?' * len(keys))})", keys


def goal(goal_id: str) -> Query:
    return "SELECT * FROM work_goals WHERE goal_id = ?", (goal_id,)


def receipt(goal_id: str, operation_id: str) -> Query:
    sql = "SELECT * FROM work_receipts WHERE goal_id = ? AND operation_id = ?"
    return sql, (goal_id, operation_id)


def todos(goal_id: str, condition: str, *arguments: object) -> Query:
    return f"{_TODOS} AND {condition}", (goal_id, *arguments)


def todo(goal_id: str, todo_id: str) -> Query:
    return todos(goal_id, "todo_id = ?", todo_id)


def lapsed(goal_id: str, now: float) -> Query:
    return todos(goal_id, "state = 'leased' AND rank <= ? ORDER BY rank", milliseconds(now))


def in_state(goal_id: str, state: State, after_rank: int, limit: int) -> Query:
    return todos(goal_id, f"state = '{state}' AND rank > ? ORDER BY rank LIMIT {limit}", after_rank)


def in_lane(goal_id: str, lane: str, after_rank: int, limit: int) -> Query:
    condition = f"state = 'ready' AND lane = ? AND rank > ? ORDER BY rank LIMIT {limit}"
    return f"{_INDEXED_TODOS} AND {condition}", (goal_id, lane.encode(), after_rank)


def ready_outside(
    tx: Tx, goal_id: str, lane_starts: set[str], after_rank: int, limit: int
) -> Query:
    """The first ready todos whose lane begins with none of these. It reads no other's entry."""
    ranks = f"SELECT rank FROM work_todos WHERE {GOAL_KEY} = ? AND state = 'ready' AND rank > ?"
    first = f"ORDER BY rank LIMIT {limit}"
    parts = [f"SELECT rank FROM ({ranks} AND lane = ? {first}) AS laneless"]
    arguments: list[object] = [goal_id, after_rank, b""]
    for low, high in lanes.ranges_outside(lane_starts):
        parts.append(f"{ranks} AND lane >= ? AND lane < ?")
        arguments += [goal_id, after_rank, low, high]
    best = f"SELECT rank FROM ({' UNION ALL '.join(parts)}) AS outside {first}"
    ready = todos(goal_id, "state = 'ready'")
    sql, all_arguments = _among(tx, ready, "rank", (best, tuple(arguments)))
    return f"{sql} ORDER BY rank", all_arguments


def held_by(goal_id: str, agent_id: str, now: float) -> Query:
    condition = "state = 'leased' AND holder = ? AND rank > ? ORDER BY rank"
    return f"{_INDEXED_TODOS} AND {condition}", (goal_id, agent_id, milliseconds(now))


def leased_near(goal_id: str, scope: str) -> Query:
    """The todos saved as leased whose lane is a folder above the scope's, or within it."""
    above, (low, high) = lanes.keys_near(scope)
    leased = f"{_INDEXED_TODOS} AND state = 'leased'"
    parts = [*[f"{leased} AND lane = ?"] * len(above), f"{leased} AND lane >= ? AND lane < ?"]
    arguments = [argument for lane in above for argument in (goal_id, lane)]
    return " UNION ALL ".join(parts), (*arguments, goal_id, low, high)


def with_a_person(goal_id: str) -> Query:
    return f"{_INDEXED_TODOS} AND is_with_a_person = 1", (goal_id,)


def blockers(tx: Tx, goal_id: str, todo_id: str) -> Query:
    ids = "SELECT blocker_id FROM work_edges WHERE goal_id = ? AND todo_id = ?", (goal_id, todo_id)
    return _among(tx, (_TODOS, (goal_id,)), "todo_id", ids)


def dependents(tx: Tx, goal_id: str, todo_id: str) -> Query:
    ids = "SELECT todo_id FROM work_edges WHERE goal_id = ? AND blocker_id = ?", (goal_id, todo_id)
    return _among(tx, (_TODOS, (goal_id,)), "todo_id", ids)


def events_naming(tx: Tx, goal_id: str, todo_id: str, before: int, limit: int) -> Query:
    """The latest events before a revision that have this id as their todo or gate, in no order."""
    searches = (
        f"SELECT revision FROM work_events WHERE {GOAL_KEY} = ? AND {column} = ? AND revision < ?"
        for column in ("todo_id", "gate_id")
    )
    arguments = (*(goal_id, todo_id, before) * 2, limit)
    latest = f"{' UNION '.join(searches)} ORDER BY 1 DESC LIMIT ?", arguments
    events = "SELECT * FROM work_events WHERE goal_id = ?", (goal_id,)
    return _among(tx, events, "revision", latest)


def _among(tx: Tx, query: Query, column: str, values: Query) -> Query:
    """The rows of `query` whose `column` is one of `values`, each looked up by itself.

    Given a plain `IN`, PostgreSQL may read every row of `query`.
    """
    (sql, arguments), (values_sql, values_arguments) = query, values
    if tx.kind == "sqlite":
        return f"{sql} AND {column} IN ({values_sql})", (*arguments, *values_arguments)
    return (
        f"SELECT picked.* FROM ({values_sql}) AS wanted ({column}),"
        f" LATERAL ({sql} AND {column} = wanted.{column} OFFSET 0) AS picked",
        (*values_arguments, *arguments),
    )


def _records_of(record_type: type) -> str:
    """The start of a query for one goal's records of a type."""
    kind = RECORD_KINDS[record_type]
    return f"SELECT * FROM work_records WHERE goal_id = ? AND kind = '{kind}'"


def turns_with_intent(goal_id: str) -> Query:
    sql = f"SELECT * FROM work_records WHERE {GOAL_KEY} = ? AND has_intent = 1 ORDER BY number"
    return sql, (goal_id,)


def spendings(goal_id: str, after_ms: int, until_ms: int) -> Query:
    return f"{_records_of(Spending)} AND number > ? AND number <= ?", (goal_id, after_ms, until_ms)


def record(goal_id: str, record_type: type, record_id: str) -> Query:
    return f"{_records_of(record_type)} AND record_id = ?", (goal_id, record_id)


def records(
    goal_id: str,
    record_type: type,
    about: str | None,
    after: int = -1,
    limit: int = NO_LIMIT,
    newest_first: bool = False,
) -> Query:
    sql = f"{_records_of(record_type)} AND number > ?"
    arguments: tuple[object, ...] = (goal_id, after)
    if about is not None:
        sql += " AND subject = ?"
        arguments += (about,)
    sql += f" ORDER BY number {'DESC' if newest_first else 'ASC'}, record_id"
    # PostgreSQL plans a query anew each time if its limit is an argument.
    return (sql, arguments) if limit == NO_LIMIT else (f"{sql} LIMIT ?", (*arguments, limit))
