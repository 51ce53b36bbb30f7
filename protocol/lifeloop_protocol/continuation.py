"""Opaque blobs, kept by thread and key."""

from typing import Annotated, Literal

from msgspec import Meta

from lifeloop_protocol.errors import (
    BlobTooLarge,
    ClientIdMismatch,
    InvalidIdentifier,
    InvalidParams,
    NotFound,
    PreconditionFailed,
)
from lifeloop_protocol.identifiers import RULE, check_identifiers
from lifeloop_protocol.limits import MAX_U64
from lifeloop_protocol.method import Cursor, Limit, Method, NextCursor, Params, Result, doc

Thread = Annotated[str, doc(f"The thread that holds the entries: {RULE}.")]
Key = Annotated[str, doc("The entry's name, under the same rule as the thread's.")]
RequireClientId = Annotated[str | None, doc("Refuse if another client wrote the entry.")]
Unsigned = Annotated[int, Meta(ge=0)]
IfSha256 = Annotated[
    Annotated[str, Meta(pattern="^[0-9a-fA-F]{64}$", max_length=64)] | None,
    doc("Refuse unless the entry is live and its blob has this SHA-256, in hex."),
]


class Put(Params, frozen=True, kw_only=True):
    """Store a blob, replacing any earlier one. It is on disk before the reply."""

    thread: Thread
    key: Key
    blob: Annotated[bytes, doc("Any bytes, in base64.")]
    client_id: Annotated[str | None, doc("Who is writing; `unknown` if left out.")] = None
    ttl_s: Annotated[Unsigned | None, doc("Seconds until reads stop seeing the entry.")] = None
    if_sha256: IfSha256 = None
    if_absent: Annotated[bool, doc("Refuse if a live entry has this key.")] = False
    require_client_id: RequireClientId = None

    def __post_init__(self) -> None:
        check_identifiers(
            thread=self.thread,
            key=self.key,
            client_id=self.client_id,
            require_client_id=self.require_client_id,
        )
        if self.ttl_s is not None and self.ttl_s > MAX_U64:
            raise InvalidParams(f"ttl_s must be at most {MAX_U64}", field="ttl_s")
        if self.if_absent and self.if_sha256:
            raise InvalidParams("Give if_absent or if_sha256, not both", field="if_absent")


class _OneEntry(Params, frozen=True, kw_only=True):
    thread: Thread
    key: Key
    require_client_id: RequireClientId = None

    def __post_init__(self) -> None:
        check_identifiers(
            thread=self.thread, key=self.key, require_client_id=self.require_client_id
        )


class Get(_OneEntry, frozen=True, kw_only=True):
    """Read a blob, or a piece of one, and its metadata."""

    offset: Annotated[Unsigned, doc("The first byte to read.")] = 0
    length: Annotated[Unsigned | None, doc("The most bytes to read.")] = None
    if_sha256: IfSha256 = None


class Stat(_OneEntry, frozen=True, kw_only=True):
    """Read an entry's metadata, size and SHA-256, without its blob."""


class Drop(_OneEntry, frozen=True, kw_only=True):
    """Remove an entry. Without if_sha256, dropping an absent one succeeds."""

    if_sha256: IfSha256 = None


class _OneThread(Params, frozen=True, kw_only=True):
    thread: Thread

    def __post_init__(self) -> None:
        check_identifiers(thread=self.thread)


class List(_OneThread, frozen=True, kw_only=True):
    """List a thread's live entries by key, passing over damaged ones."""


class DropThread(_OneThread, frozen=True, kw_only=True):
    """Remove a thread and everything in it."""


class Threads(Params, frozen=True, kw_only=True):
    """List the threads by name, with what each holds on disk."""

    limit: Limit = 100
    cursor: Cursor = None


class Gc(Params, frozen=True, kw_only=True):
    """Remove expired entries, abandoned temporary files and empty threads."""

    dry_run: Annotated[bool, doc("Count what would go, and remove nothing.")] = False


class Done(Result, frozen=True, kw_only=True):
    status: Literal["ok"] = "ok"


class Written(Done, frozen=True, kw_only=True):
    written_at_epoch_s: int


class ThreadDropped(Done, frozen=True, kw_only=True):
    dropped_count: Annotated[int, doc("Entry files removed, expired and corrupt ones included.")]


class Entry(Result, frozen=True, kw_only=True):
    blob: bytes
    client_id: str
    written_at_epoch_s: int
    ttl_s: int | None


class EntryStat(Result, frozen=True, kw_only=True):
    client_id: str
    written_at_epoch_s: int
    ttl_s: int | None
    size_bytes: int
    sha256: str


class ListedKey(Result, frozen=True, kw_only=True):
    key: str
    client_id: str
    written_at_epoch_s: int
    ttl_s: int | None


class SkippedKey(Result, frozen=True, kw_only=True):
    key: str
    reason: str


class Listing(Result, frozen=True, kw_only=True, omit_defaults=True):
    thread: str
    keys: list[ListedKey]
    skipped: Annotated[tuple[SkippedKey, ...], doc("Damaged entries; absent if none.")] = ()


class ThreadSummary(Result, frozen=True, kw_only=True):
    thread: str
    entry_count: Annotated[int, doc("Live entries: those that continuation.list shows.")]
    expired_count: int
    damaged_count: int
    size_bytes: Annotated[int, doc("The live entries' blobs, added up.")]
    last_written_at_epoch_s: Annotated[int | None, doc("The newest write, live or expired.")]


class ThreadPage(Result, frozen=True, kw_only=True):
    threads: list[ThreadSummary]
    next_cursor: NextCursor


class Collected(Result, frozen=True, kw_only=True):
    dry_run: bool
    expired_entries: int
    temporary_files: int
    empty_threads: int
    freed_bytes: int


_ENTRY = "--thread chat-7 --key draft"
_GUARDS = (InvalidIdentifier, ClientIdMismatch, PreconditionFailed)

PUT = Method(
    "continuation.put",
    Put,
    Written,
    "write",
    (*_GUARDS, BlobTooLarge),
    f"{_ENTRY} --client-id editor --ttl-s 600 < draft.bin",
)
GET = Method("continuation.get", Get, Entry, "read", (*_GUARDS, NotFound), f"{_ENTRY} > draft.bin")
DROP = Method("continuation.drop", Drop, Done, "destroy", _GUARDS, _ENTRY)
LIST = Method("continuation.list", List, Listing, "read", (InvalidIdentifier,), "--thread chat-7")
DROP_THREAD = Method(
    "continuation.drop_thread",
    DropThread,
    ThreadDropped,
    "destroy",
    (InvalidIdentifier,),
    "--thread chat-7",
)
STAT = Method(
    "continuation.stat",
    Stat,
    EntryStat,
    "read",
    (InvalidIdentifier, ClientIdMismatch, NotFound),
    _ENTRY,
)
THREADS = Method("continuation.threads", Threads, ThreadPage, "read", example="--limit 20")
GC = Method("continuation.gc", Gc, Collected, "destroy", example="--dry-run")
