"""Opaque blobs, kept by thread and key."""

from typing import Annotated

from msgspec import Meta

from lifeloop_protocol.errors import (
    BlobTooLarge,
    ClientIdMismatch,
    InvalidIdentifier,
    InvalidParams,
    NotFound,
    PreconditionFailed,
)
from lifeloop_protocol.identifiers import RULE, check_identifiers, is_identifier
from lifeloop_protocol.limits import MAX_U64
from lifeloop_protocol.method import Cursor, Limit, Method, NextCursor, Ok, Params, Result, doc

__all__ = [
    "DROP",
    "DROP_THREAD",
    "GC",
    "GET",
    "LIST",
    "PUT",
    "STAT",
    "THREADS",
    "Collected",
    "Done",
    "Drop",
    "DropThread",
    "Entry",
    "EntryStat",
    "Gc",
    "Get",
    "List",
    "ListedKey",
    "Listing",
    "Put",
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

# Fields of results.
Writer = Annotated[str, doc("Who wrote the entry; `unknown` if they gave no client_id.")]
WrittenAt = Annotated[int, doc("When the entry was last written, in Unix seconds.")]
Lifetime = Annotated[int | None, doc("Seconds from that write until it expires; null for never.")]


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
    """Says that the change is on disk."""

    status: Ok = "ok"


class Written(Done, frozen=True, kw_only=True):
    """Says that the blob is on disk."""

    written_at_epoch_s: WrittenAt


class ThreadDropped(Done, frozen=True, kw_only=True):
    """Says that the thread is gone."""

    dropped_count: Annotated[int, doc("Entry files removed, expired and corrupt ones included.")]


class Entry(Result, frozen=True, kw_only=True):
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


class ListedKey(Result, frozen=True, kw_only=True):
    """One live entry of a thread."""

    key: Annotated[str, doc("The entry's name in its thread.")]
    client_id: Writer
    written_at_epoch_s: WrittenAt
    ttl_s: Lifetime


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
    temporary_files: Annotated[int, doc("How many files were left by writes that never finished.")]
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
