"""The family's methods. Only listing and purging cross scopes, so each scope is a subject."""

from lifeloop.chain import handlers, inventory, recorder, walk
from lifeloop.chain.placement import scope_key
from lifeloop.core.binding import Route, Subject
from lifeloop_protocol import chain as wire


def _scope(request: wire.InScope) -> Subject:
    return "chain", scope_key(request.scope)


def _every_scope(request: object) -> Subject:
    return ("chain",)


ROUTES = (
    Route(wire.RESERVE, handlers.reserve, _scope),
    Route(wire.COMMIT, handlers.commit, _scope),
    Route(wire.GET, handlers.get, _scope),
    Route(wire.DELETE, handlers.delete, _scope),
    Route(wire.MATERIALIZE, walk.materialize, _scope),
    Route(wire.RESOLVE, walk.resolve, _scope),
    Route(wire.RECORD, recorder.record, _scope),
    Route(wire.RELEASE, recorder.release, _scope),
    Route(wire.CLOSE, handlers.close, _scope),
    Route(wire.LIST, inventory.list_stored, _every_scope),
    Route(wire.PURGE, inventory.purge, _every_scope, is_report=True),
)
