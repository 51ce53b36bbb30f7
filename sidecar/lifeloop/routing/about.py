"""`sidecar.info` and `rpc.discover`."""

import os
from collections.abc import Callable
from typing import Any

from lifeloop.config import without_secrets
from lifeloop.core.binding import AnyRoute, Route, Subject
from lifeloop.core.context import Context
from lifeloop.version import __version__
from lifeloop_protocol import sidecar as wire
from lifeloop_protocol.errors import printable
from lifeloop_protocol.method import Method
from lifeloop_protocol.openrpc import describe_methods


def _info(context: Context, request: wire.GetInfo) -> wire.Info:
    url = context.settings.database_url
    settings = wire.SettingsInForce(
        state_dir=printable(context.settings.state_dir),
        max_blob_bytes=context.limits.max_blob_bytes,
        database_url=printable(without_secrets(url)) if url else None,
    )
    return wire.Info(version=__version__, pid=os.getpid(), settings=settings, limits=context.limits)


def _itself(request: object) -> Subject:
    return ("sidecar",)


def routes(methods: Callable[[], list[Method[Any, Any]]]) -> tuple[AnyRoute, ...]:
    """The two routes. `methods` gives the whole table, which these are a part of."""

    def discover(context: Context, request: wire.Discover) -> wire.OpenRpc:
        return describe_methods(methods(), __version__)

    return Route(wire.INFO, _info, _itself, inline=True), Route(wire.DISCOVER, discover, _itself)
