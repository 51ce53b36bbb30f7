"""The bounds on the wire and on the stores, with its unit in its name."""

from msgspec import Struct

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
    """The limits in force."""

    max_blob_bytes: int = DEFAULT_MAX_BLOB_BYTES
    max_frame_bytes: int = frame_bytes_for(DEFAULT_MAX_BLOB_BYTES)
    max_metadata_bytes: int = 64 * KIB
    max_batch_requests: int = 1000
    max_pending_requests: int = 256
    request_budget_bytes: int = 32 * MIB
    reply_budget_bytes: int = 32 * MIB
    lock_wait_s: int = 5
    chain_ttl_s: int = 30 * 86_400
    chain_max_depth: int = 1024
    chain_max_records: int = 1_000_000
    chain_max_bytes: int = 8192 * MIB
    chain_max_record_bytes: int = 16 * MIB
    journal_ttl_s: int = 90 * 86_400
    journal_max_bytes: int = 256 * MIB
