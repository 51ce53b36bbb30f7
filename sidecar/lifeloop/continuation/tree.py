"""The folders under `<state dir>/continuation`, and the rules for changing them.

Reads take no lock. A change takes the lock on its thread's folder, but only around the rename or
unlink and the check that guards it, never around a sync. Plain puts share that lock.

On a disk that ignores case, a name counts as present only under its exact spelling.
"""

import errno
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

from lifeloop.continuation.entry_file import EntryFile
from lifeloop.core.context import Context
from lifeloop.storage.folder import Folder
from lifeloop.system.files import is_safe_name, name_on_disk, status_of
from lifeloop.system.paths import join_path
from lifeloop_protocol.errors import InvalidIdentifier
from lifeloop_protocol.identifiers import RULE, is_identifier

# Gives the status of a file or folder that the caller has open.
Opened = Callable[[], os.stat_result]


def check_safe_names(**names: str) -> None:
    """Refuse to write a name that stands for a device or another name here. None is ever read."""
    for field, name in names.items():
        if not is_safe_name(name):
            raise InvalidIdentifier(
                f"On Windows, {field} {name!r} would name a device or lose its last dot",
                field=field,
            )


class Tree:
    """Opens and changes threads and entries. A connection's requests share one."""

    def __init__(self, context: Context) -> None:
        self.root = join_path(context.settings.state_dir, "continuation")
        self.lock_wait_s = context.limits.lock_wait_s
        self.case_matters = False  # Until the disk has shown that it does.

    def thread_names(self) -> list[str]:
        """Every thread's name, sorted. Names of our own start with a dot, and are left out."""
        try:
            with Folder(self.root, follow=True) as root:
                return sorted(name for name in root.names() if not name.startswith("."))
        except FileNotFoundError:
            return []

    def open_thread(self, thread: str) -> Folder | None:
        """A thread's folder, for the caller to close, or None if there is no such thread."""
        try:
            folder = Folder(f"{self.root}/{thread}")
        except FileNotFoundError:
            return None
        if self.case_matters or self._has_exact_name(self.root, thread, folder.own_status):
            return folder
        with folder:  # Closes it.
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
        self, folder: Folder, names: list[str] | None = None
    ) -> Iterator[tuple[str, EntryFile | OSError]]:
        """Each key with its open entry or what is wrong with it: of `names`, or all in order."""
        for key in sorted(folder.names()) if names is None else names:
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

    def remove_if_empty(self, folder: Folder) -> bool:
        """Remove a thread's folder, unless it holds something, such as a live writer's draft."""
        try:
            folder.remove_itself()
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST, errno.ENOENT):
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
