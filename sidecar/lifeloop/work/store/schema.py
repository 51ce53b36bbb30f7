"""The tables of the work database, and the values that are stored in them.

Each row's `body` is one of the structs below as JSON, so their field names are a stored format.
A column exists only where a query needs one.
"""

from typing import Any, Literal

from msgspec import Struct

from lifeloop.core.context import Context
from lifeloop.storage.sql.databases import Databases
from lifeloop.storage.sql.transaction import Kind, Schema
from lifeloop.work.store.indexes import INDEXES
from lifeloop_protocol.evidence import Proof
from lifeloop_protocol.work.acceptance import Evidence, Observation
from lifeloop_protocol.work.goals import Agent, Authority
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
SCHEMA = Schema("work", (_VERSION_1,), indexes=INDEXES, is_fully_indexed=True)
RANKS_PER_PRIORITY = 10**12


def databases(context: Context) -> Databases:
    """The family's databases, which are opened once for each connection."""
    return context.shared(_open)


def _open(context: Context) -> Databases:
    return Databases(context, SCHEMA)


class Moved(Struct):
    """The marker on the copy of a goal that a move left behind. Such a copy is never written."""

    to: Kind
    # The one database that may receive the goal.
    store_id: str
    plan_sha256: str


class Spent(Struct):
    """The sum of the spendings after a moment."""

    after_ms: int
    slots: int


class StoredGoal(Struct, kw_only=True):
    """A goal's own row: its direction, its policy and its counters, but none of its todos."""

    goal_id: str
    # Random, so that two goals that merely share an id are never taken for copies of one.
    origin: str
    objective: str
    # The checkout of the project that it belongs to.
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
    # The number of the newest todo or gate.
    todo_count: int = 0
    # While true, the workbench file is the authority for the todos.
    is_markdown: bool = False
    # The digest of the Markdown file that the todos were cut over from.
    markdown_sha256: str | None = None
    # The digest of the backup that it was last restored from.
    restored_sha256: str | None = None
    moved: Moved | None = None
    # Whether an agent that claims is thereby registered, as on a goal made from a plan file.
    enrols_by_claim: bool = False
    # What must pass before the goal as a whole is done.
    commands: tuple[str, ...] = ()
    # How those were met when it was closed: the proofs, and the operator who waived the rest.
    proofs: tuple[Proof, ...] = ()
    waived_by: str | None = None
    # Totals of other rows, so that a call need not add them up: how many todos are saved in each
    # state, and the quota used. A release that does not keep them drops them with its first write,
    # and they are then counted afresh.
    saved_counts: dict[str, int] | None = None
    spent: Spent | None = None

    def authority(self, database_kind: Kind) -> Authority:
        """Where the truth about its todos is kept, given where this row was found."""
        if self.moved:
            return self.moved.to
        return "markdown" if self.is_markdown else database_kind


class HeldLease(Struct):
    """An agent's right to work on a todo, until it expires."""

    agent_id: str
    # The secret that the holder presents. The wire calls it `lease`.
    token: str
    # The fencing number: the revision that granted it, so a later lease has a larger one.
    fence: int
    expires_at: float
    # When its holder was last known to be at work. An older lease does not say.
    seen_at: float | None = None
    # The turn that last recorded an intent under this very lease.
    intending_turn_id: str | None = None


class Planned(Struct, kw_only=True, omit_defaults=True):
    """What a plan file last said of a todo, so that a load can tell what the file has changed."""

    # The file, relative to its checkout.
    source: str
    # Its place among the file's items; None once it has left the file.
    place: int | None = None
    # The headings and the items that it stands under, from the outermost.
    under: tuple[str, ...] = ()
    label: str | None = None
    text: str
    is_ticked: bool = False
    priority: Priority | None = None
    blocker_ids: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    write_scopes: tuple[str, ...] = ()
    note: str | None = None


class StoredTodo(Struct, kw_only=True, omit_defaults=True):
    """A todo, or a gate."""

    # Set as it is saved. An index reads whatever comes before `todo_id`: see `lanes.py`.
    lane: str | None = None
    todo_id: str
    # Its place in the order of creation.
    number: int
    text: str
    role: Role = "agent"
    is_gate: bool = False
    priority: Priority = "P1"
    # Changed only by `rules.states.set_status`.
    status: TodoStatus = "open"
    revision: int = 0
    # When it was last reworded or reopened. No evidence from before that applies.
    reworded_revision: int = 0
    lease: HeldLease | None = None
    write_scopes: tuple[str, ...] = ()
    excluded_agent_ids: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    # Each statement, and the operator who has signed it off.
    sign_offs: dict[str, str | None] = {}
    note: str | None = None
    superseded_by: str | None = None
    finished_by: str | None = None
    # For each statement that was signed off, a digest of the files at the time; None outside git.
    signed_content: dict[str, str | None] = {}
    # Where the work is being done: where it was claimed, or where evidence last came from.
    checkout: str | None = None
    finished_commit: str | None = None
    # On a gate that is an agent's question: who asked. The answer is the gate's note.
    asked_by: str | None = None
    # Whether all that is left is a sign-off, so that it waits for a person and not for an agent.
    awaits_sign_off: bool = False
    # While it does: who finished the work, and the evidence that came with the refused completion.
    offered_by: str | None = None
    offered_evidence: tuple[Evidence, ...] = ()
    # The one agent that may claim it next. That lasts until it does.
    assigned_to: str | None = None
    # A cancelled todo's status is `superseded`, since released clients could not read a new one.
    is_cancelled: bool = False
    # If it is cancelled: the todos that depended on it, and will again if it is reopened.
    released_ids: tuple[str, ...] = ()
    # If it is cancelled: the unanswered questions that went with it, and will come back with it.
    dropped_question_ids: tuple[str, ...] = ()
    planned: Planned | None = None
    # How many of its blockers are unfinished. The column is the truth, and fills this in.
    waiting: int = 0

    def live_lease(self, now: float) -> HeldLease | None:
        """Its lease, unless that has expired or the todo is no longer open."""
        if self.status == "open" and self.lease and now < self.lease.expires_at:
            return self.lease
        return None

    def state(self, now: float) -> State:
        """What its status means at this moment."""
        if self.status != "open":
            return self.status
        if self.role == "user":
            return "gate" if self.is_gate else "user"
        if self.live_lease(now):
            return "leased"
        if self.awaits_sign_off:
            return "user"
        return "waiting" if self.waiting else "ready"

    def stop_awaiting_sign_off(self) -> None:
        self.awaits_sign_off = False
        self.offered_by = None
        self.offered_evidence = ()

    @property
    def plan_note(self) -> str | None:
        """What its plan file says of it, unless `note` still says the same."""
        return self.planned.note if self.planned and self.planned.note != self.note else None

    @property
    def status_word(self) -> str:
        """Its status, as a message names it."""
        return "cancelled" if self.is_cancelled else self.status

    @property
    def rank(self) -> int:
        """Its place in the queue: by priority, and then by age. The lowest goes first."""
        return int(self.priority.removeprefix("P")) * RANKS_PER_PRIORITY + self.number


class StoredReceipt(Struct):
    """What an operation asked and what it returned, so that a retry gets the same answer."""

    method: str
    request_sha256: str
    result: dict[str, Any]


class Spending(Struct):
    """The quota that one turn used."""

    slots: int


# What `work_records` holds, and the name of each in its `kind` column.
RECORD_KINDS: dict[type, str] = {
    Agent: "agent",
    Evidence: "evidence",
    Observation: "observation",
    Reward: "reward",
    Run: "run",
    Spending: "spending",
    Turn: "turn",
}
