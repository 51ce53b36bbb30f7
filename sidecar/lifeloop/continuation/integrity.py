"""The family's part in `check`: it visits every entry, and says what to do about a damaged one."""

import os
from collections.abc import Iterator, Sequence
from io import FileIO

from lifeloop.continuation.entry_file import CorruptEntry, EntryFile
from lifeloop.continuation.tree import Tree
from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Damage, Member, repair_advice
from lifeloop.storage.folder import Folder, NotAFile
from lifeloop_protocol.identifiers import RULE, is_identifier
from lifeloop_protocol.upkeep import Check

_RENAME = "Rename it, or move it out of the state folder."
_MOVE_OUT = "Move it out of the state folder."
_MEND_ACCESS = "Check its owner, its permissions and the disk."


def check(context: Context, request: Check) -> Iterator[Damage | None]:
    """Read every entry through. Gives each one's damage, or None if it is sound."""
    for found in scan_entries(context.shared(Tree)):
        yield found if isinstance(found, Damage) else None


def scan_entries(tree: Tree, threads: Sequence[str] = ()) -> Iterator[Member | Damage]:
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
                for key, entry in tree.entries(folder):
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
    return as_member(name, entry)


def as_member(name: str, entry: EntryFile) -> Member:
    """An open entry's whole file, as an archive holds it."""
    return Member(name, entry.file_bytes, FileIO(entry.descriptor, closefd=False))


def _as_damage(tree: Tree, name: str, error: OSError) -> Damage:
    """A failure to read `thread` or `thread/key`, with the step that mends it."""
    key = name.partition("/")[2]
    if key and not is_identifier(key):
        next_step = _RENAME
    elif isinstance(error, CorruptEntry | NotAFile):
        next_step = repair_advice(os.path.dirname(tree.root))
    elif isinstance(error, NotADirectoryError):
        next_step = _MOVE_OUT
    else:
        next_step = _MEND_ACCESS
    return Damage(f"{tree.root}/{name}", error.strerror or "", next_step)
