"""The ids that git would give a checkout's files, found without running any of its filters.

A filter may store what passes through it, as git-lfs does. So a file with one is known by its own
bytes, or by the pointer that git-lfs would make of it.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping
from functools import cached_property, partial

from lifeloop.project.git import Git, ask_git, entries_in, try_git
from lifeloop.project.git_layout import work_tree_of
from lifeloop.system.paths import join_path, relpath

_LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:%b\nsize %d\n"
_KEPT_AS_CRLF = rb"i/(?:crlf|mixed) +\S+ +attr/(?!text\s)[^\t]*\t([^\0]*)"
# So that their names fit on any system's command line.
_PATHS_AT_ONCE = 100


class Blobs:
    """Paths are bytes, relative to the checkout. Raises `GitFailed`."""

    def __init__(self, checkout: str) -> None:
        self._checkout = checkout
        self._ask = partial(ask_git, checkout)
        keys = try_git(checkout, "config", "-z", "--name-only", "--get-regexp", r"^filter\.")
        self._filters = {os.fsdecode(key)[7:].rpartition(".")[0] for key in entries_in(keys)}
        self._unfiltered = [
            word
            for name in self._filters
            for setting in ("clean=", "process=", "required=false")
            for word in ("-c", f"filter.{name}.{setting}")
        ]

    def listing_touched(self) -> Git:
        """Starts to list the tracked files whose size or times differ from the index's."""
        flags = "-z", "--name-only", "--relative", "--ignore-submodules"
        return Git(self._checkout, *self._unfiltered, "diff-files", *flags)

    def filtered(self) -> list[bytes]:
        """The tracked files whose ids in the index cannot be worked out, and so are never used."""
        names = (name for name in self._filters - {"lfs"} if re.fullmatch(r"[\w-]+", name))
        specs = [f":(attr:filter={name})" for name in names]
        return entries_in(self._ask("ls-files", "-z", "--", *specs)) if specs else []

    def ids_of(self, indexed: Mapping[bytes, bytes]) -> dict[bytes, bytes]:
        """The id of each file. Each is given with its id in the index, if it has one."""
        ids = self._hashed(indexed)
        changed = [path for path in ids if ids[path] != indexed[path]]
        raw = self._hashed((path for path in changed if indexed[path]), "--no-filters")
        converted = [path for path in raw if raw[path] != ids[path]]
        # Git does not convert the line ends of a file that was committed with CRLF, unless told to.
        for at in range(0, len(converted), _PATHS_AT_ONCE):
            names = map(os.fsdecode, converted[at : at + _PATHS_AT_ONCE])
            listed = self._ask("--literal-pathspecs", "ls-files", "-z", "--eol", "--", *names)
            ids |= {path: raw[path] for path in re.findall(_KEPT_AS_CRLF, listed)}
        ids |= {path: raw[path] for path in converted if raw[path] == indexed[path]}
        return ids | {path: self._id_of_pointer(path) for path in self._in_lfs(changed)}

    def _hashed(self, paths: Iterable[bytes], *flags: str) -> dict[bytes, bytes]:
        """Git hashes them itself, so that its line end conversions apply."""
        if not (paths := list(paths)):
            return {}
        top = work_tree_of(self._checkout) or self._checkout
        prefix = os.fsencode(relpath(self._checkout, top) + "/").removeprefix(b"./")
        lines = b"".join(_quoted(prefix + path) + b"\n" for path in paths)
        ids = ask_git(top, *self._unfiltered, "hash-object", *flags, "--stdin-paths", stdin=lines)
        return dict(zip(paths, ids.split(), strict=True))

    def _in_lfs(self, paths: list[bytes]) -> list[bytes]:
        if not (paths and "lfs" in self._filters):
            return []
        asked = b"".join(path + b"\0" for path in paths)
        told = entries_in(self._ask("check-attr", "-z", "--stdin", "filter", stdin=asked))
        return [path for path, value in zip(told[::3], told[2::3], strict=False) if value == b"lfs"]

    def _id_of_pointer(self, path: bytes) -> bytes:
        with open(join_path(self._checkout, os.fsdecode(path)), "rb") as file:
            content = file.read()
        if content and not content.startswith(_LFS_POINTER[:40]):  # Others it leaves as they are.
            content = _LFS_POINTER % (hashlib.sha256(content).hexdigest().encode(), len(content))
        return self.id_of(content)

    def id_of(self, content: bytes) -> bytes:
        blob = b"blob %d\0%b" % (len(content), content)
        return hashlib.new(self._object_format, blob, usedforsecurity=False).hexdigest().encode()

    @cached_property
    def _object_format(self) -> str:
        return self._ask("rev-parse", "--show-object-format").decode().strip()


def _quoted(path: bytes) -> bytes:
    return b'"%b"' % re.sub(rb'["\\\r\n]', lambda found: b"\\%03o" % found[0][0], path)
