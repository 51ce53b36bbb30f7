"""What is stored. Bodies are JSON; a column exists only where a query needs one."""

from typing import Any, Literal

from msgspec import Struct

from lifeloop.core.context import Context
from lifeloop.storage.sql.databases import Databases
from lifeloop.storage.sql.transaction import Kind, Schema
from lifeloop_protocol.work.acceptance import Evidence, Observation
from lifeloop_protocol.work.goals import Agent
from lifeloop_protocol.work.journal import Reward, Run, Turn
from lifeloop_protocol.work.todos import Priority, Role, State, TodoStatus

# A todo's `waiting` counts its unfinished blockers. Its `rank` orders it within its state: by
# expiry if it is leased, and otherwise by priority and age. So a claim reads only the front of
# one index, however many todos there are.
_VERSION_1 = """
CREATE TABLE work_goals (goal_id TEXT PRIMARY KEY, body BYTEA NOT NULL);
CREATE TABLE work_todos (
    goal_id TEXT, todo_id TEXT, state TEXT NOT NULL, rank BIGINT NOT NULL,
    waiting BIGINT NOT NULL, number BIGINT NOT NULL, body BYTEA NOT NULL,
    PRIMARY KEY (goal_id, todo_id)) WITHOUT ROWID;
CREATE INDEX work_todos_by_state ON work_todos (goal_id, state, rank);
CREATE UNIQUE INDEX work_todos_by_number ON work_todos (goal_id, number);
CREATE TABLE work_edges (
    goal_id TEXT, todo_id TEXT, blocker_id TEXT,
    PRIMARY KEY (goal_id, todo_id, blocker_id)) WITHOUT ROWID;
CREATE INDEX work_edges_by_blocker ON work_edges (goal_id, blocker_id, todo_id);
CREATE TABLE work_records (
    goal_id TEXT, kind TEXT, record_id TEXT, subject TEXT NOT NULL, number BIGINT NOT NULL,
    body BYTEA NOT NULL, PRIMARY KEY (goal_id, kind, record_id));
CREATE INDEX work_records_by_subject ON work_records (goal_id, kind, subject, number);
CREATE INDEX work_records_by_number ON work_records (goal_id, kind, number);
CREATE TABLE work_events (
    goal_id TEXT, revision BIGINT, body BYTEA NOT NULL,
    PRIMARY KEY (goal_id, revision)) WITHOUT ROWID;
CREATE TABLE work_receipts (
    goal_id TEXT, operation_id TEXT, body BYTEA NOT NULL,
    PRIMARY KEY (goal_id, operation_id)) WITHOUT ROWID;
"""
SCHEMA = Schema("work", (_VERSION_1,))


def databases(context: Context) -> Databases:
    return context.shared(_open)


def _open(context: Context) -> Databases:
    return Databases(context, SCHEMA)


class Moved(Struct):
    """The fence on a copy that a cutover left behind."""

    to: Kind
    store_id: str
    plan_sha256: str


class Head(Struct, kw_only=True):
    goal_id: str
    # Random, so that two goals that merely share an id are never taken for copies of one.
    origin: str
    objective: str
    project: str
    vision: str | None = None
    status: Literal["open", "closed"] = "open"
    workbench: str | None = None
    lease_ttl_s: int = 2700
    quota_slots: int = 1440
    operator_ids: tuple[str, ...] = ()
    revision: int = 0
    # No revision before this is valid. A restore raises it.
    epoch_start: int = 0
    # When the objective or the vision last changed.
    redirected_revision: int = 0
    todo_count: int = 0
    # While true, the workbench file is the authority for the todos.
    is_markdown: bool = False
    markdown_sha256: str | None = None
    restored_sha256: str | None = None
    moved: Moved | None = None


class HeldLease(Struct):
    agent_id: str
    token: str
    fence: int
    expires_at: float


class StoredTodo(Struct, kw_only=True, omit_defaults=True):
    todo_id: str
    number: int
    text: str
    role: Role = "agent"
    is_gate: bool = False
    priority: Priority = "P1"
    status: TodoStatus = "open"
    revision: int = 0
    reworded_revision: int = 0
    lease: HeldLease | None = None
    write_scopes: tuple[str, ...] = ()
    excluded_agent_ids: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    sign_offs: dict[str, str | None] = {}
    note: str | None = None
    superseded_by: str | None = None
    finished_by: str | None = None
    # The column is the truth; this is filled in from it.
    waiting: int = 0

    def live_lease(self, now: float) -> HeldLease | None:
        return (
            self.lease
            if self.status == "open" and self.lease and now < self.lease.expires_at
            else None
        )

    def state(self, now: float) -> State:
        if self.status != "open":
            return self.status
        if self.role == "user":
            return "gate" if self.is_gate else "user"
        if self.live_lease(now):
            return "leased"
        return "waiting" if self.waiting else "ready"

    @property
    def rank(self) -> int:
        return int(self.priority[1]) * 10**12 + self.number


class StoredReceipt(Struct):
    method: str
    request_sha256: str
    result: dict[str, Any]


class Spending(Struct):
    slots: int


RECORD_KINDS: dict[type, str] = {
    Agent: "agent",
    Evidence: "evidence",
    Observation: "observation",
    Reward: "reward",
    Run: "run",
    Spending: "spending",
    Turn: "turn",
}
