"""A typed client that spawns the sidecar and speaks to it over the wire.

Only the names in `__all__` are public. Nothing here imports the rest of `lifeloop`.
"""

from typing import TYPE_CHECKING

from lifeloop.client.blocking import Client
from lifeloop.client.transport import ClientError, NoReply, OutcomeUnknown
from lifeloop_protocol.identifiers import decode_id, encode_id

__all__ = [
    "AsyncClient",
    "Client",
    "ClientError",
    "NoReply",
    "OutcomeUnknown",
    "decode_id",
    "encode_id",
]

if TYPE_CHECKING:
    from lifeloop.client.asynchronous import AsyncClient
else:

    def __getattr__(name: str) -> object:
        """Load `AsyncClient` on first use, so that a blocking caller does not import anyio."""
        if name != "AsyncClient":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from lifeloop.client.asynchronous import AsyncClient

        return AsyncClient

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
