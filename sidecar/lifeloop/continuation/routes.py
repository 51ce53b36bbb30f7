"""The family's methods, and what each touches."""

from lifeloop.continuation import handlers, ranges
from lifeloop.core.binding import Route, Streams, Subject
from lifeloop_protocol import continuation as wire


def _entry(request: wire.Put | wire.Get | wire.Stat | wire.Drop) -> Subject:
    return "continuation", request.thread, request.key


def _thread(request: wire.List | wire.DropThread | wire.Append | wire.DropRange) -> Subject:
    return "continuation", request.thread


def _every_thread(request: object) -> Subject:
    return ("continuation",)


_BLOB_IN = Streams(stdin="blob")
_SKIPPED = ("skipped", "entry_skipped")

# The specification fixes what the first five commands read and print.
ROUTES = (
    Route(wire.PUT, handlers.put, _entry, together=handlers.put_together, streams=_BLOB_IN),
    Route(wire.GET, handlers.get, _entry, inline=True, streams=Streams(stdout="blob")),
    Route(wire.DROP, handlers.drop, _entry, streams=Streams()),
    Route(wire.LIST, ranges.list_keys, _thread, streams=Streams(warnings=_SKIPPED)),
    Route(wire.DROP_THREAD, handlers.drop_thread, _thread, streams=Streams()),
    Route(
        wire.APPEND, handlers.append, _thread, together=handlers.append_together, streams=_BLOB_IN
    ),
    Route(wire.DROP_RANGE, ranges.drop_range, _thread),
    Route(wire.STAT, handlers.stat_entry, _entry),
    Route(wire.THREADS, handlers.list_threads, _every_thread),
    Route(wire.GC, handlers.collect_garbage, _every_thread),
)
