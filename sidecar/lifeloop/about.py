"""`sidecar.info` and `rpc.discover`."""

import os

from lifeloop.config import without_secrets
from lifeloop.core.binding import Route, Subject
from lifeloop.core.context import Context
from lifeloop.routing import all_routes
from lifeloop.version import __version__
from lifeloop_protocol import sidecar as wire
from lifeloop_protocol.errors import printable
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


def _discover(context: Context, request: wire.Discover) -> wire.OpenRpc:
    return describe_methods([route.method for route in all_routes()], __version__)


ROUTES = (Route(wire.INFO, _info, _itself, inline=True), Route(wire.DISCOVER, _discover, _itself))
