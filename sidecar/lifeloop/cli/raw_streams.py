"""The five commands whose streams the continuation specification fixes, terminal or not."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import asdict, replace

from lifeloop.cli.output import STDERR, print_bytes, print_json, read_stdin
from lifeloop.core.binding import AnyRoute
from lifeloop.core.context import Context
from lifeloop.routing.invoke import invoke


def _put(route: AnyRoute, context: Context, params: Any) -> None:
    blob = read_stdin(context.limits.max_blob_bytes)
    print_json(invoke(context, route, replace(params, blob=blob)))


def _get(route: AnyRoute, context: Context, params: Any) -> None:
    metadata = asdict(invoke(context, route, params))
    print_bytes(metadata.pop("blob"))
    print_json(metadata, STDERR)


def _list(route: AnyRoute, context: Context, params: Any) -> None:
    listing = invoke(context, route, params)
    for skipped in listing.skipped:
        print_json({"warning": "entry_skipped", **asdict(skipped)}, STDERR)
    print_json(replace(listing, skipped=()))


def _plain(route: AnyRoute, context: Context, params: Any) -> None:
    print_json(invoke(context, route, params))


SPECIFIED: dict[str, Callable[[AnyRoute, Context, Any], None]] = {
    "continuation.put": _put,
    "continuation.get": _get,
    "continuation.list": _list,
    "continuation.drop": _plain,
    "continuation.drop_thread": _plain,
}

STREAM_NOTES = {
    "continuation.put": "The blob is read from stdin.",
    "continuation.get": "The blob goes to stdout, and its metadata to stderr.",
}
