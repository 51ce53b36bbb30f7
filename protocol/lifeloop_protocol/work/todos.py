"""Todos, their leases and their gates."""

from __future__ import annotations

from typing import Annotated, Literal

from msgspec import Meta

from lifeloop_protocol import errors
from lifeloop_protocol.evidence import Command
from lifeloop_protocol.method import Cursor, Limit, Method, NextCursor, Path, Result, doc
from lifeloop_protocol.work.common import (
    READ_TODOS,
    WRITE,
    AgentId,
    AgentsFolder,
    Checkout,
    Committed,
    InGoal,
    Lease,
    Name,
    OperatorId,
    ReturnedTodoId,
    RevisionRead,
    Text,
    TodoId,
    Write,
)
from lifeloop_protocol.work.goals import LeaseTtl

__all__ = [
    "ACCEPT",
    "ADD",
    "ASK",
    "ASSIGN",
    "CANCEL",
    "CLAIM",
    "CREATE_GATE",
    "DECIDE_GATE",
    "FREE",
    "HAND_OVER",
    "LIST",
    "READY",
    "RELEASE",
    "RENEW",
    "REOPEN",
    "SIGN_OFF",
    "SUPERSEDE",
    "UPDATE",
    "AcceptTodo",
    "AddTodo",
    "Answer",
    "Ask",
    "AssignTodo",
    "CancelTodo",
    "Changes",
    "Claim",
    "Completed",
    "CreateGate",
    "DecideGate",
    "EarlierWork",
    "FreeTodo",
    "GateWritten",
    "HandOver",
    "Holder",
    "Landing",
    "Leased",
    "ListReady",
    "ListTodos",
    "Priority",
    "Release",
    "Renew",
    "ReopenTodo",
    "Role",
    "SignOff",
    "State",
    "SupersedeTodo",
    "Todo",
    "TodoPage",
    "TodoStatus",
    "TodoWritten",
    "UpdateTodo",
]

Role = Literal["agent", "user"]
Priority = Literal["P0", "P1", "P2", "P3", "P4"]
TodoStatus = Literal["open", "blocked", "deferred", "done", "superseded"]
# What a status means right now. An open todo is in one of the first five.
State = Literal[
    "ready", "waiting", "leased", "user", "gate", "blocked", "deferred", "done", "superseded"
]
Ids = Annotated[tuple[Name, ...], Meta(max_length=100_000)]
Note = Annotated[Text | None, doc("For whoever works on it next.")]
Ttl = Annotated[LeaseTtl | None, doc("Seconds until the lease expires; else the goal's policy.")]
Waiver = Annotated[Name | None, doc("The operator who allows this, if it drops a criterion.")]

Overseer = Annotated[
    Name | None, doc("The person who does this; needed if the goal names its operators.")
]

# Fields of results.
FullText = Annotated[str, doc("What is to be done or, for a gate, decided.")]
ShortText = Annotated[str, doc("What is to be done, shortened; work.todo.get has all of it.")]
DoneBy = Annotated[Role, doc("Who does it. A user's todo is never claimed.")]
Urgency = Annotated[Priority, doc("How soon it is wanted; P0 comes first.")]
StateNow = Annotated[
    State, doc("Where it stands right now, given its lease and what it waits for.")
]
LatestNote = Annotated[str | None, doc("The latest words left for whoever works on it, if any.")]
RequiredCommands = Annotated[
    tuple[str, ...], doc("The commands that need a proof before it can be completed.")
]
RequiredSignOffs = Annotated[
    tuple[str, ...], doc("The statements that an operator must sign off before it is done.")
]
Fence = Annotated[
    int, doc("Larger with every new lease of the goal, so it tells the later holder.")
]
LeaseEnd = Annotated[float, doc("When the lease ends unless it is renewed, in Unix seconds.")]


