"""The bounds on the wire and on the stores, with its unit in its name."""

from typing import Annotated

from msgspec import Meta, Struct

__all__ = ["Limits"]

KIB = 1024
MIB = 1024 * KIB
MAX_U64 = 2**64 - 1

DEFAULT_MAX_BLOB_BYTES = 16 * MIB
# No setting allows more, so a larger entry on disk is damage.
BLOB_CEILING_BYTES = 1024 * MIB


def frame_bytes_for(blob_bytes: int) -> int:
    """Room for a blob in base64, from a client that escapes every `/`, and its request."""
    return 2 * 4 * -(-blob_bytes // 3) + MIB


class Limits(Struct, frozen=True, kw_only=True):
    """The bounds in force. Sizes are in bytes, and times in seconds."""

    max_blob_bytes: Annotated[
        int, Meta(description="The largest blob that continuation.put stores.")
    ] = DEFAULT_MAX_BLOB_BYTES
    max_frame_bytes: Annotated[
        int, Meta(description="The largest request or batch, as it is sent.")
    ] = frame_bytes_for(DEFAULT_MAX_BLOB_BYTES)
    max_metadata_bytes: Annotated[
        int, Meta(description="The largest header that a continuation entry's file may have.")
    ] = 64 * KIB
    max_batch_requests: Annotated[
        int, Meta(description="The most requests in one JSON-RPC batch.")
    ] = 1000
    max_pending_requests: Annotated[
        int, Meta(description="The most requests at work at once; further ones wait their turn.")
    ] = 256
    request_budget_bytes: Annotated[
        int, Meta(description="With this much unanswered, the sidecar stops reading.")
    ] = 32 * MIB
    reply_budget_bytes: Annotated[
        int, Meta(description="With this much unread by the host, no further request starts.")
    ] = 32 * MIB
    lock_wait_s: Annotated[
        int, Meta(description="How long a call waits for another process's lock.")
    ] = 5
    chain_ttl_s: Annotated[
        int, Meta(description="How long a response is kept by default; 0 is for ever.")
    ] = 30 * 86_400
    chain_max_depth: Annotated[
        int, Meta(description="The most turns in one chain of responses.")
    ] = 1024
    chain_max_records: Annotated[
        int, Meta(description="The most responses and reservations, over all scopes.")
    ] = 1_000_000
    chain_max_bytes: Annotated[
        int, Meta(description="The most that stored responses may add up to, over all scopes.")
    ] = 8192 * MIB
    chain_max_record_bytes: Annotated[
        int, Meta(description="The largest single turn that is stored.")
    ] = 16 * MIB
    journal_ttl_s: Annotated[
        int, Meta(description="How long a command is kept, or if set, any entry; 0 is for ever.")
    ] = 90 * 86_400
    journal_max_bytes: Annotated[
        int, Meta(description="About how large one project's journal may grow.")
    ] = 256 * MIB
