"""The family's part in `check`, `export` and `import`. An archive holds entry files unchanged."""

from collections.abc import Iterator, Sequence
from io import FileIO
from itertools import zip_longest

from lifeloop.continuation import entry_file as entry_format
from lifeloop.continuation.entry_file import CorruptEntry, EntryFile
from lifeloop.continuation.tree import Tree
from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Damage, Member, Standing
from lifeloop.storage.folder import Folder, NotAFile
from lifeloop_protocol.errors import AlreadyExists, InvalidArchive, NotFound
from lifeloop_protocol.identifiers import RULE, is_identifier
from lifeloop_protocol.upkeep import Export

_RENAME = "Rename it, or move it out of the state folder."
_MEND_ACCESS = "Check its owner, its permissions and the disk."


def export(context: Context, request: Export) -> Iterator[Member | Damage]:
    tree = context.shared(Tree)
    for thread in request.threads:
        if not tree.holds_thread(thread):
            raise NotFound(f"There is no thread {thread}", field="threads")
    return _walk(tree, sorted(set(request.threads)))


def _walk(tree: Tree, threads: Sequence[str]) -> Iterator[Member | Damage]:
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
                for key, entry in tree.entries(folder):
                    name = f"{thread}/{key}"
                    yield (
                        _damage(tree, name, entry)
                        if isinstance(entry, OSError)
                        else _member(name, entry)
                    )
        except FileNotFoundError:
            continue
        except OSError as error:
            yield _damage(tree, thread, error)


def _member(name: str, entry: EntryFile) -> Member:
    return Member(name, entry.file_bytes, FileIO(entry.descriptor, closefd=False))


def _damage(tree: Tree, name: str, error: OSError) -> Damage:
    thread, _, key = name.partition("/")
    if key and not is_identifier(key):
        next_step = _RENAME
    elif isinstance(error, NotADirectoryError):
        next_step = f"Remove it: lifeloop continuation drop-thread --thread {thread}"
    elif isinstance(error, CorruptEntry | NotAFile):
        next_step = (
            "Import it from a backup, or remove it:"
            f" lifeloop continuation drop --thread {thread} --key {key}"
        )
    else:
        next_step = _MEND_ACCESS
    return Damage(f"{tree.root}/{name}", error.strerror or "", next_step)


def compare(context: Context, member: Member) -> Standing:
    thread, key = _validate(member)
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
        pairs = zip_longest(_member(member.name, entry).chunks(), member.chunks())
        if all(stored == archived for stored, archived in pairs):
            return "same"
        return "new" if entry.metadata.expired(context.clock()) else "conflict"


def _validate(member: Member) -> tuple[str, str]:
    thread, _, key = member.name.partition("/")
    if not (is_identifier(thread) and is_identifier(key)):
        raise InvalidArchive(f"continuation/{member.name} is not a thread and a key")
    start = next(member.chunks(), b"")
    try:
        end = entry_format.header_length(start, member.size)
        entry_format.parse_metadata(start[entry_format.LENGTH_BYTES : end])
    except CorruptEntry as error:
        raise InvalidArchive(f"continuation/{member.name}: {error.strerror}") from None
    return thread, key


def restore(context: Context, member: Member, *, overwrite: bool) -> bool:
    thread, _, key = member.name.partition("/")
    tree = context.shared(Tree)

    def keep_a_newer_put(folder: Folder) -> None:
        if entry := tree.open_entry(folder, key):
            with entry:
                if not entry.metadata.expired(context.clock()):
                    raise AlreadyExists

    try:
        tree.write(thread, key, member.chunks, None if overwrite else keep_a_newer_put)
    except (AlreadyExists, CorruptEntry):
        return False
    return True
