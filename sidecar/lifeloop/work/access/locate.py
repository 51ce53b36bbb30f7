"""Finds a goal, and reads it from the one source that holds its truth. There is no fallback."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TypeVar

from lifeloop.core.binding import Route, Subject
from lifeloop.core.context import Context
from lifeloop.project.locate import find_project
from lifeloop.storage.sql.sqlite import in_memory
from lifeloop.storage.sql.transaction import Database, Tx
from lifeloop.work.store.goal_tx import Goal, decode_head
from lifeloop.work.store.schema import SCHEMA, databases
from lifeloop_protocol.errors import GoalAmbiguous, NotFound, WrongAuthority
from lifeloop_protocol.method import Method, R
from lifeloop_protocol.work.common import InGoal
from lifeloop_protocol.work.goals import Agent

G = TypeVar("G", bound=InGoal)
MAX_CHOICES = 100


def goals_in(database: Database) -> list[Goal]:
    """Their heads only: the transaction is over."""
    with database.read() as tx:
        bodies = tx.column("SELECT body FROM work_goals ORDER BY goal_id")
        return [Goal(tx, decode_head(body), database.kind) for body in bodies]


def every_goal(context: Context) -> list[Goal]:
    """By id. A goal that is still in the state folder hides a namesake elsewhere."""
    stores = databases(context)
    goals = {goal.id: goal for goal in goals_in(stores.current)}
    if stores.current is not stores.local:
        for goal in goals_in(stores.local):
            if not goal.head.moved or goal.id not in goals:
                goals[goal.id] = goal
    return [goals[goal_id] for goal_id in sorted(goals)]


def is_usable(context: Context, goal: Goal) -> bool:
    return goal.kind == databases(context).current.kind and not goal.head.moved


def choose(context: Context, goal_id: str | None) -> str:
    if goal_id is not None:
        return goal_id
    goals = [goal for goal in every_goal(context) if goal.head.status == "open"]
    # A fenced copy is chosen only in order to say where the goal went.
    goals = [goal for goal in goals if not goal.head.moved] or goals
    if not goals:
        raise NotFound("No goal is open; create one", field="goal_id")
    project = find_project(None)
    here = [goal.id for goal in goals if project.owns(goal.head.project)]
    if len(here) == 1:
        return here[0]
    choices = here or [goal.id for goal in goals]
    reason = f"{len(here) or 'No'} open goals belong to {project.checkout}"
    raise GoalAmbiguous(reason, choices=choices[:MAX_CHOICES], truncated=len(choices) > MAX_CHOICES)


def find(context: Context, tx: Tx, goal_id: str) -> Goal | None:
    stores = databases(context)
    goal, left = Goal.load(tx, goal_id, stores.current.kind), None
    if stores.current is not stores.local and stores.local.exists():
        with stores.local.read() as local:
            left = Goal.load(local, goal_id, "sqlite")
    # Even if the database has a namesake: setting a URL must not switch goals in silence.
    if left and not left.head.moved:
        reason = f"Goal {goal_id} was left behind in {stores.local.name}"
        raise WrongAuthority(reason, authority="sqlite")
    if left and not goal:
        reason = f"Goal {goal_id} was moved, but is not in {stores.current.name}"
        raise WrongAuthority(
            f"{reason}; if its cutover was cut off, apply it again", authority=left.authority
        )
    if goal and goal.head.moved:
        reason = f"Goal {goal_id} was moved to {goal.authority}, and this copy is fenced"
        raise WrongAuthority(reason, authority=goal.authority)
    return goal


def require(goal: Goal | None, goal_id: str) -> Goal:
    if goal is None:
        raise NotFound(f"There is no goal {goal_id}", field="goal_id")
    return goal


@contextmanager
def registered(context: Context, goal_id: str | None) -> Iterator[Goal]:
    """The goal as its database holds it."""
    goal_id = choose(context, goal_id)
    with databases(context).current.read() as tx:
        yield require(find(context, tx, goal_id), goal_id)


@contextmanager
def reading(context: Context, goal_id: str | None) -> Iterator[Goal]:
    """The goal with its todos. A Markdown one is loaded into memory, so one set of reads serves."""
    with registered(context, goal_id) as goal:
        if not goal.head.is_markdown:
            yield goal
            return
        agents = goal.records(Agent)
    from lifeloop.work.loopx.as_todos import load_todos
    from lifeloop.work.loopx.document import read_document

    document = read_document(goal.head.workbench or "")
    with closing(in_memory(SCHEMA, context.clock)) as tx:
        tx.begin("")
        goal = Goal(tx, goal.head, goal.kind)
        # Nothing counts a file's edits, so its revision is a digest, and good only for equality.
        goal.head.revision = goal.head.epoch_start = int(document.sha256[:12], 16)
        for agent in agents:
            goal.put(agent, agent.agent_id)
        load_todos(goal, document)
        yield goal


def subject(request: object) -> Subject:
    goal_id = getattr(request, "goal_id", None)
    return ("work", goal_id) if goal_id else ("work",)


def read_route(method: Method[G, R], read: Callable[[Goal, G], R]) -> Route[G, R]:
    def handler(context: Context, request: G) -> R:
        with reading(context, request.goal_id) as goal:
            return read(goal, request)

    return Route(method, handler, subject)
