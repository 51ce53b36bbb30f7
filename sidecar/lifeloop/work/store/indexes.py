"""The indexes that keep a call's cost flat, and the SQL by which a query must ask for each.

They look into a row's JSON as bytes, which needs no new column and so no new schema version. That
is exact, since a quote inside a JSON string is escaped: `"name":` can only be a field. A database
uses such an index only for a query that spells its expression in the same way, so both are here.
"""

from typing import get_args

from msgspec import Struct

from lifeloop.storage.sql.transaction import Kind

# PostgreSQL limits the size of an index's entry, so a long path is known by its start.
MAX_KEY_BYTES = 400
# The goal's id, spelt so that the tables' other indexes cannot serve. Without statistics on these
# expressions a planner may prefer one of those, and read the whole goal.
GOAL_KEY = "(goal_id || '')"
EVENT_FIELDS = ("todo_id", "gate_id")


class Expressions(Struct, frozen=True, kw_only=True):
    """What the indexes know of a row, in one database's SQL."""

    goal_is_open: str
    # A goal's body from `"project":` to the quote that begins the next field.
    project_key: str
    # A todo's body up to the quote that begins `"todo_id"`: see `lanes.py`.
    lane_key: str
    todo_has_scopes: str
    # A leased todo's body from `"lease":` to the quote that begins its token.
    holder_key: str
    # A rejected gate, or a todo that lacks only a sign-off.
    todo_is_with_a_person: str
    # `intent` is a turn's last field.
    turn_has_intent: str
    # By the field, such as `todo_id`: whether an event names one, and its body from there on.
    event_names: dict[str, str]
    event_keys: dict[str, str]


def _expressions(kind: Kind) -> Expressions:
    def as_bytes(text: str) -> str:
        return f"CAST('{text}' AS {'BLOB' if kind == 'sqlite' else 'BYTEA'})"

    def place_of(text: str) -> str:
        if kind == "sqlite":
            return f"instr(body, {as_bytes(text)})"
        return f"position({as_bytes(text)} IN body)"

    def place_of_field(name: str, value: str = "") -> str:
        return place_of(f'"{name}":{value}')

    def between(first: str, second: str) -> str:
        return f"substr(substr(body, 1, {second}), {first}, {MAX_KEY_BYTES})"

    is_closed = place_of_field("status", '"closed"')
    is_gate = place_of_field("is_gate", "true")
    awaits_sign_off = place_of_field("awaits_sign_off", "true")
    return Expressions(
        goal_is_open=f"{is_closed} = 0",
        project_key=between(place_of_field("project"), place_of_field("vision")),
        lane_key=f"substr(body, 1, {place_of_field('todo_id')})",
        todo_has_scopes=f"{place_of_field('write_scopes', '[')} > 0",
        holder_key=between(place_of_field("lease"), place_of_field("token")),
        todo_is_with_a_person=(
            f"(state = 'blocked' AND {is_gate} > 0 OR state = 'user' AND {awaits_sign_off} > 0)"
        ),
        turn_has_intent=f"kind = 'turn' AND substr(body, length(body) - 4) != {as_bytes('null}')}",
        event_names={name: f"{place_of_field(name)} > 0" for name in EVENT_FIELDS},
        event_keys={
            name: f"substr(body, {place_of_field(name)}, {MAX_KEY_BYTES})" for name in EVENT_FIELDS
        },
    )


def _indexes(sql: Expressions) -> dict[str, str]:
    def on_todos(*keys: str) -> str:
        return f"work_todos ({', '.join([GOAL_KEY, *keys, 'rank'])})"

    indexes = {
        "work_open_goals": f"work_goals ({sql.project_key}) WHERE {sql.goal_is_open}",
        "work_ready_by_lane": f"{on_todos(sql.lane_key)} WHERE state = 'ready'",
        "work_leased_by_lane": (
            f"{on_todos(sql.lane_key)} WHERE state = 'leased' AND {sql.todo_has_scopes}"
        ),
        "work_leased_by_holder": f"{on_todos(sql.holder_key)} WHERE state = 'leased'",
        "work_with_a_person": f"{on_todos()} WHERE {sql.todo_is_with_a_person}",
        "work_intents": f"work_records ({GOAL_KEY}, number) WHERE {sql.turn_has_intent}",
        "work_receipts_by_operation": "work_receipts (operation_id)",
    }
    for name in EVENT_FIELDS:
        keys = f"{GOAL_KEY}, {sql.event_keys[name]}, revision"
        indexes[f"work_events_by_{name}"] = f"work_events ({keys}) WHERE {sql.event_names[name]}"
    return indexes


EXPRESSIONS: dict[Kind, Expressions] = {kind: _expressions(kind) for kind in get_args(Kind)}
INDEXES = {kind: _indexes(sql) for kind, sql in EXPRESSIONS.items()}
