"""Finds a goal, and reads it from the one source that holds its truth. There is no fallback."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from lifeloop.core.context import Context
from lifeloop.project.locate import Project, find_project
from lifeloop.storage.sql.sqlite import Sqlite
from lifeloop.storage.sql.sqlite_connection import in_memory
from lifeloop.storage.sql.transaction import Database, Kind, Query, Tx
from lifeloop.system.paths import abspath, expanduser
from lifeloop.work.store import queries
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.schema import SCHEMA, databases
from lifeloop.work.store.stored import StoredGoal
from lifeloop_protocol.errors import (
    GoalAmbiguous,
    InvalidParams,
    NotFound,
    WrongAuthority,
    printable,
)
from lifeloop_protocol.work.goals import Agent

MAX_CHOICES = 100


def goals_in(database: Database, query: Query) -> list[GoalTx]:
    """The goals that a query finds in one database, of which only their own rows can be read."""
    if isinstance(database, Sqlite) and not database.exists():
        return []
    with database.read() as tx:
        return list(GoalTx.select(tx, query))


def every_goal(context: Context, query: Query = queries.EVERY_GOAL) -> list[GoalTx]:
    """The same of every database, in order of id.

    A goal that is still in the state folder hides a namesake in the other database.
    """
    goals: dict[str, GoalTx] = {}
    for database in databases(context).every:
        for goal in goals_in(database, query):
            if goal.id not in goals or goals[goal.id].stored.moved:
                goals[goal.id] = goal
    return [goals[goal_id] for goal_id in sorted(goals)]


def open_goals_under(context: Context, paths: set[str] | None) -> list[GoalTx]:
    """The open ones among `every_goal` that are filed under these paths; with None, all."""
    goals = every_goal(context, queries.open_goals(paths))
    stores = databases(context)
    if stores.current is not stores.local and stores.local.exists():
        # What hides one may be closed, or of another project.
        goals = [each for each in goals if _is_listed(context, each)]
    return [goal for goal in goals if paths is None or goal.stored.project in paths]


def _is_listed(context: Context, goal: GoalTx) -> bool:
    namesakes = every_goal(context, queries.goal(goal.id))
    return any(each.database_kind == goal.database_kind for each in namesakes)


def choose_goal_id(context: Context, goal_id: str | None) -> str:
    """The id that the request gave, or else that of the working project's one open goal."""
    if goal_id is not None:
        return goal_id
    project = find_project(None)
    own = open_goals_under(context, project.owned_paths())
    candidates = [each.stored for each in own if not each.stored.moved]
    if not candidates:  # Other projects' goals matter only to the refusal.
        every_open = [each.stored for each in open_goals_under(context, None)]
        if not every_open:
            cure = "create one with `lifeloop work plan load` or `lifeloop work goal create`"
            if every_goal(context):
                cure += ", or use `lifeloop work goal reopen`"
            raise NotFound(f"No goal is open; {cure}", field="goal_id")
        # A copy that a move left behind is chosen only in order to say where the goal went.
        candidates = [goal for goal in every_open if not goal.moved] or every_open
    here = [goal.goal_id for goal in nearest_goals(candidates, project)]
    if len(here) == 1:
        return here[0]
    choices = here or [goal.goal_id for goal in candidates]
    reason = f"{len(here) or 'No'} open goals belong to {project.checkout}"
    raise GoalAmbiguous(reason, choices=choices[:MAX_CHOICES], truncated=len(choices) > MAX_CHOICES)


def nearest_goals(goals: list[StoredGoal], project: Project) -> list[StoredGoal]:
    """The project's goals to choose among when none is named.

    Release 0.1.0 filed a goal under its worktree's own path. Such a goal comes first there, and
    last in every other checkout.
    """
    for paths in ({project.checkout}, {project.repository}, project.owned_paths()):
        if found := [goal for goal in goals if goal.project in paths]:
            return found
    return []


def find_goal(context: Context, tx: Tx, goal_id: str) -> GoalTx | None:
    """The goal in the database in use, or None. One whose truth is in another is refused."""
    stores = databases(context)
    goal = GoalTx.load(tx, goal_id)
    if stores.current is not stores.local:
        for local in goals_in(stores.local, queries.goal(goal_id)):
            # Even if the database has a namesake: setting a URL must not switch goals in silence.
            if not local.stored.moved:
                reason = f"Goal {goal_id} was left behind in {stores.local.name}"
                raise WrongAuthority(reason, authority="sqlite")
            if not goal:
                reason = f"Goal {goal_id} was moved, but is not in {stores.current.name}"
                cure = "if its cutover was cut off, apply it again"
                raise WrongAuthority(f"{reason}; {cure}", authority=local.authority)
    if goal and goal.stored.moved:
        reason = f"Goal {goal_id} was moved to {goal.authority}, and this copy is no longer used"
        raise WrongAuthority(reason, authority=goal.authority)
    return goal


def require_goal(goal: GoalTx | None, name: str) -> GoalTx:
    """The goal that was looked for under `name`, or a refusal if none was found."""
    if goal is None:
        raise NotFound(f"There is no goal {name}", field="goal_id")
    return goal


@contextmanager
def reading_database(context: Context, goal_id: str | None) -> Iterator[GoalTx]:
    """Read a goal as its database holds it. A Markdown goal has no todos there."""
    goal_id = choose_goal_id(context, goal_id)
    with databases(context).current.read() as tx:
        yield require_goal(find_goal(context, tx, goal_id), goal_id)


@contextmanager
def reading(context: Context, goal_id: str | None) -> Iterator[GoalTx]:
    """Read a goal with its todos, wherever they are kept.

    Those of a Markdown goal are loaded into a database in memory, so one set of reads serves both.
    """
    with reading_database(context, goal_id) as goal:
        if not goal.stored.is_markdown:
            yield goal
            return
        agents = goal.records(Agent)
    from lifeloop.work.harness.loopx_document import read_document
    from lifeloop.work.harness.loopx_todos import load_todos

    document = read_document(goal.stored.workbench or "")
    with scratch_goal(context, goal.stored, goal.database_kind) as copy:
        # Nothing counts a file's edits, so its revision is a digest, and good only for equality.
        copy.stored.revision = int(document.sha256[:12], 16)
        copy.stored.epoch_start = copy.revision
        for agent in agents:
            copy.put(agent, agent.agent_id)
        load_todos(copy, document)
        yield copy


@contextmanager
def scratch_goal(context: Context, stored: StoredGoal, database_kind: Kind) -> Iterator[GoalTx]:
    """A goal with no other rows, in a database in memory that lasts as long as the block."""
    with closing(in_memory(SCHEMA, context.clock)) as tx:
        tx.begin("")
        yield GoalTx(tx, stored, database_kind)


def storable_project(folder: str | None) -> Project:
    """The project around a folder, or around the working one, if its path can be stored."""
    project = find_project(folder)
    storable_path(project.checkout, "project")
    return project


def storable_path(path: str, field: str) -> str:
    """The absolute form of the path in the request's `field`, if that can be stored."""
    absolute = abspath(expanduser(path))
    if printable(absolute) != absolute:
        raise InvalidParams(f"{field} must be a path of printable UTF-8", field=field)
    return absolute
