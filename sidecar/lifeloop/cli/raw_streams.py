"""Runs a command whose streams a specification fixes. Its route's `Streams` say how."""

from typing import Any

from msgspec.structs import asdict, replace

from lifeloop.cli.output import STDERR, print_bytes, print_json, read_stdin
from lifeloop.core.binding import AnyRoute, Streams
from lifeloop.core.context import Context
from lifeloop.routing.invoke import invoke


def describe_streams(streams: Streams) -> str:
    """A sentence for the command's help, if it needs one."""
    if streams.stdin:
        return f"The {streams.stdin} is read from stdin."
    if streams.stdout:
        return f"The {streams.stdout} goes to stdout, and its metadata to stderr."
    return ""


def run_with_streams(context: Context, route: AnyRoute, streams: Streams, params: Any) -> None:
    if streams.stdin:
        params = replace(params, **{streams.stdin: read_stdin(context.limits.max_blob_bytes)})
    result = invoke(context, route, params)
    if streams.warnings:
        field, warning = streams.warnings
        for item in getattr(result, field):
            print_json({"warning": warning, **asdict(item)}, STDERR)
        result = replace(result, **{field: ()})
    if streams.stdout:
        metadata = asdict(result)
        print_bytes(metadata.pop(streams.stdout))
        print_json(metadata, STDERR)
    else:
        print_json(result)
