"""The family's part in `check`, `export` and `import`. An archive holds whole entry files."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from functools import lru_cache, partial
from io import FileIO
from itertools import islice, zip_longest

from lifeloop.continuation.appending import note_put, rivals_of
from lifeloop.continuation.commit import Write, commit
from lifeloop.continuation.entry_file import (
    BLOCK_BYTES,
    LENGTH_BYTES,
    CorruptEntry,
    EntryFile,
    header_length,
    parse_metadata,
    write_entry,
)
from lifeloop.continuation.ranges import SortedKeys
from lifeloop.continuation.tree import Tree, check_safe_names
from lifeloop.core.binding import MAX_TOGETHER
from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Damage, Member, Move, Standing, repairable
from lifeloop.project.locate import Project
from lifeloop.storage.files import copy_file
from lifeloop.storage.folder import Draft, Folder, NotAFile
from lifeloop_protocol.errors import AlreadyExists, InvalidArchive, NotFound
from lifeloop_protocol.identifiers import RULE, is_identifier
from lifeloop_protocol.upkeep import Check, Export

_GROUPS_AT_ONCE = 3
_RENAME = "Rename it, or move it out of the state folder."
_MOVE_OUT = "Move it out of the state folder."
_MEND_ACCESS = "Check its owner, its permissions and the disk."


def export(context: Context, request: Export) -> Iterator[Member | Damage]:
    tree = context.shared(Tree)
    for thread in request.threads:
        if not tree.holds_thread(thread):
            raise NotFound(f"There is no thread {thread}", field="threads")
    return _scan_entries(tree, sorted(set(request.threads)))


def compare(context: Context, member: Member) -> Standing:
    """An archived entry conflicts with a different or corrupt one, but not an expired one.

    It also conflicts with one that was appended in its place, or two conversations would be mixed.
    """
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
            if entry is None:
                keys = context.shared(SortedKeys).of(folder, holding_off_appends=False)
                is_taken = any(_is_live(context, folder, each) for each in rivals_of(key, keys))
                return "conflict" if is_taken else "new"
        except CorruptEntry:
            return "conflict"
    with entry:
        pairs = zip_longest(_as_member(member.name, entry).chunks(), member.chunks())
        if all(stored == archived for stored, archived in pairs):
            return "same"
        return "new" if entry.metadata.expired(context.clock()) else "conflict"


def _is_live(context: Context, folder: Folder, key: str) -> bool:
    with context.shared(Tree).open_entry(folder, key) or nullcontext() as entry:
        return entry is not None and not entry.metadata.expired(context.clock())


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

    @lru_cache(1)  # A thread's members come together.
    def keys_before(thread: str) -> list[str]:
        if folder := tree.open_thread(thread):
            with folder:
                return sorted(folder.names())
        return []

    def keep_what_is_live(keys: list[str], folder: Folder) -> None:
        """Refuse to replace a live entry, even one that was put since `compare` looked."""
        if any(_is_live(context, folder, key) for key in keys):
            raise AlreadyExists("A live entry has this key")

    def displace(rivals: list[str], key: str, folder: Folder) -> None:
        """Rename the rivals to the key that is about to be replaced, so a kill leaves no gap."""
        note_put(folder, key)
        for rival in filter(folder.status, rivals):
            folder.rename(rival, folder, key)

    def as_write(member: Member) -> Write:
        thread, _, key = member.name.partition("/")
        rivals = rivals_of(key, keys_before(thread))
        if overwrite:
            guard = partial(displace, rivals, key) if rivals else None
        else:
            guard = partial(keep_what_is_live, [key, *rivals])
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


def repair_entry(context: Context, name: str, kept_in: str, backed_up: Member | None) -> bool:
    """Keep a damaged entry under the folder `kept_in`, and put the backup's in its place, if any.

    Gives False if it has been mended meanwhile. Until the last step the damage stays to be found.
    """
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
            return False
        except (CorruptEntry, NotAFile) as damage:
            can_be_replaced = backed_up and isinstance(damage, CorruptEntry)
        with Folder.make(f"{kept_in}/{thread}") as target, Draft(folder) as draft:
            if backed_up:
                _copy(backed_up, draft)
                draft.sync()
            if can_be_replaced:
                copy_file(f"{folder.path}/{key}", f"{target.path}/{key}")
                target.sync()
            else:
                folder.move(key, target)
            if backed_up:
                draft.publish(key)
                folder.sync()
    return True


def refile(context: Context, move: Move) -> None:
    """The keys that agents saved in a checkout are in a thread that is named after its path."""
    old, new = (Project(path, path).thread for path in (move.old, move.new))
    tree = Tree(context)
    if tree.holds_thread(old) and not tree.holds_thread(new):
        with Folder(tree.root, follow=True) as root:
            root.rename(old, root, new)
            root.sync()


def check(context: Context, request: Check) -> Iterator[Damage | None]:
    """Read every entry through. Gives each one's damage, or None if it is sound."""
    for found in _scan_entries(context.shared(Tree)):
        yield found if isinstance(found, Damage) else None


def _scan_entries(tree: Tree, threads: Sequence[str] = ()) -> Iterator[Member | Damage]:
    """Each entry of these threads, or of all if none is named, expired or not.

    A member's file is open only until the next one is asked for.
    """
    try:
        threads = threads or tree.thread_names()
    except OSError as error:
        yield Damage(tree.root, error.strerror or "", _MEND_ACCESS)
    for thread in threads:
        if not is_identifier(thread):
            yield Damage(f"{tree.root}/{thread}", f"The name is not {RULE}", _RENAME)
            continue
        try:
            with Folder(f"{tree.root}/{thread}") as folder:
                seen: set[str] = set()
                # An entry may name one that came after the listing, and be that new itself.
                for _ in range(3):
                    names = sorted(set(folder.names()) - seen)
                    seen.update(names)
                    for key, entry in tree.entries(folder, names):
                        yield _examine(tree, f"{thread}/{key}", entry)
        except FileNotFoundError:  # Dropped since it was listed.
            continue
        except OSError as error:
            yield _as_damage(tree, thread, error)


def _examine(tree: Tree, name: str, entry: EntryFile | OSError) -> Member | Damage:
    if isinstance(entry, OSError):
        return _as_damage(tree, name, entry)
    try:
        entry.verify()
    except OSError as error:
        return _as_damage(tree, name, error)
    return _as_member(name, entry)


def _as_member(name: str, entry: EntryFile) -> Member:
    """An open entry's whole file, as an archive holds it."""
    return Member(name, entry.file_bytes, FileIO(entry.descriptor, closefd=False))


def _as_damage(tree: Tree, name: str, error: OSError) -> Damage:
    """A failure to read `thread` or `thread/key`, with the step that mends it."""
    key, where, problem = name.partition("/")[2], f"{tree.root}/{name}", error.strerror or ""
    if key and not is_identifier(key):
        return Damage(where, problem, _RENAME)
    if isinstance(error, CorruptEntry | NotAFile):
        return repairable(os.path.dirname(tree.root), where, problem)
    is_no_folder = isinstance(error, NotADirectoryError)
    return Damage(where, problem, _MOVE_OUT if is_no_folder else _MEND_ACCESS)
