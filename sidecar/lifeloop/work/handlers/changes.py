"""Reads git for what todos changed and whether it has landed, outside any transaction."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from lifeloop.core.context import Context
from lifeloop.project.git import GitFailed
from lifeloop.project.git_layout import head_of
from lifeloop.project.history import as_committed, versions_at, versions_in
from lifeloop.project.locate import Project, find_project
from lifeloop.proof.checkouts import Checkouts, Unchecked
from lifeloop.work.access.commit import note_aside
from lifeloop.work.access.locate import reading_database
from lifeloop.work.changes.comparing import diff_lines, snapshot_of
from lifeloop.work.changes.landing import LANDED, UNKNOWN, MainBranch
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.stored import Snapshot, StoredGoal, StoredTodo, Work
from lifeloop_protocol.errors import NotFound, Refusal, StorageFailure, printable
from lifeloop_protocol.work.todos import Landing
from lifeloop_protocol.work.views import Diff

_MAX_DIFF_CHARS = 200_000
# How many todos a board looks into at a time. Each takes a few calls of git.
_MAX_BOARD_LOOKS = 50
_MAX_LATER_TODOS = 50
MAX_REMEMBERED = 50_000


def take_snapshot(context: Context, checkout: str) -> Snapshot | None:
    """None if git cannot say what the checkout holds."""
    with suppress(GitFailed, NotFound):
        content = Checkouts(context, find_project(checkout), takes_digest=True).content(checkout)
        return None if isinstance(content, Unchecked) else snapshot_of(content)
    return None


def diff_of(work: Work, project: str) -> Diff:
    for folder in (work.checkout, project):  # Its commits outlast its worktree.
        with suppress(GitFailed):
            lines, size = [], 0
            for line in diff_lines(folder, work):
                lines.append(printable(line.expandtabs(4)))
                size += len(lines[-1]) + 1
                if size > _MAX_DIFF_CHARS:
                    break
            is_cut = size > _MAX_DIFF_CHARS or work.changes.file_count > len(work.files)
            return Diff(text="\n".join(lines)[:_MAX_DIFF_CHARS], truncated=is_cut)
    raise NotFound(f"Git cannot read {work.checkout} on this machine", field="todo_id")


def has_work(context: Context, goal_id: str, todo: StoredTodo, checkout: str) -> bool:
    """Whether a checkout's history has had the very files that a done todo left."""
    with suppress(GitFailed, Refusal, StorageFailure):
        with reading_database(context, goal_id) as goal:
            work = goal.work_of(todo)
        return work is not None and MainBranch(checkout, lambda _: {}).has_very_files(work)
    return False


class _Remembered:
    """What a connection has found, so that a live board asks git only about what has moved."""

    def __init__(self, context: Context) -> None:
        # By the goal, the todo and its revision: the commit of the main branch that had the work.
        self.landed_in: dict[tuple[str, str, int], str] = {}
        # By the same, and by where the branches stood.
        self.to_merge: dict[object, Landing] = {}


def find_landings(
    context: Context, quick: bool, goal: StoredGoal, todos: Sequence[StoredTodo]
) -> dict[str, Landing]:
    """Where the work of each of these done todos is, as `outside.Landings` asks."""
    found = dict.fromkeys((todo.todo_id for todo in todos), UNKNOWN)
    with suppress(GitFailed, NotFound):  # The goal may be from another machine.
        main = _main_branch(context, find_project(goal.project).main)
        traced = _search(context, goal.goal_id, main, todos, found, quick)
        if traced:  # What showed it may go with its worktree and its branch.
            with suppress(Refusal, StorageFailure):
                note_aside(context, goal.goal_id, partial(_note_landed, traced, main.commit))
    return found


def _main_branch(context: Context, project: Project) -> MainBranch:
    checkouts = Checkouts(context, project, takes_digest=True)

    def versions_now(checkout: str) -> dict[str, str]:
        content = checkouts.content(checkout)
        if isinstance(content, Unchecked):
            return {}
        at_head = versions_at(checkout, head_of(checkout)[1])
        return as_committed(content, versions_in(content), at_head)

    return MainBranch(project.repository, versions_now)


def _search(
    context: Context,
    goal_id: str,
    main: MainBranch,
    todos: Sequence[StoredTodo],
    found: dict[str, Landing],
    quick: bool,
) -> list[StoredTodo]:
    """Fill in `found`. Gives the todos whose work only a slow look showed to have landed."""
    known = context.shared(_Remembered)
    for memory in (known.landed_in, known.to_merge):
        if len(memory) > MAX_REMEMBERED:
            memory.clear()
    keys = {todo.todo_id: (goal_id, todo.todo_id, todo.revision) for todo in todos}
    proofs = {
        todo.todo_id: known.landed_in.get(keys[todo.todo_id]) or todo.commit_with_work
        for todo in todos
    }
    in_main = main.having(set(filter(None, proofs.values())))
    found.update({todo_id: LANDED for todo_id, commit in proofs.items() if commit in in_main})
    rest = [todo for todo in todos if found[todo.todo_id] is not LANDED]
    with reading_database(context, goal_id) as goal:
        works = {todo.todo_id: goal.work_of(todo) for todo in rest}
    looks, seen = 0, []
    for todo in sorted(rest, key=lambda todo: -todo.revision):
        if (work := works[todo.todo_id]) is None:
            continue
        key = keys[todo.todo_id]
        places = key, main.commit, main.tip_of(work.changes.branch), head_of(work.checkout)
        landing = known.to_merge.get(places) or (LANDED if main.has_very_files(work) else None)
        if landing is None and not (quick and looks >= _MAX_BOARD_LOOKS):
            looks += 1
            with reading_database(context, goal_id) as goal:
                later = goal.records(Work, after=todo.revision, limit=_MAX_LATER_TODOS)
            with suppress(GitFailed):
                landing = main.landing_of(work, later)
            if landing is LANDED:
                seen.append(todo)
        if landing is LANDED:
            known.landed_in[key] = main.commit
        elif landing and landing.branch == work.changes.branch and landing.conflicts is not None:
            known.to_merge[places] = landing
        found[todo.todo_id] = landing or replace(UNKNOWN, branch=work.changes.branch)
    return seen


def _note_landed(todos: Sequence[StoredTodo], commit: str, goal: GoalTx) -> None:
    for seen in todos:
        todo = goal.todo(seen.todo_id)
        if todo.revision == seen.revision:
            todo.landed_commit = commit
            goal.save_todo(todo, changed=False)
