"""What the sidecar says about itself."""

from typing import Annotated, Any

from lifeloop_protocol.limits import Limits
from lifeloop_protocol.method import Method, Params, Result, doc

__all__ = ["DISCOVER", "INFO", "Discover", "GetInfo", "Info", "OpenRpc", "SettingsInForce"]


class GetInfo(Params, frozen=True, kw_only=True):
    """Report the version, and the settings and limits in force."""


class Discover(Params, frozen=True, kw_only=True):
    """Describe every method as an OpenRPC document."""


class SettingsInForce(Result, frozen=True, kw_only=True):
    """The settings that flags, variables and defaults came to."""

    state_dir: Annotated[str, doc("The folder that holds everything but the notebooks.")]
    max_blob_bytes: Annotated[int, doc("The largest blob that continuation.put stores.")]
    database_url: Annotated[
        str | None, doc("The PostgreSQL URL, without its password or parameters; null on SQLite.")
    ]


class Info(Result, frozen=True, kw_only=True):
    """Which sidecar is answering, and how it is set up."""

    version: Annotated[str, doc("The release of Lifeloop Sidecar, such as 1.2.3.")]
    pid: Annotated[int, doc("The id of the process that answered.")]
    settings: Annotated[SettingsInForce, doc("Where it stores things.")]
    limits: Annotated[Limits, doc("The bounds that it holds requests and stores to.")]


class OpenRpc(Result, frozen=True, kw_only=True):
    """Every method, type and error, as an OpenRPC document."""

    openrpc: Annotated[str, doc("The version of the OpenRPC specification that it follows.")]
    info: Annotated[dict[str, Any], doc("The product's title, release and conventions.")]
    methods: Annotated[list[dict[str, Any]], doc("Each method with its params, result and errors.")]
    components: Annotated[dict[str, Any], doc("The schemas and errors that the methods refer to.")]


INFO = Method("sidecar.info", GetInfo, Info, "read")
DISCOVER = Method("rpc.discover", Discover, OpenRpc, "read", example="> openrpc.json")
