"""What the sidecar says about itself."""

from typing import Annotated, Any

from lifeloop_protocol.limits import Limits
from lifeloop_protocol.method import Method, Params, Result, doc


class GetInfo(Params, frozen=True, kw_only=True):
    """Report the version, and the settings and limits in force."""


class Discover(Params, frozen=True, kw_only=True):
    """Describe every method as an OpenRPC document."""


class SettingsInForce(Result, frozen=True, kw_only=True):
    state_dir: str
    max_blob_bytes: int
    database_url: Annotated[str | None, doc("Without its password or parameters.")]


class Info(Result, frozen=True, kw_only=True):
    version: str
    pid: int
    settings: SettingsInForce
    limits: Limits


class OpenRpc(Result, frozen=True, kw_only=True):
    openrpc: str
    info: dict[str, Any]
    methods: list[dict[str, Any]]
    components: dict[str, Any]


INFO = Method("sidecar.info", GetInfo, Info, "read")
DISCOVER = Method("rpc.discover", Discover, OpenRpc, "read", example="> openrpc.json")