class _TodoFields(Write, frozen=True, kw_only=True):
    priority: Annotated[Priority | None, doc("P0 comes first; at first P1.")] = None
    depends_on: Annotated[Ids | None, doc("Todos and gates that must be done first.")] = None
    write_scopes: Annotated[
        Annotated[
            tuple[Annotated[str, Meta(min_length=1, max_length=255)], ...], Meta(max_length=50)
        ]
        | None,
        doc("Paths or globs that it changes. Overlapping todos are never leased at once."),
    ] = None
    excluded_agent_ids: Annotated[
        Annotated[tuple[Name, ...], Meta(max_length=100)] | None, doc("Who may not claim it.")
    ] = None
    commands: Annotated[
        Annotated[tuple[Command, ...], Meta(max_length=20)] | None,
        doc("Criteria: commands, each met by a verified call of it on the present files."),
    ] = None
    sign_offs: Annotated[
        Annotated[tuple[Text, ...], Meta(max_length=20)] | None,
        doc("Criteria: statements, each met by an operator's sign-off."),
    ] = None
    note: Note = None


class AddTodo(_TodoFields, frozen=True, kw_only=True):
    """Add a todo to a goal."""

    text: Annotated[Text, doc("What is to be done.")]
    role: Annotated[Role, doc("Who does it. A user's todo is never claimed.")] = "agent"


class UpdateTodo(_TodoFields, frozen=True, kw_only=True):
    """Change an unfinished todo.

    A list replaces the old one, except that gates stay.
    Rewording it voids its sign-offs and evidence. Blocking or deferring it ends its lease.
    """

    todo_id: TodoId
    text: Annotated[Text | None, doc("What is to be done.")] = None
    status: Annotated[
        Literal["open", "blocked", "deferred", "done"] | None,
        doc("Only a user's todo can be set to done; an agent's is completed."),
    ] = None
    operator_id: Waiver = None


class SupersedeTodo(Write, frozen=True, kw_only=True):
    """Retire a todo in favour of another, which takes over its dependents and its gates."""

    todo_id: TodoId
    by_todo_id: Annotated[Name, doc("Its replacement.")]
    operator_id: Waiver = None


class ReopenTodo(Write, frozen=True, kw_only=True):
    """Take up again a todo that is done, cancelled, set aside or waiting for a sign-off.

    Its unfinished dependents wait again, and lose their leases. Its old evidence and sign-offs no
    longer count. Only an operator can reopen a gate.
    """

    todo_id: TodoId
    note: Note = None
    operator_id: Overseer = None


class AssignTodo(Write, frozen=True, kw_only=True):
    """Keep a todo for one agent, whose next claim gets it. Any other holder loses its lease."""

    todo_id: TodoId
    agent_id: Annotated[Name | None, doc("Who is to do it. If left out, anyone may again.")] = None
    note: Note = None
    operator_id: Overseer = None


class CancelTodo(Write, frozen=True, kw_only=True):
    """Drop a todo, so that nothing waits for it. Its status becomes superseded, by nothing.

    Only an operator can cancel a gate, or a todo that has criteria.
    """

    todo_id: TodoId
    note: Annotated[Text | None, doc("The reason.")] = None
    operator_id: Overseer = None


class FreeTodo(Write, frozen=True, kw_only=True):
    """End a todo's lease, as when its holder's session is over, so that any agent can claim it."""

    todo_id: TodoId
    note: Note = None
    operator_id: Overseer = None


class AcceptTodo(Write, frozen=True, kw_only=True):
    """As an operator, accept what a done todo changed, so that it is no longer suspect."""

    todo_id: TodoId
    operator_id: OperatorId
    as_landed: Annotated[
        bool, doc("Also count its work as landed, whatever the main branch holds.")
    ] = False


class ListTodos(InGoal, frozen=True, kw_only=True):
    """List todos and gates, oldest first."""

    state: Annotated[State | None, doc("Only those in this state.")] = None
    limit: Limit = 100
    cursor: Cursor = None


class ListReady(InGoal, frozen=True, kw_only=True):
    """List what could be claimed now, best first."""

    agent_id: Annotated[Name | None, doc("Leave out what this agent may not claim.")] = None
    limit: Limit = 20
    cursor: Cursor = None


class Claim(Write, frozen=True, kw_only=True):
    """Take a todo, or the best ready one, and get its lease.

    Claiming a todo that you already hold gives a new lease, and ends the old one.
    """

    agent_id: AgentId
    todo_id: Annotated[
        Name | None, doc("If left out, one assigned to you, else the most urgent.")
    ] = None
    ttl_s: Ttl = None
    project: Annotated[Path | None, doc("Your checkout; the working folder's if left out.")] = None
    checkout: AgentsFolder = None
    host: Annotated[Name | None, doc("What runs the agent, such as claude-code.")] = None


