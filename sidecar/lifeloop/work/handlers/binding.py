"""Turns a rule or a view into a route: opens its transaction, and keeps the workbench current."""

from collections.abc import Callable
from typing import TypeVar

from msgspec.structs import replace

from lifeloop.core.binding import Named, Route, Subject
from lifeloop.core.context import Context
from lifeloop.work.access.commit import C, Changes, Rule, W, commit
from lifeloop.work.access.locate import reading
from lifeloop.work.handlers.outside import Landings
from lifeloop.work.rules.claiming import VanishedUnder
from lifeloop.work.store.goal_tx import GoalTx
from lifeloop.work.store.stored import StoredGoal
from lifeloop_protocol.method import Method, P, R
from lifeloop_protocol.work.common import InGoal

G = TypeVar("G", bound=InGoal)
# It loads the readers of Markdown and of git, which most goals never need.
_keep_current = Named("lifeloop.work.handlers.workbench.keep_current")


def handler_route(method: Method[P, R], handler: Callable[[Context, P], R]) -> Route[P, R]:
    """The route of a handler that opens its own transactions."""
    return Route(method, handler, _subject, positional=_main_field(method))


def _main_field(method: Method[P, R]) -> str | None:
    """What a method is chiefly about: the id of its noun, or else a path, a todo or a text."""
    noun = method.name.split(".")[1]
    own_id = [] if method.name.endswith(".list") else [f"{noun}_id"]
    fields = method.params.__struct_fields__
    return next((name for name in [*own_id, "path", "todo_id", "text"] if name in fields), None)


def read_route(method: Method[G, R], view: Callable[[GoalTx, G], R]) -> Route[G, R]:
    """The route of a method that only looks at one goal."""

    def handler(context: Context, request: G) -> R:
        with reading(context, request.goal_id) as goal:
            return view(goal, request)

    return handler_route(method, handler)


def ready_route(method: Method[G, R], view: Callable[[GoalTx, G, VanishedUnder], R]) -> Route[G, R]:
    """The same, for one that says what could be claimed."""

    def handler(context: Context, request: G) -> R:
        return Landings(context).read(
            request.goal_id, lambda goal, under: view(goal, request, under)
        )

    return handler_route(method, handler)


def write_route(method: Method[W, C], rule: Rule[W, C], changes: Changes = "todos") -> Route[W, C]:
    """The route of a method that changes one goal, and needs nothing from outside it."""

    def handler(context: Context, request: W) -> C:
        return write(context, method, request, rule, changes)

    return handler_route(method, handler)


def write(
    context: Context,
    method: Method[W, C],
    request: W,
    rule: Rule[W, C],
    changes: Changes = "todos",
    if_missing: StoredGoal | None = None,
) -> C:
    """Commit a rule, and then render the goal's workbench, if it has one."""
    result, stored = commit(context, method, request, rule, changes, if_missing)
    if not stored.workbench:
        return result
    return replace(result, warnings=[*result.warnings, *_keep_current(context, stored)])


def _subject(request: object) -> Subject:
    """What a request touches: its goal, or any goal if it names none."""
    goal_id = getattr(request, "goal_id", None)
    return ("work", goal_id) if goal_id else ("work",)
