"""The family's methods. Hooks and `lifeloop run` fill the journal, and no method does."""

from lifeloop.core.binding import Route
from lifeloop.journal.handlers import forget, list_entries
from lifeloop_protocol import journal as wire

ROUTES = (
    Route(wire.LIST, list_entries, lambda request: ("journal",)),
    Route(wire.FORGET, forget, lambda request: ("journal",)),
)
