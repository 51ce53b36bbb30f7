"""The queries of `GoalTx` as values, so that a server can be sent several at once.

A state or a kind is written into the SQL, being one of our own words. As an argument, it would make
SQLite plan the query again for each call, since a partial index depends on it.
"""

from lifeloop.core.clock import milliseconds
from lifeloop.storage.sql.transaction import Query, Tx
from lifeloop.work.store import lanes
from lifeloop.work.store.indexes import EXPRESSIONS, GOAL_KEY
from lifeloop.work.store.schema import RECORD_KINDS
from lifeloop_protocol.work.todos import State

NO_LIMIT = 2**62
_TODOS = "SELECT body, waiting, state FROM work_todos"
# For a query that one of `indexes.py` serves.
_INDEXED_TODOS = f"{_TODOS} WHERE {GOAL_KEY} = ?"


def goal(goal_id: str) -> Query:
    return "SELECT body FROM work_goals WHERE goal_id = ?", (goal_id,)


def receipt(goal_id: str, operation_id: str) -> Query:
    sql = "SELECT body FROM work_receipts WHERE goal_id = ? AND operation_id = ?"
    return sql, (goal_id, operation_id)


def todos(goal_id: str, condition: str, *arguments: object) -> Query:
    return f"{_TODOS} WHERE goal_id = ? AND {condition}", (goal_id, *arguments)


def todo(goal_id: str, todo_id: str) -> Query:
    return todos(goal_id, "todo_id = ?", todo_id)


def lapsed(goal_id: str, now: float) -> Query:
    return todos(goal_id, "state = 'leased' AND rank <= ? ORDER BY rank", milliseconds(now))


def in_state(goal_id: str, state: State, after_rank: int, limit: int) -> Query:
    return todos(goal_id, f"state = '{state}' AND rank > ? ORDER BY rank LIMIT {limit}", after_rank)


def in_lane(tx: Tx, goal_id: str, lane: str, after_rank: int, limit: int) -> Query:
    condition = f"state = 'ready' AND {EXPRESSIONS[tx.kind].lane_key} = ? AND rank > ?"
    sql = f"{_INDEXED_TODOS} AND {condition} ORDER BY rank LIMIT {limit}"
    return sql, (goal_id, lanes.key_of(lane), after_rank)


def ready_outside(
    tx: Tx, goal_id: str, lane_starts: set[str], after_rank: int, limit: int
) -> Query:
    """The first ready todos whose lane begins with none of these. It reads no other's entry."""
    key = EXPRESSIONS[tx.kind].lane_key
    ranks = f"SELECT rank FROM work_todos WHERE {GOAL_KEY} = ? AND state = 'ready' AND rank > ?"
    first = f"ORDER BY rank LIMIT {limit}"
    parts = [f"SELECT rank FROM ({ranks} AND {key} = ? {first}) AS laneless"]
    arguments: list[object] = [goal_id, after_rank, lanes.NO_LANE]
    for low, high in lanes.ranges_outside(lane_starts):
        parts.append(f"{ranks} AND {key} >= ? AND {key} < ?")
        arguments += [goal_id, after_rank, low, high]
    best = f"SELECT rank FROM ({' UNION ALL '.join(parts)}) AS outside {first}"
    ready = todos(goal_id, "state = 'ready'")
    sql, all_arguments = among(tx, ready, "rank", (best, tuple(arguments)))
    return f"{sql} ORDER BY rank", all_arguments


def held_by(tx: Tx, goal_id: str, agent_id: str, now: float) -> Query:
    condition = f"state = 'leased' AND {EXPRESSIONS[tx.kind].holder_key} = ? AND rank > ?"
    key = f'"lease":{{"agent_id":"{agent_id}","'.encode()
    return f"{_INDEXED_TODOS} AND {condition} ORDER BY rank", (goal_id, key, milliseconds(now))


def leased_near(tx: Tx, goal_id: str, scope: str) -> Query:
    """The todos saved as leased whose lane is a folder above the scope's, or within it."""
    sql = EXPRESSIONS[tx.kind]
    above, (low, high) = lanes.keys_near(scope)
    scoped = f"{_INDEXED_TODOS} AND state = 'leased' AND {sql.todo_has_scopes}"
    parts = [f"{scoped} AND {sql.lane_key} = ?"] * len(above)
    parts.append(f"{scoped} AND {sql.lane_key} >= ? AND {sql.lane_key} < ?")
    arguments = [argument for key in above for argument in (goal_id, key)]
    return " UNION ALL ".join(parts), (*arguments, goal_id, low, high)


def with_a_person(tx: Tx, goal_id: str) -> Query:
    return f"{_INDEXED_TODOS} AND {EXPRESSIONS[tx.kind].todo_is_with_a_person}", (goal_id,)


def blockers(tx: Tx, goal_id: str, todo_id: str) -> Query:
    every = f"{_TODOS} WHERE goal_id = ?", (goal_id,)
    return among(tx, every, "todo_id", blocker_ids(goal_id, todo_id))


def among(tx: Tx, query: Query, column: str, values: Query) -> Query:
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


def blocker_ids(goal_id: str, todo_id: str) -> Query:
    sql = "SELECT blocker_id FROM work_edges WHERE goal_id = ? AND todo_id = ? ORDER BY 1"
    return sql, (goal_id, todo_id)


def dependent_ids(goal_id: str, blocker_id: str) -> Query:
    sql = "SELECT todo_id FROM work_edges WHERE goal_id = ? AND blocker_id = ? ORDER BY 1"
    return sql, (goal_id, blocker_id)


def bodies_of(record_type: type) -> str:
    """The start of a query for one goal's records of a type."""
    kind = RECORD_KINDS[record_type]
    return f"SELECT body FROM work_records WHERE goal_id = ? AND kind = '{kind}'"


def record(goal_id: str, record_type: type, record_id: str) -> Query:
    return f"{bodies_of(record_type)} AND record_id = ?", (goal_id, record_id)


def records(
    goal_id: str,
    record_type: type,
    about: str | None,
    after: int = -1,
    limit: int = NO_LIMIT,
    newest_first: bool = False,
) -> Query:
    sql = f"{bodies_of(record_type)} AND number > ?"
    arguments: tuple[object, ...] = (goal_id, after)
    if about is not None:
        sql += " AND subject = ?"
        arguments += (about,)
    sql += f" ORDER BY number {'DESC' if newest_first else 'ASC'}, record_id"
    # PostgreSQL plans a query anew each time if its limit is an argument.
    return (sql, arguments) if limit == NO_LIMIT else (f"{sql} LIMIT ?", (*arguments, limit))
