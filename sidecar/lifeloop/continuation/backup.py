"""The family's part in `export` and `import`. An archive holds entry files unchanged."""

from collections.abc import Iterator
from functools import partial
from itertools import zip_longest

from lifeloop.continuation.checksum import BLOCK_BYTES
from lifeloop.continuation.commit import Write, commit
from lifeloop.continuation.entry_file import (
    LENGTH_BYTES,
    CorruptEntry,
    header_length,
    parse_metadata,
    write_entry,
)
from lifeloop.continuation.scan import as_member, scan_entries
from lifeloop.continuation.tree import Tree
from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Damage, Member, Standing
from lifeloop.storage.folder import Draft, Folder
from lifeloop_protocol.errors import AlreadyExists, InvalidArchive, NotFound
from lifeloop_protocol.identifiers import is_identifier
from lifeloop_protocol.upkeep import Export


def export(context: Context, request: Export) -> Iterator[Member | Damage]:
    tree = context.shared(Tree)
    for thread in request.threads:
        if not tree.holds_thread(thread):
            raise NotFound(f"There is no thread {thread}", field="threads")
    return scan_entries(tree, sorted(set(request.threads)))


def compare(context: Context, member: Member) -> Standing:
    """An archived entry conflicts with a different or corrupt one, but not an expired one."""
    thread, key = _checked_thread_and_key(member)
    tree = context.shared(Tree)
    folder = tree.open_thread(thread)
    if folder is None:
        tree.check_case(tree.root, thread, "thread")
        return "new"
    with folder:
        tree.check_case(folder.path, key, "key")
        try:
            entry = tree.open_entry(folder, key)
        except CorruptEntry:
            return "conflict"
    if entry is None:
        return "new"
    with entry:
        pairs = zip_longest(as_member(member.name, entry).chunks(), member.chunks())
        if all(stored == archived for stored, archived in pairs):
            return "same"
        return "new" if entry.metadata.expired(context.clock()) else "conflict"


def _checked_thread_and_key(member: Member) -> tuple[str, str]:
    """Where a member belongs, once its name and its metadata are found to be an entry's."""
    thread, _, key = member.name.partition("/")
    if not (is_identifier(thread) and is_identifier(key)):
        raise InvalidArchive(f"continuation/{member.name} is not a thread and a key")
    start = next(member.chunks(), b"")
    try:
        end = header_length(start, member.size)
        parse_metadata(start[LENGTH_BYTES:end])
    except CorruptEntry as error:
        raise InvalidArchive(f"continuation/{member.name}: {error.strerror}") from None
    return thread, key


def restore(context: Context, member: Member, *, overwrite: bool) -> bool:
    thread, _, key = member.name.partition("/")
    tree = context.shared(Tree)

    def keep_a_newer_put(folder: Folder) -> None:
        """Refuse to replace a live entry, even one that was put since `compare` looked."""
        if entry := tree.open_entry(folder, key):
            with entry:
                if not entry.metadata.expired(context.clock()):
                    raise AlreadyExists

    write = Write(thread, key, partial(_copy, member), None if overwrite else keep_a_newer_put)
    commit(context, [write])
    if write.error and not isinstance(write.error, AlreadyExists | CorruptEntry):
        raise write.error
    return not write.error


def _copy(member: Member, draft: Draft) -> None:
    file = member.content
    file.seek(0)
    length = file.read(LENGTH_BYTES)
    header = length + file.read(int.from_bytes(length, "big"))
    write_entry(draft, header, iter(lambda: file.read(BLOCK_BYTES), b""))
