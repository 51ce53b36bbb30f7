"""The method table. A family is imported only when one of its methods is asked for."""

from collections.abc import Callable, Sequence

from lifeloop.core.binding import AnyRoute
from lifeloop_protocol.errors import MethodNotFound


def _continuation() -> Sequence[AnyRoute]:
    from lifeloop.continuation.routes import ROUTES

    return ROUTES


def _notebook() -> Sequence[AnyRoute]:
    from lifeloop.notebook.routes import ROUTES

    return ROUTES


def _work() -> Sequence[AnyRoute]:
    from lifeloop.work.routes import ROUTES

    return ROUTES


def _chain() -> Sequence[AnyRoute]:
    from lifeloop.chain.routes import ROUTES

    return ROUTES


def _resume() -> Sequence[AnyRoute]:
    from lifeloop.resume.routes import ROUTES

    return ROUTES


def _upkeep() -> Sequence[AnyRoute]:
    from lifeloop.upkeep.routes import ROUTES

    return ROUTES


def _about() -> Sequence[AnyRoute]:
    from lifeloop.routing.about import routes

    return routes(lambda: [route.method for route in all_routes()])


# By the first word of a method's name.
_LOADERS: dict[str, Callable[[], Sequence[AnyRoute]]] = {
    "continuation": _continuation,
    "notebook": _notebook,
    "work": _work,
    "chain": _chain,
    "resume": _resume,
    "check": _upkeep,
    "export": _upkeep,
    "import": _upkeep,
    "sidecar": _about,
    "rpc": _about,
}


def routes_under(word: str) -> list[AnyRoute]:
    routes = _LOADERS[word]() if word in _LOADERS else ()
    return [route for route in routes if route.method.name.partition(".")[0] == word]


def all_routes() -> list[AnyRoute]:
    return [route for word in _LOADERS for route in routes_under(word)]


def find_route(name: str) -> AnyRoute:
    for route in routes_under(name.partition(".")[0]):
        if route.method.name == name:
            return route
    raise MethodNotFound(f"There is no method named {name[:255]!r}")
