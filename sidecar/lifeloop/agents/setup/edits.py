"""Changes to files that people also edit. All are planned in memory, and then saved together."""

import difflib
import os
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

from msgspec import Struct

from lifeloop.formats.json_edits import rewrite_json
from lifeloop.formats.settings_text import JSONC
from lifeloop.storage.files import open_regular, read_text, unusable, write_files
from lifeloop_protocol.limits import MIB

T = TypeVar("T")

# Claude Code keeps its history in the file that names the user's servers.
MAX_SETTINGS_BYTES = 32 * MIB
# By a file's path, the keys that lead to each place. No keys is the whole document.
EmptyPlaces = dict[str, list[list[str]]]


class EditedFile(Struct):
    """A file's text, without the BOM and the CRLF line ends that `saved` puts back."""

    # With its symlinks resolved.
    path: str
    old: str = ""
    new: str = ""
    bom: str = ""
    line_end: str = "\n"

    @classmethod
    def open(cls, path: str) -> "EditedFile":
        if read_text(path, MAX_SETTINGS_BYTES) is None:  # It refuses what is no usable text.
            return cls(path)
        with open_regular(path) as file:
            stored = file.read()
        text = stored.decode("utf-8-sig")
        # Mixed line ends are left as they are.
        line_end = "\r\n" if 0 < text.count("\r\n") == text.count("\n") else "\n"
        text = text.replace(line_end, "\n")
        return cls(path, text, text, "\ufeff" if stored.startswith(BOM_UTF8) else "", line_end)

    def parse(self, reader: Callable[[str], T]) -> T:
        """What `reader` makes of the text so far. Its complaint is given the file's name."""
        try:
            return reader(self.new)
        except (ValueError, RecursionError) as error:
            raise unusable(self.path, str(error), getattr(error, "lineno", None)) from None

    def saved(self) -> str:
        return self.bom + self.new.replace("\n", self.line_end)

    def diff(self) -> str:
        old, new = self.old.splitlines(keepends=True), self.new.splitlines(keepends=True)
        lines = difflib.unified_diff(old, new, self.path, self.path)
        return "".join(line if line.endswith("\n") else f"{line}\n" for line in lines)


def save(files: list[EditedFile], keep_folders: set[str]) -> None:
    """Write the files. One with nothing left in it goes, and so do the folders that it empties."""
    write_files({file.path: file.saved() for file in files if file.new})
    for file in files:
        if file.new:
            continue
        os.remove(file.path)
        folder = os.path.dirname(file.path)
        with suppress(OSError):  # It holds something else.
            while folder not in keep_folders:
                os.rmdir(folder)
                folder = os.path.dirname(folder)


# Empty objects and lists that `setup` fills, such as `"hooks": {}`, which `--undo` must leave.
#
# Once filled, they look like those that `setup` made. So its record on this machine lists them.


def with_newly_filled(known: EmptyPlaces, files: list[EditedFile]) -> EmptyPlaces:
    places = dict(known)
    for file in files:
        with suppress(ValueError):  # It is not JSON.
            if file.old and (filled := [*_filled(JSONC.load(file.old), JSONC.load(file.new))]):
                before = known.get(file.path, [])
                places[file.path] = before + [keys for keys in filled if keys not in before]
    return places


def _filled(old: Any, new: Any) -> Iterator[list[str]]:
    if old in ({}, []) and new:
        yield []
    elif isinstance(old, dict) and isinstance(new, dict):
        for key in old:
            if old[key] != new.get(key):
                yield from ([key, *keys] for keys in _filled(old[key], new.get(key)))


def keep_empty(places: EmptyPlaces, files: list[EditedFile]) -> None:
    """Amend the files that `--undo` has planned, so that these places stay."""
    for file in files:
        if file.path not in places:
            continue
        installed, wanted = JSONC.load(file.old), JSONC.load(file.new)
        for keys in places[file.path]:
            source, target = installed, wanted
            for key in keys:
                if not (isinstance(source, dict) and isinstance(source.get(key), dict | list)):
                    break
                source = source[key]
                target = target.setdefault(key, type(source)())
        file.new = rewrite_json(file.old, wanted)
