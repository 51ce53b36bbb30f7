"""The family's methods, and what each touches."""

from lifeloop.continuation import handlers as entries
from lifeloop.continuation import sweeps as housekeeping
from lifeloop.core.binding import Route, Subject
from lifeloop_protocol import continuation as wire


def _entry(request: wire.Put | wire.Get | wire.Stat | wire.Drop) -> Subject:
    return "continuation", request.thread, request.key


def _thread(request: wire.List | wire.DropThread) -> Subject:
    return "continuation", request.thread


def _store(request: object) -> Subject:
    return ("continuation",)


ROUTES = (
    Route(wire.PUT, entries.put, _entry),
    Route(wire.GET, entries.get, _entry, inline=True),
    Route(wire.DROP, entries.drop, _entry),
    Route(wire.LIST, entries.list_keys, _thread),
    Route(wire.DROP_THREAD, entries.drop_thread, _thread),
    Route(wire.STAT, entries.stat_entry, _entry),
    Route(wire.THREADS, housekeeping.list_threads, _store),
    Route(wire.GC, housekeeping.collect_garbage, _store),
)
