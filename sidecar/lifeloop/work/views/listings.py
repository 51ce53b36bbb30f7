"""Todos, runs and events in full: one by its id, or a page at a time."""

from collections.abc import Iterable
from itertools import filterfalse

from msgspec.structs import asdict, replace

from lifeloop.core.paging import number_of, numbered_page
from lifeloop.work.rules.claiming import VanishedUnder, claimable
from lifeloop.work.rules.members import agent_or_newcomer
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.stored import StoredTodo
from lifeloop_protocol.work import journal
from lifeloop_protocol.work import todos as wire
from lifeloop_protocol.work.acceptance import Evidence, GetTodo, TodoDetail
from lifeloop_protocol.work.board import GetHistory


def get_todo(goal: GoalTx, request: GetTodo) -> TodoDetail:
    todo = describe_todo(goal, goal.todo(request.todo_id))
    return TodoDetail(**asdict(todo), evidence=goal.records(Evidence, about=todo.todo_id))


def list_todos(goal: GoalTx, request: wire.ListTodos) -> wire.TodoPage:
    after = number_of(request.cursor)
    todos = goal.in_state_by_age(request.state, after) if request.state else goal.by_age(after)
    page, cursor = numbered_page(todos, request.limit, lambda todo: todo.number)
    return _todo_page(goal, page, cursor)


def list_ready(
    goal: GoalTx, request: wire.ListReady, vanished_under: VanishedUnder
) -> wire.TodoPage:
    if request.agent_id:
        agent_or_newcomer(goal, request.agent_id)
    ready = filterfalse(
        vanished_under, claimable(goal, request.agent_id, number_of(request.cursor))
    )
    page, cursor = numbered_page(ready, request.limit, lambda todo: todo.rank)
    return _todo_page(goal, page, cursor)


def list_runs(goal: GoalTx, request: journal.ListRuns) -> journal.RunPage:
    runs = goal.records(journal.Run, after=number_of(request.cursor), limit=request.limit + 1)
    page, cursor = numbered_page(runs, request.limit, lambda run: run.revision)
    described = [describe_run(goal, run, include_private=request.include_private) for run in page]
    return journal.RunPage(runs=described, next_cursor=cursor)


def list_events(goal: GoalTx, request: journal.ListEvents) -> journal.EventPage:
    return _event_page(goal.events(number_of(request.cursor), request.limit + 1), request.limit)


def history(goal: GoalTx, request: GetHistory) -> journal.EventPage:
    before = number_of(request.cursor) or goal.stored.revision + 1
    todo = goal.todo(request.todo_id)
    if goal.stored.is_markdown:  # Nothing records the edits to a file.
        return _event_page([], request.limit)
    return _event_page(goal.events_naming(todo.todo_id, before, request.limit + 1), request.limit)


def _event_page(events: list[journal.Event], limit: int) -> journal.EventPage:
    page, cursor = numbered_page(events, limit, lambda event: event.revision)
    return journal.EventPage(events=page, next_cursor=cursor)


def describe_todo(goal: GoalTx, todo: StoredTodo) -> wire.Todo:
    """A stored todo as the wire gives it, with its dependencies and its present state."""
    return wire.Todo(
        todo_id=todo.todo_id,
        text=todo.text,
        role=todo.role,
        priority=todo.priority,
        status=todo.status,
        state=todo.state(goal.now),
        revision=todo.revision,
        depends_on=goal.blocker_ids(todo.todo_id),
        holder=holder_of(goal, todo),
        write_scopes=todo.write_scopes,
        excluded_agent_ids=todo.excluded_agent_ids,
        commands=todo.commands,
        sign_offs=tuple(todo.sign_offs),
        signed_off_by={statement: signer for statement, signer in todo.sign_offs.items() if signer},
        note=todo.note,
        superseded_by=todo.superseded_by,
        finished_by=todo.finished_by,
        assigned_to=todo.assigned_to,
        asked_by=todo.asked_by,
        awaits_sign_off=todo.awaits_sign_off,
        cancelled=todo.is_cancelled,
        plan_note=todo.plan_note,
    )


def describe_run(goal: GoalTx, run: journal.Run, *, include_private: bool = False) -> journal.Run:
    """A stored run as the wire gives it, with its rewards."""
    rewards = goal.records(journal.Reward, about=run.run_id)
    return replace(run, rewards=rewards, private=run.private if include_private else None)


def holder_of(goal: GoalTx, todo: StoredTodo) -> wire.Holder | None:
    """What anyone may know of a todo's live lease: all but its token."""
    if lease := todo.live_lease(goal.now):
        return wire.Holder(
            agent_id=lease.agent_id,
            fence=lease.fence,
            expires_at_epoch_s=lease.expires_at,
            seen_at_epoch_s=lease.seen_at,
        )
    return None


def _todo_page(goal: GoalTx, todos: Iterable[StoredTodo], cursor: str | None) -> wire.TodoPage:
    described = [describe_todo(goal, todo) for todo in todos]
    return wire.TodoPage(revision=goal.revision, todos=described, next_cursor=cursor)
