"""Opaque blobs, kept by thread and key."""

from typing import Annotated

from msgspec import Meta

from lifeloop_protocol.errors import (
    BlobTooLarge,
    ClientIdMismatch,
    InvalidIdentifier,
    InvalidParams,
    NotFound,
    OperationMismatch,
    PreconditionFailed,
)
from lifeloop_protocol.identifiers import RULE, check_identifiers, check_prefix, is_identifier
from lifeloop_protocol.limits import MAX_U64
from lifeloop_protocol.method import Cursor, Limit, Method, NextCursor, Ok, Params, Result, doc

__all__ = [
    "APPEND",
    "DROP",
    "DROP_RANGE",
    "DROP_THREAD",
    "GC",
    "GET",
    "LIST",
    "PUT",
    "STAT",
    "THREADS",
    "Append",
    "Appended",
    "Collected",
    "Done",
    "Drop",
    "DropRange",
    "DropThread",
    "Entry",
    "EntryStat",
    "Gc",
    "Get",
    "List",
    "ListedKey",
    "Listing",
    "Put",
    "RangeDropped",
    "SkippedKey",
    "Stat",
    "ThreadDropped",
    "ThreadPage",
    "ThreadSummary",
    "Threads",
    "Written",
]

Thread = Annotated[str, doc(f"The thread that holds the entries: {RULE}.")]
Key = Annotated[str, doc("The entry's name, under the same rule as the thread's.")]
RequireClientId = Annotated[str | None, doc("Refuse if another client wrote the entry.")]
Unsigned = Annotated[int, Meta(ge=0)]
IfSha256 = Annotated[
    Annotated[str, Meta(pattern="^[0-9a-fA-F]{64}$", max_length=64)] | None,
    doc("Refuse unless the entry is live and its blob has this SHA-256, in hex."),
]
Blob = Annotated[bytes, doc("Any bytes, in base64.")]
ClientId = Annotated[str | None, doc("Who is writing; `unknown` if left out.")]
Ttl = Annotated[Unsigned | None, doc("Seconds until reads stop seeing the entry.")]
Prefix = Annotated[str, doc("Only keys that begin with this.")]
Before = Annotated[str | None, doc("Only keys that sort before this.")]

# The rest of a key's 255 characters is for its number and its operation's digest.
_MAX_APPEND_PREFIX_CHARS = 210

# Fields of results.
Writer = Annotated[str, doc("Who wrote the entry; `unknown` if they gave no client_id.")]
WrittenAt = Annotated[int, doc("When the entry was last written, in Unix seconds.")]
Lifetime = Annotated[int | None, doc("Seconds from that write until it expires; null for never.")]
DroppedCount = Annotated[int, doc("Entry files removed, expired and corrupt ones included.")]


def _check_ttl(ttl_s: int | None) -> None:
    if ttl_s is not None and ttl_s > MAX_U64:
        raise InvalidParams(f"ttl_s must be at most {MAX_U64}", field="ttl_s")


class Put(Params, frozen=True, kw_only=True):
    """Store a blob, replacing any earlier one. It is on disk before the reply."""

    thread: Thread
    key: Key
    blob: Blob
    client_id: ClientId = None
    ttl_s: Ttl = None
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
        _check_ttl(self.ttl_s)
        if self.if_absent and self.if_sha256:
            raise InvalidParams("Give if_absent or if_sha256, not both", field="if_absent")


class Append(Params, frozen=True, kw_only=True):
    """Store a blob under the next key of a prefix. It is on disk before the reply.

    Keys sort in the order of appending, from any number of processes, and nothing is overwritten.
    """

    thread: Thread
    prefix: Annotated[
        str, doc(f"What the key begins with, in up to {_MAX_APPEND_PREFIX_CHARS} characters.")
    ] = ""
    blob: Blob
    operation_id: Annotated[
        Annotated[str, Meta(min_length=1, max_length=255)] | None,
        doc("Your id for this append. While its entry is kept, a retry adds nothing."),
    ] = None
    client_id: ClientId = None
    ttl_s: Ttl = None

    def __post_init__(self) -> None:
        check_identifiers(thread=self.thread, client_id=self.client_id)
        check_prefix(self.prefix, _MAX_APPEND_PREFIX_CHARS)
        _check_ttl(self.ttl_s)


class _OneEntry(Params, frozen=True, kw_only=True):
    thread: Thread
    key: Key
    require_client_id: RequireClientId = None

    def __post_init__(self) -> None:
        # The usual request passes without the cost of naming its fields, which a get would notice.
        if (
            self.require_client_id is None
            and is_identifier(self.thread)
            and is_identifier(self.key)
        ):
            return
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

    prefix: Prefix = ""
    after: Annotated[str | None, doc("Only keys that sort after this.")] = None
    before: Before = None
    reverse: Annotated[bool, doc("Begin with the last key.")] = False
    limit: Annotated[
        Annotated[int, Meta(ge=1)] | None,
        doc("The most entries to return, damaged ones included; all if left out."),
    ] = None
    include_blobs: Annotated[
        bool, doc("Give each entry's blob. A page then ends once it holds 4 MiB.")
    ] = False
    cursor: Cursor = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_prefix(self.prefix)


class DropRange(_OneThread, frozen=True, kw_only=True):
    """Remove all but the last entries of a prefix. If killed, it has removed only the first."""

    prefix: Prefix
    keep_last: Annotated[Unsigned, doc("How many live entries to keep, from the end.")]
    before: Before = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_prefix(self.prefix)


