"""Watches a call replace a file: by one rename, from the file's own folder."""

import os
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from lifeloop_conformance.mismatch import Mismatch

# A watcher that sleeps is woken promptly even on a busy machine, where one that spins is not.
_WATCH_EVERY_S = 0.0001


@contextmanager
def replacing(path: Path, name: str, scratch: Path) -> Iterator[None]:
    """Checks that a file from the same folder takes this one's place, which is never empty."""
    if not path.is_file():
        raise Mismatch(f"a file at {name}", "none")
    old, is_over = path.stat(), threading.Event()
    above = [folder for folder in path.parent.parents if folder.is_relative_to(scratch)]
    elsewhere = {scratch / "tmp", scratch / "project", *above} - {path.parent}
    with tempfile.TemporaryDirectory(dir=scratch) as links, ThreadPoolExecutor(2) as pool:
        stays = pool.submit(_stays, path, is_over)
        seen = pool.submit(_files_seen, elsewhere, Path(links), is_over)
        try:
            yield
        finally:
            is_over.set()
        if not stays.result():
            raise Mismatch(f"a file at {name} at every moment", "none for a while")
        if os.path.samestat(old, path.stat()):
            raise Mismatch(f"a new file renamed to {name}", "the same file as before")
        for source, link in seen.result().items():
            if link.samefile(path):
                raise Mismatch(f"a temporary file beside {name}", source)


def _stays(path: Path, is_over: threading.Event) -> bool:
    while path.exists():
        if is_over.wait(_WATCH_EVERY_S):
            return path.exists()
    return False


def _files_seen(folders: set[Path], links: Path, is_over: threading.Event) -> dict[str, Path]:
    """A hard link to each file that shows up, since a deleted file's number is soon reused."""
    seen: dict[str, Path] = {}
    while not is_over.wait(_WATCH_EVERY_S):
        for folder in folders:
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    if entry.is_file(follow_symlinks=False) and entry.path not in seen:
                        link = links / str(len(seen))
                        link.hardlink_to(entry.path)
                        seen[entry.path] = link
    return seen
