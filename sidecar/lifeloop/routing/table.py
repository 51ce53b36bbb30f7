"""The method table. Dispatch, the CLI, its help, OpenRPC and the MCP tools all come from here.

A group's routes are imported only when one of its methods is asked for, so a one-shot command
pays for one family.
"""

from collections.abc import Callable, Sequence
from functools import cache

from msgspec import Struct

from lifeloop.core.binding import AnyRoute
from lifeloop_protocol.errors import MethodNotFound


class Group(Struct, frozen=True):
    """The methods whose names begin with one word."""

    name: str
    load: Callable[[], Sequence[AnyRoute]]
    # A family has one. The top-level help then shows it in place of the family's many commands.
    summary: str = ""
    # The settings that bear on this group alone, by the start of their names.
    own_settings: tuple[str, ...] = ()

    def routes(self) -> list[AnyRoute]:
        return [route for route in self.load() if group_of(route.method.name) == self.name]


def _continuation() -> Sequence[AnyRoute]:
    from lifeloop.continuation.routes import ROUTES

    return ROUTES


@cache
def _notebook() -> Sequence[AnyRoute]:
    from lifeloop.notebook.routes import routes
    from lifeloop.routing.neighbours import NEIGHBOURS

    return routes(NEIGHBOURS)


@cache
def _work() -> Sequence[AnyRoute]:
    from lifeloop.routing.neighbours import NEIGHBOURS
    from lifeloop.upkeep import work_routes
    from lifeloop.work.routes import routes

    return (*routes(NEIGHBOURS), *work_routes.ROUTES)


def _chain() -> Sequence[AnyRoute]:
    from lifeloop.chain.routes import ROUTES

    return ROUTES


@cache
def _resume() -> Sequence[AnyRoute]:
    from lifeloop.resume.routes import routes
    from lifeloop.routing.neighbours import NEIGHBOURS

    return routes(NEIGHBOURS)


def _journal() -> Sequence[AnyRoute]:
    from lifeloop.journal.routes import ROUTES

    return ROUTES


def _recall() -> Sequence[AnyRoute]:
    from lifeloop.resume.recall import ROUTES

    return ROUTES


def _upkeep() -> Sequence[AnyRoute]:
    from lifeloop.upkeep.routes import ROUTES

    return ROUTES


def _about() -> Sequence[AnyRoute]:
    from lifeloop.routing.about import routes

    return routes(lambda: [route.method for route in all_routes()])


GROUPS = {
    group.name: group
    for group in (
        Group(
            "continuation", _continuation, "Opaque blobs, kept by thread and key.", ("max_blob",)
        ),
        Group("notebook", _notebook, "A project's focus, requirements, plans and proof."),
        Group("work", _work, "Goals and todos that several agents share."),
        Group("chain", _chain, "Responses linked by previous_response_id.", ("chain_",)),
        Group("journal", _journal, "What was said and run in a project."),
        Group("resume", _resume),
        Group("recall", _recall),
        Group("check", _upkeep),
        Group("repair", _upkeep),
        Group("export", _upkeep),
        Group("import", _upkeep),
        Group("sidecar", _about),
        Group("rpc", _about),
    )
}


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
