"""The method table. Dispatch, the CLI, its help, OpenRPC and the MCP tools all come from here.

A group's routes are imported only when one of its methods is asked for, so a one-shot command
pays for one family. A route may also give its handler by name, with `Named`.
"""

from importlib import import_module

from msgspec import Struct

from lifeloop.core.binding import AnyRoute, Named, Route
from lifeloop.core.context import Context
from lifeloop.core.failures import as_lifeloop_error
from lifeloop_protocol.errors import LifeloopError, MethodNotFound
from lifeloop_protocol.method import Method, P, R


class Group(Struct, frozen=True):
    """The methods whose names begin with one word."""

    name: str
    # The module, under `lifeloop`, whose `ROUTES` has them.
    module: str
    # A family has one. The top-level help then shows it in place of the family's many commands.
    summary: str = ""
    # Whether its methods are about the project that they name, or else the working one.
    is_of_a_project: bool = False

    def routes(self) -> list[AnyRoute]:
        routes = import_module(f"lifeloop.{self.module}").ROUTES
        return [route for route in routes if group_of(route.method.name) == self.name]


GROUPS = {
    group.name: group
    for group in (
        Group("continuation", "continuation.routes", "Opaque blobs, kept by thread and key."),
        Group(
            "notebook",
            "notebook.routes",
            "A project's focus, requirements, plans and proof.",
            is_of_a_project=True,
        ),
        Group(
            "work",
            "work.routes",
            "Goals and todos that several agents share.",
            is_of_a_project=True,
        ),
        Group("chain", "chain.routes", "Responses linked by previous_response_id."),
        Group(
            "journal", "journal.routes", "What was said and run in a project.", is_of_a_project=True
        ),
        Group("resume", "resume.routes", is_of_a_project=True),
        Group("recall", "resume.recall", is_of_a_project=True),
        Group("check", "upkeep.routes"),
        Group("repair", "upkeep.routes"),
        Group("export", "upkeep.routes"),
        Group("import", "upkeep.routes"),
        Group("adopt", "upkeep.routes"),
        Group("sidecar", "about"),
        Group("rpc", "about"),
    )
}


_OF_A_PROJECT = tuple(name for name, group in GROUPS.items() if group.is_of_a_project)
_follow = Named("lifeloop.upkeep.following.follow")


def group_of(method_name: str) -> str:
    return method_name.partition(".")[0]


def routes_under(word: str) -> list[AnyRoute]:
    return GROUPS[word].routes() if word in GROUPS else []


def all_routes() -> list[AnyRoute]:
    return [route for group in GROUPS.values() for route in group.routes()]


def find_route(name: str) -> AnyRoute:
    for route in routes_under(group_of(name)):
        if route.method.name == name:
            return route
    raise MethodNotFound(f"There is no method named {name[:255]!r}")


def invoke(context: Context, route: Route[P, R], params: P) -> R:
    """Run a method. Whatever goes wrong is raised as a `LifeloopError`.

    The sidecar, the CLI, the hook and the MCP server all come through here.
    """
    try:
        if not route.method.name.startswith(_OF_A_PROJECT):
            return route.handler(context, params)
        folder = getattr(params, "project", None)
        _follow(context, folder)
        result = route.handler(context, params)
        # The first write has only now made the state folder, or has gone to a server instead.
        is_on_a_server = context.settings.database_url and route.method.effect == "write"
        _follow(context, folder, bool(is_on_a_server))
        return result
    except LifeloopError:
        raise
    except Exception as error:
        raise as_lifeloop_error(error) from error


def call_method(context: Context, method: Method[P, R], params: P) -> R:
    """As `invoke`, for a door that knows which method it wants."""
    route: Route[P, R] = find_route(method.name)
    return invoke(context, route, params)
