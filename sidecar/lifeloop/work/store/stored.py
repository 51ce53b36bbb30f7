"""The values that the work database stores.

Each row's `body` is one of these structs as JSON, so their field names are a stored format.
"""

from typing import Any, Literal

from msgspec import Struct

from lifeloop.storage.sql.transaction import Kind
from lifeloop_protocol.errors import AlreadyExists
from lifeloop_protocol.evidence import Proof
from lifeloop_protocol.work.acceptance import Evidence, Observation
from lifeloop_protocol.work.goals import Agent
from lifeloop_protocol.work.journal import Reward, Run, Turn
from lifeloop_protocol.work.todos import Changes, Priority, Role, State, TodoStatus


def rank_of(priority: str, number: int) -> int:
    """A todo's place in the queue: by priority, and then by age. The lowest goes first."""
    return int(priority.removeprefix("P")) * 10**12 + number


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


class PlanFile(Struct, kw_only=True, omit_defaults=True):
    """The copy of a plan that was loaded last, so that an older one can be told from it."""

    path: str
    modified_at: float = 0
    commit: str | None = None
    # Digests of the versions that were loaded, the latest last.
    versions: tuple[str, ...]
    # The goal's checks that it gave, and the options of `plan.load` that it was read with.
    commands: tuple[str, ...] = ()
    options: dict[str, str | bool] = {}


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
    # The quota used, so that a call need not add up the spendings.
    spent: Spent | None = None
    # Its plan files, by `Planned.source`.
    plans: dict[str, PlanFile] = {}

    def was_left_behind_by(self, goal: "StoredGoal | Archived") -> bool:
        """Whether this is only the copy that an earlier move left of that goal."""
        return bool(self.moved) and self.origin == goal.origin and self.revision <= goal.revision


class Archived(Struct):
    """What stays of an archived goal. It keeps the id from being used again, while no goal has it.

    Were the id free, a late request to the old goal could take effect on a new one: its revisions
    and fencing numbers would be given out again, and its operation ids would have no receipts.
    """

    goal_id: str
    origin: str
    revision: int
    path: str
    workbench: str | None

    def is_restored_as(self, goal: StoredGoal) -> bool:
        """Whether a goal is this one, brought back by an import, which lifts its revision."""
        return goal.origin == self.origin and goal.revision > self.revision

    def refusal(self) -> AlreadyExists:
        reason = f"Goal {self.goal_id} was archived to {self.path}, and its id is not used again"
        return AlreadyExists(f"{reason}; import that file, or choose another id", field="goal_id")


class HeldLease(Struct, omit_defaults=True):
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
    # Whether its holder's session has ended since it was last seen.
    session_ended: bool = False
    # The latest rewording of the todo that its holder has been told of.
    told_revision: int = 0


class Snapshot(Struct, frozen=True):
    """What a checkout held when a todo was first claimed there."""

    checkout: str
    branch: str
    commit: str
    # The version of each file that differed from that commit; empty for one that was removed.
    uncommitted: dict[str, str]


class Starts(Struct, omit_defaults=True):
    """A todo's snapshots, one a checkout, from its first claim on."""

    revision: int
    snapshots: tuple[Snapshot, ...]
    # If its finished work was reopened: the snapshot of the first claim after that.
    restart: Snapshot | None = None


class FileChange(Struct, frozen=True, array_like=True):
    """A file's versions, each as git's mode and blob id, and empty where there was no file."""

    before: str
    after: str
    # The nearest to `before` whose text git has.
    shown_before: str
    # Checksums of some lines that the main branch is to gain by it, and of some that it is to lose.
    gained: tuple[int, ...]
    lost: tuple[int, ...]


class Work(Struct, frozen=True, kw_only=True):
    """What a todo changed, in enough detail to show it and to find it in another branch."""

    changes: Changes
    machine: str
    checkout: str
    commit: str
    # The latest commit that it shared with the main checkout's branch.
    forked_at: str
    write_scopes: tuple[str, ...]
    files: dict[str, FileChange]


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
    # What a tracker said of it, if it was neither open nor done.
    status: str | None = None
    priority: Priority | None = None
    blocker_ids: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    write_scopes: tuple[str, ...] = ()
    note: str | None = None


class StoredTodo(Struct, kw_only=True, omit_defaults=True):
    """A todo, or a gate."""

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
    # The agent that held it last, and what runs that agent.
    last_holder: str | None = None
    host: str | None = None
    finished_commit: str | None = None
    # A commit of the main branch that was seen to have its work.
    landed_commit: str | None = None
    has_starts: bool = False
    # Whether its finished work was reopened, and it has not been claimed since.
    needs_restart: bool = False
    # Its write scopes at its first claim, if anyone but an operator has changed them since.
    claimed_scopes: tuple[str, ...] | None = None
    # Once it is done or offered: its `Work` in short.
    changes: Changes | None = None
    # The one of its sign-offs that its own changes brought on it.
    held_for: str | None = None
    # Who has accepted its changes, and whether also as landed.
    accepted_by: str | None = None
    counts_as_landed: bool = False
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
    def has_work_to_land(self) -> bool:
        has_changed = self.changes is not None and self.changes.file_count > 0
        return self.status == "done" and has_changed and not self.counts_as_landed

    @property
    def commit_with_work(self) -> str | None:
        """A commit that has all that it changed, if one is known."""
        is_committed = self.changes and not self.changes.uncommitted
        return self.landed_commit or (self.finished_commit if is_committed else None)

    @property
    def judged_scopes(self) -> tuple[str, ...]:
        """The files that its changes are judged by, which its own agent cannot widen."""
        return self.write_scopes if self.claimed_scopes is None else self.claimed_scopes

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
        return rank_of(self.priority, self.number)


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
    Archived: "archived_goal",
    Evidence: "evidence",
    Observation: "observation",
    Reward: "reward",
    Run: "run",
    Spending: "spending",
    Starts: "starts",
    Turn: "turn",
    Work: "work",
}