class Holding(Write, frozen=True, kw_only=True):
    agent_id: AgentId
    todo_id: TodoId
    lease: Lease


class Renew(Holding, frozen=True, kw_only=True):
    """Extend a lease that has not expired."""

    ttl_s: Ttl = None


class Release(Holding, frozen=True, kw_only=True):
    """Give a todo back unfinished."""

    note: Note = None


class HandOver(Holding, frozen=True, kw_only=True):
    """Pass a todo to another agent, under a new lease."""

    to_agent_id: Annotated[Name, doc("Who takes it over.")]
    note: Note = None
    ttl_s: Ttl = None


class Ask(Holding, frozen=True, kw_only=True):
    """Park a todo that you hold behind a question for a person. That ends your lease.

    The question is a gate. Once it is approved, the answer comes with the todo's next claim.
    """

    text: Annotated[Text, doc("The question.")]


class SignOff(Write, frozen=True, kw_only=True):
    """As an operator, declare that one of a todo's sign_offs holds for the files as they are."""

    todo_id: TodoId
    operator_id: OperatorId
    statement: Annotated[Text | None, doc("Which one, if it has several.")] = None
    project: Checkout = None
    complete: Annotated[
        bool, doc("Also complete it, if it waited only for this and no agent holds it.")
    ] = False


class CreateGate(Write, frozen=True, kw_only=True):
    """Hold todos until an operator approves. Later todos can name the gate in depends_on."""

    text: Annotated[Text, doc("The question for the operator.")]
    todo_ids: Annotated[Ids, doc("The todos to hold.")] = ()


class DecideGate(Write, frozen=True, kw_only=True):
    """As an operator, approve or reject a gate. A rejected one can still be approved."""

    gate_id: Annotated[Name, doc("The gate to decide, such as gate_3.")]
    operator_id: OperatorId
    decision: Annotated[Literal["approve", "reject"], doc("A rejection keeps the todos held.")]
    note: Annotated[Text | None, doc("The reason.")] = None


class Changes(Result, frozen=True, kw_only=True):
    """What a todo has changed in its checkout since its first claim."""

    files: Annotated[list[str], doc("The first files that were added, edited or removed.")]
    file_count: Annotated[int, doc("How many there are in all.")]
    outside: Annotated[
        list[str], doc("If it has commands and write_scopes, the first files outside those.")
    ]
    weakened: Annotated[
        list[str], doc("In words, what makes its check easier to pass, and so needs a sign-off.")
    ]
    branch: Annotated[str | None, doc("The branch that was checked out; null if none was.")]
    uncommitted: Annotated[bool, doc("Whether any of it was uncommitted at the time.")]
    no_change_reason: Annotated[str | None, doc("Why it needed no change, if it made none.")] = None


class Landing(Result, frozen=True, kw_only=True):
    """Whether the main checkout's branch has a done todo's work now."""

    state: Annotated[
        Literal["landed", "to_merge", "vanished", "unknown"],
        doc("Vanished work is in no branch or checkout. Unknown work may be on another machine."),
    ]
    branch: Annotated[str | None, doc("The branch that has it, or had, unless it landed.")] = None
    uncommitted: Annotated[bool, doc("Whether some of it is in no commit.")] = False
    conflicts: Annotated[
        bool | None, doc("Whether merging it would conflict; null if that is unknown.")
    ] = None


class EarlierWork(Result, frozen=True, kw_only=True):
    """Where the holder before this one worked, and may have left something."""

    agent_id: Annotated[str, doc("That holder.")]
    checkout: Annotated[str, doc("Its folder, which may have gone or be on another machine.")]
    branch: Annotated[str | None, doc("The branch on which it claimed the todo, if known.")]


KnownChanges = Annotated[Changes | None, doc("What it changed; null if that is unknown.")]
KnownLanding = Annotated[
    Landing | None, doc("Where its work is; null unless it is done and changed something.")
]


