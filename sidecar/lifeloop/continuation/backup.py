"""The family's part in `export` and `import`. An archive holds entry files unchanged."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import islice, zip_longest

from lifeloop.continuation.checksum import BLOCK_BYTES
from lifeloop.continuation.commit import Write, commit
from lifeloop.continuation.entry_file import (
    LENGTH_BYTES,
    CorruptEntry,
    header_length,
    parse_metadata,
    write_entry,
)
from lifeloop.continuation.integrity import as_member, scan_entries
from lifeloop.continuation.tree import Tree, check_safe_names
from lifeloop.core.binding import MAX_TOGETHER
from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Damage, Member, Standing
from lifeloop.storage.folder import Draft, Folder, NotAFile
from lifeloop_protocol.errors import AlreadyExists, InvalidArchive, NotFound
from lifeloop_protocol.identifiers import is_identifier
from lifeloop_protocol.upkeep import Export

_GROUPS_AT_ONCE = 3


def export(context: Context, request: Export) -> Iterator[Member | Damage]:
    tree = context.shared(Tree)
    for thread in request.threads:
        if not tree.holds_thread(thread):
            raise NotFound(f"There is no thread {thread}", field="threads")
    return scan_entries(tree, sorted(set(request.threads)))


def compare(context: Context, member: Member) -> Standing:
    """An archived entry conflicts with a different or corrupt one, but not an expired one."""
    thread, key = _checked_thread_and_key(member)
    check_safe_names(thread=thread, key=key)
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


def restore(context: Context, members: Iterable[Member], *, overwrite: bool) -> int:
    """Write the entries in groups, several at once, since a disk serves waiting syncs together."""
    tree = context.shared(Tree)

    def keep_a_newer_put(key: str, folder: Folder) -> None:
        """Refuse to replace a live entry, even one that was put since `compare` looked."""
        if entry := tree.open_entry(folder, key):
            with entry:
                if not entry.metadata.expired(context.clock()):
                    raise AlreadyExists("A live entry has this key")

    def as_write(member: Member) -> Write:
        thread, _, key = member.name.partition("/")
        guard = None if overwrite else partial(keep_a_newer_put, key)
        return Write(thread, key, partial(_copy, member), guard)

    writes = map(as_write, members)
    written = 0
    with ThreadPoolExecutor(_GROUPS_AT_ONCE) as pool:
        running: deque[Future[int]] = deque()
        while group := list(islice(writes, MAX_TOGETHER)):
            if len(running) == _GROUPS_AT_ONCE:
                written += running.popleft().result()
            running.append(pool.submit(_write_group, context, group))
        return written + sum(each.result() for each in running)


def _write_group(context: Context, writes: list[Write]) -> int:
    """Count the writes that were made. Those that met an entry which is to stay are not."""
    commit(context, writes)
    for write in writes:
        if write.error and not isinstance(write.error, AlreadyExists | CorruptEntry):
            raise write.error
    return sum(not write.error for write in writes)


def _copy(member: Member, draft: Draft) -> None:
    file = member.content
    file.seek(0)
    length = file.read(LENGTH_BYTES)
    header = length + file.read(int.from_bytes(length, "big"))
    write_entry(draft, header, iter(lambda: file.read(BLOCK_BYTES), b""))


def set_aside(context: Context, name: str, kept_in: str) -> bool:
    """Move a damaged entry under the folder `kept_in`. False if it has been mended meanwhile."""
    thread, _, key = name.partition("/")
    tree = context.shared(Tree)
    folder = tree.open_thread(thread)
    if folder is None:
        return False
    with folder, tree.lock(folder):
        try:
            if entry := tree.open_entry(folder, key):
                with entry:
                    entry.verify()
        except (CorruptEntry, NotAFile):
            with Folder.make(f"{kept_in}/{thread}") as target:
                folder.move(key, target)
            return True
    return False