class DropThread(_OneThread, frozen=True, kw_only=True):
    """Remove a thread and everything in it. If killed, it leaves the thread whole or gone."""


class Threads(Params, frozen=True, kw_only=True):
    """List the threads by name, with what each holds on disk."""

    prefix: Annotated[str, doc("Only threads whose names begin with this.")] = ""
    limit: Limit = 100
    cursor: Cursor = None

    def __post_init__(self) -> None:
        check_prefix(self.prefix)


class Gc(Params, frozen=True, kw_only=True):
    """Remove expired entries, abandoned temporary files and empty threads."""

    dry_run: Annotated[bool, doc("Count what would go, and remove nothing.")] = False


class Done(Result, frozen=True, kw_only=True):
    """Says that the change is on disk."""

    status: Ok = "ok"


class Written(Done, frozen=True, kw_only=True):
    """Says that the blob is on disk."""

    written_at_epoch_s: WrittenAt


class Appended(Written, frozen=True, kw_only=True):
    """Says that the blob is on disk, and under which key."""

    key: Annotated[
        str, doc("The prefix, a number of 12 digits, and a digest of the operation_id if any.")
    ]


class RangeDropped(Done, frozen=True, kw_only=True):
    """Says that the entries are gone."""

    dropped_count: DroppedCount


class ThreadDropped(Done, frozen=True, kw_only=True):
    """Says that the thread is gone."""

    dropped_count: DroppedCount


class Entry(Result, frozen=True, kw_only=True, gc=False):
    """A stored blob, with who wrote it and when."""

    blob: Annotated[
        bytes, doc("The stored bytes, or the piece that was asked for; base64 on the wire.")
    ]
    client_id: Writer
    written_at_epoch_s: WrittenAt
    ttl_s: Lifetime


class EntryStat(Result, frozen=True, kw_only=True):
    """What is known of an entry, without its blob."""

    client_id: Writer
    written_at_epoch_s: WrittenAt
    ttl_s: Lifetime
    size_bytes: Annotated[int, doc("The length of the whole blob.")]
    sha256: Annotated[str, doc("The blob's digest in hex, which if_sha256 takes.")]


class ListedKey(Result, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """One live entry of a thread."""

    key: Annotated[str, doc("The entry's name in its thread.")]
    client_id: Writer
    written_at_epoch_s: WrittenAt
    ttl_s: Lifetime
    blob: Annotated[bytes | None, doc("Its bytes, in base64; absent without include_blobs.")] = None


class SkippedKey(Result, frozen=True, kw_only=True):
    """An entry that could not be read."""

    key: Annotated[str, doc("The entry's name in its thread.")]
    reason: Annotated[str, doc("What is wrong with its file.")]


class Listing(Result, frozen=True, kw_only=True, omit_defaults=True):
    """The entries of one thread."""

    thread: Annotated[str, doc("The thread that was asked for.")]
    keys: Annotated[
        list[ListedKey], doc("Its live entries, sorted by key; empty if there is no such thread.")
    ]
    skipped: Annotated[tuple[SkippedKey, ...], doc("Damaged entries; absent if none.")] = ()
    next_cursor: Annotated[
        str | None, doc("Pass this as cursor, with the same range, for more; absent at the end.")
    ] = None


class ThreadSummary(Result, frozen=True, kw_only=True):
    """What one thread holds on disk."""

    thread: Annotated[str, doc("Its name, which the other continuation methods take.")]
    entry_count: Annotated[int, doc("Live entries: those that continuation.list shows.")]
    expired_count: Annotated[
        int, doc("Entries past their ttl_s, which continuation.gc would remove.")
    ]
    damaged_count: Annotated[int, doc("Entries whose files cannot be read.")]
    size_bytes: Annotated[int, doc("The live entries' blobs, added up.")]
    last_written_at_epoch_s: Annotated[
        int | None, doc("The newest write, live or expired, in Unix seconds; null if none.")
    ]


class ThreadPage(Result, frozen=True, kw_only=True):
    """One page of the threads."""

    threads: Annotated[list[ThreadSummary], doc("Those on this page, sorted by name.")]
    next_cursor: NextCursor


class Collected(Result, frozen=True, kw_only=True):
    """What a sweep removed, or on a dry run would remove."""

    dry_run: Annotated[bool, doc("True if this only counted, and removed nothing.")]
    expired_entries: Annotated[int, doc("How many entries were past their ttl_s.")]
    temporary_files: Annotated[int, doc("How many files were left by killed writes and drops.")]
    empty_threads: Annotated[int, doc("How many threads had nothing left in them.")]
    freed_bytes: Annotated[int, doc("The sizes of those files, added up.")]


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
APPEND = Method(
    "continuation.append",
    Append,
    Appended,
    "write",
    (InvalidIdentifier, BlobTooLarge, OperationMismatch),
    "--thread chat-7 --prefix turn. < turn.json",
)
DROP_RANGE = Method(
    "continuation.drop_range",
    DropRange,
    RangeDropped,
    "destroy",
    (InvalidIdentifier,),
    "--thread chat-7 --prefix turn. --keep-last 100",
)
STAT = Method(
    "continuation.stat",
    Stat,
    EntryStat,
    "read",
    (InvalidIdentifier, ClientIdMismatch, NotFound),
    _ENTRY,
)
THREADS = Method(
    "continuation.threads", Threads, ThreadPage, "read", (InvalidIdentifier,), "--limit 20"
)
GC = Method("continuation.gc", Gc, Collected, "destroy", example="--dry-run")