class TodoWritten(Committed, frozen=True, kw_only=True):
    """A change to a todo, which is on disk."""

    todo_id: ReturnedTodoId
    status: Annotated[TodoStatus, doc("Where the todo stands after this write.")]
    evidence_ids: Annotated[
        list[str], doc("The ids of the evidence that this call recorded, if any.")
    ] = []


class Completed(TodoWritten, frozen=True, kw_only=True):
    """A todo that is now done, which is on disk."""

    changes: KnownChanges = None


class Answer(Result, frozen=True, kw_only=True):
    """An operator's decision on a gate that held a todo."""

    gate_id: Annotated[str, doc("The gate that was decided, such as gate_3.")]
    question: Annotated[str, doc("What the gate asked.")]
    decision: Annotated[
        Literal["approve", "reject"],
        doc("An approval frees the todo, and a rejection keeps it held."),
    ]
    note: Annotated[str | None, doc("What the operator answered; null if they gave no words.")]
    operator_id: Annotated[str, doc("The person who decided.")]


PlanNote = Annotated[str | None, doc("What its plan file says, if a later note replaced that.")]


class Leased(Committed, frozen=True, kw_only=True):
    """A todo that an agent now holds, with what it needs in order to do it."""

    todo_id: ReturnedTodoId
    agent_id: Annotated[str, doc("The agent that holds it now.")]
    lease: Annotated[
        str, doc("The token that each later write about this todo needs. No read shows it.")
    ]
    fence: Fence
    expires_at_epoch_s: LeaseEnd
    text: FullText
    note: LatestNote
    commands: RequiredCommands
    sign_offs: RequiredSignOffs
    answers: Annotated[list[Answer], doc("The latest decided gates that held it.")] = []
    plan_note: PlanNote = None
    write_scopes: Annotated[
        tuple[str, ...], doc("Its files: the paths or globs that it is meant to change.")
    ] = ()
    earlier_work: Annotated[
        EarlierWork | None, doc("On a claim, where another holder or checkout had it before.")
    ] = None


class GateWritten(Committed, frozen=True, kw_only=True):
    """A change to a gate, which is on disk."""

    gate_id: Annotated[str, doc("Its id, such as gate_3, for work.gate.decide and depends_on.")]


class Holder(Result, frozen=True, kw_only=True):
    """The agent that has a live lease on a todo."""

    agent_id: Annotated[str, doc("The name under which it claimed, or was handed, the todo.")]
    fence: Fence
    expires_at_epoch_s: LeaseEnd
    seen_at_epoch_s: Annotated[
        float | None, doc("When it last claimed or renewed, in Unix seconds, if that is known.")
    ] = None


HeldBy = Annotated[Holder | None, doc("Who has a live lease on it; null if nobody has.")]


class Todo(Result, frozen=True, kw_only=True, omit_defaults=True):
    """A piece of work in a goal, or a gate that waits for a person's decision."""

    todo_id: ReturnedTodoId
    text: FullText
    role: DoneBy
    priority: Urgency
    status: Annotated[
        TodoStatus, doc("What it was last set to; state tells the kinds of open apart.")
    ]
    state: StateNow
    revision: Annotated[int, doc("The goal's revision when this last changed.")]
    depends_on: Annotated[
        list[str], doc("The todos and gates that must be done first, finished or not.")
    ]
    holder: HeldBy
    write_scopes: Annotated[
        tuple[str, ...],
        doc("Paths or globs that it changes. Overlapping todos are never leased at once."),
    ]
    excluded_agent_ids: Annotated[tuple[str, ...], doc("The agents that may not claim it.")]
    commands: RequiredCommands
    sign_offs: RequiredSignOffs
    signed_off_by: Annotated[
        dict[str, str], doc("For each statement that is signed off, the operator who did so.")
    ]
    note: LatestNote
    superseded_by: Annotated[str | None, doc("The todo that replaced it, if one did.")]
    finished_by: Annotated[str | None, doc("Who completed it, or last decided the gate.")]
    assigned_to: Annotated[str | None, doc("The one agent that may claim it next.")] = None
    asked_by: Annotated[str | None, doc("On a gate that is an agent's question: who asked.")] = None
    awaits_sign_off: Annotated[bool, doc("The work is finished but for a sign-off.")] = False
    cancelled: Annotated[bool, doc("It is superseded, and nothing replaces it.")] = False
    plan_note: PlanNote = None


