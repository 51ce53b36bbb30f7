"""What a proxy is started with. The command reads this without loading the HTTP libraries."""

from ipaddress import ip_address

from msgspec import Struct

from lifeloop_protocol.limits import MIB

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8411
DEFAULT_BACKEND_TIMEOUT_S = 600
DEFAULT_CLIENT_TIMEOUT_S = 60
# The most of a request, a reply or one event. Each must fit in one frame to the sidecar.
MAX_BODY_BYTES = 32 * MIB


class Options(Struct, frozen=True, kw_only=True):
    backend_url: str
    host: str
    port: int
    backend_timeout_s: float
    client_timeout_s: float
    max_request_bytes: int
    # Both in lower case. An origin `scheme://*` stands for all of that scheme.
    allowed_origins: frozenset[str]
    allowed_hosts: frozenset[str]
    # Whose turns a request may see: `key`, `shared` or `header:NAME`.
    principal: str
    # The sidecar's `chain_max_record_bytes`, so that a hopeless turn never reaches the model.
    max_turn_bytes: int
    # The sidecar's `chain_max_depth`.
    max_depth: int


def is_loopback(host: str | None) -> bool:
    """Whether a host's name or address can only mean this machine."""
    try:
        return ip_address(host or "").is_loopback
    except ValueError:
        return host == "localhost"
