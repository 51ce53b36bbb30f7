"""For a host that announces no compaction: finds the last one, in a log of any size."""

import os
from contextlib import suppress

from msgspec.structs import replace

from lifeloop.hosts.hook_contract import HookEvent
from lifeloop.storage.files import open_regular, read_text, write_files
from lifeloop.system.paths import join_path
from lifeloop_protocol.errors import LifeloopError

# How much of a log is searched without a bookmark, and how much at most with one.
_UNMARKED_BYTES = 2**19
_MAX_SEARCH_BYTES = 2**24


def wanting_brief(event: HookEvent, sign: bytes) -> HookEvent:
    """The event, marked to get the brief unless it has been given since the log's last `sign`."""
    mark = _last_compaction(event.transcript, sign) if event.transcript else 0
    return replace(event, wants_brief="once", context_mark=str(mark or ""))


def _last_compaction(path: str, sign: bytes) -> int:
    """The offset of the log's last `sign`, or 0 if none is known.

    That may lie far back. So beside a long log we keep a bookmark, which says how far the log has
    been searched and what was found.
    """
    folder, name = os.path.split(path)
    bookmark = join_path(folder, f".{name}.lifeloop")
    searched = found = 0
    with suppress(OSError, ValueError, LifeloopError), open_regular(path) as file:
        size = file.seek(0, os.SEEK_END)
        start = max(0, size - 4 * _UNMARKED_BYTES)
        noted = [int(word) for word in (read_text(bookmark, 64) or "").split() if word.isdecimal()]
        if len(noted) == 2 and noted[0] <= size:
            searched, found = noted
            start = max(0, searched - len(sign), size - _MAX_SEARCH_BYTES)
        file.seek(start)
        if (at := file.read(size - start).rfind(sign)) >= 0:
            found = start + at
        if size - searched > _UNMARKED_BYTES:
            write_files({bookmark: f"{size} {found}"})
    return found