class TodoPage(Result, frozen=True, kw_only=True):
    """One page of a goal's todos."""

    revision: RevisionRead
    todos: Annotated[list[Todo], doc("Those on this page, in the method's order.")]
    next_cursor: NextCursor


HELD_FLAGS = "--agent-id ada --todo-id todo_1 --lease LEASE"
HOLDING = (*WRITE, errors.LeaseLost)
_STARTING = (errors.NotReady, errors.Gated, errors.NotPermitted, errors.LeaseConflict)
_EDITING = (*WRITE, errors.PreconditionFailed, errors.NotPermitted, errors.DependencyCycle)

ADD = Method(
    "work.todo.add",
    AddTodo,
    TodoWritten,
    "write",
    (*WRITE, errors.PreconditionFailed),
    "--text 'Parse' --commands 'make test'",
)
UPDATE = Method(
    "work.todo.update",
    UpdateTodo,
    TodoWritten,
    "write",
    (*_EDITING, errors.LeaseConflict, errors.NotReady, errors.Gated),
    "--todo-id todo_1 --priority P0",
)
SUPERSEDE = Method(
    "work.todo.supersede",
    SupersedeTodo,
    TodoWritten,
    "write",
    (*_EDITING, errors.NotReady, errors.Gated),
    "--todo-id todo_1 --by-todo-id todo_2",
)
REOPEN = Method("work.todo.reopen", ReopenTodo, TodoWritten, "write", _EDITING, "--todo-id todo_1")
ASSIGN = Method(
    "work.todo.assign",
    AssignTodo,
    TodoWritten,
    "write",
    (*WRITE, errors.PreconditionFailed, errors.NotPermitted),
    "--todo-id todo_1 --agent-id bo",
)
CANCEL = Method(
    "work.todo.cancel",
    CancelTodo,
    TodoWritten,
    "write",
    (*WRITE, errors.PreconditionFailed, errors.NotPermitted),
    "--todo-id todo_1",
)
FREE = Method(
    "work.todo.free",
    FreeTodo,
    TodoWritten,
    "write",
    (*WRITE, errors.PreconditionFailed, errors.NotPermitted),
    "--todo-id todo_1",
)
ACCEPT = Method(
    "work.todo.accept",
    AcceptTodo,
    TodoWritten,
    "write",
    (*WRITE, errors.PreconditionFailed, errors.NotPermitted),
    "--todo-id todo_1",
)
LIST = Method("work.todo.list", ListTodos, TodoPage, "read", READ_TODOS, "--state leased")
READY = Method("work.todo.ready", ListReady, TodoPage, "read", READ_TODOS, "--agent-id ada")
CLAIM = Method(
    "work.todo.claim",
    Claim,
    Leased,
    "write",
    (*WRITE, errors.NothingReady, *_STARTING),
    "--agent-id ada",
)
RENEW = Method("work.todo.renew", Renew, Leased, "write", HOLDING, HELD_FLAGS)
RELEASE = Method("work.todo.release", Release, TodoWritten, "write", HOLDING, HELD_FLAGS)
HAND_OVER = Method(
    "work.todo.hand_over",
    HandOver,
    Leased,
    "write",
    (*HOLDING, *_STARTING),
    f"{HELD_FLAGS} --to-agent-id bo",
)
ASK = Method(
    "work.todo.ask", Ask, GateWritten, "write", HOLDING, f"{HELD_FLAGS} --text 'Metres or feet?'"
)
SIGN_OFF = Method(
    "work.todo.sign_off",
    SignOff,
    TodoWritten,
    "write",
    (*WRITE, errors.PreconditionFailed, errors.NotPermitted),
    "--todo-id todo_1 --operator-id ann",
)
CREATE_GATE = Method(
    "work.gate.create",
    CreateGate,
    GateWritten,
    "write",
    (*WRITE, errors.PreconditionFailed, errors.NotPermitted),
    "--text 'Print it?' --todo-ids todo_1",
)
DECIDE_GATE = Method(
    "work.gate.decide",
    DecideGate,
    GateWritten,
    "write",
    (*WRITE, errors.PreconditionFailed, errors.NotPermitted),
    "--gate-id gate_2 --operator-id ann --decision approve",
)
