"""The folders under `<state dir>/continuation`, and the rules for changing them.

A get takes no lock. A change takes the lock on its thread's folder, but only around the rename or
unlink and the check that guards it, never around a sync. Plain puts share that lock.

A thread is dropped by renaming its folder, without the lock, since Windows renames no folder with
an open file in it. So whoever adds an entry first checks, under the lock, that the folder is still
in place, and whoever lists entries checks that afterwards.

On a disk that ignores case, a name counts as present only under its exact spelling.
"""

import errno
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, suppress

from lifeloop.continuation.entry_file import EntryFile
from lifeloop.core.clock import attempts
from lifeloop.core.context import Context
from lifeloop.storage.folder import Folder
from lifeloop.system.files import is_safe_name, name_on_disk, status_of
from lifeloop.system.paths import join_path
from lifeloop_protocol.errors import InvalidIdentifier
from lifeloop_protocol.identifiers import RULE, is_identifier

# Gives the status of a file or folder that the caller has open.
Opened = Callable[[], os.stat_result]
_HIDDEN = ".lifeloop-dropped-"
# How removing a folder fails if someone else has just added to it, or removed it.
_RACED = (errno.ENOTEMPTY, errno.EEXIST, errno.ENOENT)


def check_safe_names(**names: str) -> None:
    """Refuse to write a name that stands for a device or another name here. None is ever read."""
    for field, name in names.items():
        if not is_safe_name(name):
            raise InvalidIdentifier(
                f"On Windows, {field} {name!r} would name a device or lose its last dot",
                field=field,
            )


def _remove_despite_drafts(root: Folder, name: str, wait_s: float) -> None:
    """Writers that opened the folder before it was hidden may still start drafts in it."""
    for _ in attempts(wait_s):
        try:
            return root.remove(name)
        except OSError as error:
            if error.errno not in _RACED:
                raise
    return root.remove(name)


class Tree:
    """Opens and changes threads and entries. A connection's requests share one."""

    def __init__(self, context: Context) -> None:
        self.root = join_path(context.settings.state_dir, "continuation")
        self.lock_wait_s = context.limits.lock_wait_s
        self.case_matters = False  # Until the disk has shown that it does.

    def thread_names(self) -> list[str]:
        """Every thread's name, sorted. Names of our own start with a dot, and are left out."""
        return sorted(name for name in self._root_names() if not name.startswith("."))

    def hidden_threads(self) -> list[str]:
        """The names of the dropped threads that are not yet erased."""
        return [name for name in self._root_names() if name.startswith(_HIDDEN)]

    def _root_names(self) -> list[str]:
        with suppress(FileNotFoundError), Folder(self.root, follow=True) as root:
            return root.names()
        return []

    def open_thread(self, thread: str) -> Folder | None:
        """A thread's folder, for the caller to close, or None if there is no such thread."""
        try:
            folder = Folder(f"{self.root}/{thread}")
        except FileNotFoundError:
            return None
        if self.case_matters or self._has_exact_name(self.root, thread, folder.own_status):
            return folder
        folder.close()
        return None

    def open_entry(self, folder: Folder, key: str) -> EntryFile | None:
        """An entry, expired or not, for the caller to close, or None if there is no such key."""
        try:
            entry = EntryFile(folder, key)
        except FileNotFoundError:
            return None
        except OSError:
            if self.holds(folder, key):
                raise
            return None
        if self.case_matters or self._has_exact_name(folder.path, key, entry.own_status):
            return entry
        with entry:  # Closes it.
            return None

    def holds(self, folder: Folder, key: str) -> bool:
        """Whether anything at all, however damaged, has exactly this name."""
        return folder.status(key) is not None and self._has_exact_name(folder.path, key)

    def holds_thread(self, thread: str) -> bool:
        status = status_of(f"{self.root}/{thread}")
        return status is not None and self._has_exact_name(self.root, thread)

    def entries(
        self, folder: Folder, names: Iterable[str]
    ) -> Iterator[tuple[str, EntryFile | OSError]]:
        """Each key with its open entry or what is wrong with it. Names of our own are left out."""
        for key in names:
            if key.startswith("."):
                continue
            try:
                if not is_identifier(key):
                    raise OSError(errno.EINVAL, f"The name is not {RULE}", f"{folder.path}/{key}")
                entry = EntryFile(folder, key)
            except FileNotFoundError:
                continue
            except OSError as error:
                yield key, error
            else:
                with entry:
                    yield key, entry

    def lock(self, folder: Folder) -> AbstractContextManager[None]:
        return folder.lock(self.lock_wait_s)

    def hide_thread(self, thread: str) -> str | None:
        """Give a thread a name that no request can reach, if there is such a thread."""
        hidden = _HIDDEN + os.urandom(8).hex()
        with suppress(FileNotFoundError), Folder(self.root, follow=True) as root:
            if self.holds(root, thread):
                root.rename(thread, root, hidden)
                return hidden
        return None

    def erase(self, hidden: str, *, dry_run: bool = False) -> dict[str, int]:
        """Remove a hidden thread, and give the size of each file that it held."""
        sizes = {}
        with Folder(self.root, follow=True) as root:
            # A file or a symlink may have had the thread's name. It goes too, unfollowed.
            with (
                suppress(FileNotFoundError, NotADirectoryError),
                Folder(f"{self.root}/{hidden}") as folder,
                self.lock(folder),
            ):
                root.sync()  # Or a power loss could bring back a part of the thread.
                for name in folder.names():
                    if (status := folder.status(name)) and stat.S_ISREG(status.st_mode):
                        sizes[name] = status.st_size
                    if not dry_run:
                        folder.remove(name)
            if not dry_run:
                _remove_despite_drafts(root, hidden, self.lock_wait_s)
                root.sync()
        return sizes

    def remove_if_empty(self, folder: Folder) -> bool:
        """Remove a thread's folder, unless it holds something, such as a live writer's draft."""
        try:
            folder.remove_itself()
        except OSError as error:
            if error.errno not in _RACED:
                raise
            return False
        with Folder(self.root, follow=True) as root:
            root.sync()
        return True

    def check_case(self, parent: str, name: str, field: str, opened: Opened | None = None) -> None:
        """Refuse to write a name that this disk would take for another."""
        if self._has_exact_name(parent, name, opened):
            return
        if (other := name_on_disk(parent, name)) not in (None, name):
            raise InvalidIdentifier(
                f"This disk ignores case, so {field} {name!r} would collide with {other!r}",
                field=field,
            )

    def _has_exact_name(self, parent: str, name: str, opened: Opened | None = None) -> bool:
        """Whether `name`, if it opens, opens itself and not a twin in another case."""
        if self.case_matters or name.swapcase() == name:
            return True
        if status_of(f"{parent}/{name.swapcase()}"):
            return name_on_disk(parent, name) == name
        # The twin is missing. That proves the disk only if our own file was there throughout.
        there = status_of(f"{parent}/{name}") if opened else None
        if opened and there and os.path.samestat(there, opened()):
            self.case_matters = True
        return True
