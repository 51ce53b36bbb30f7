"""What a hook needs from the end of a log of any size: its last compression, and its open calls."""

import os
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from lifeloop.storage.files import open_regular, read_text, write_files
from lifeloop.system.paths import join_path
from lifeloop_protocol.errors import LifeloopError

# A compression shows only as a patch that removes rows. Inside a string, the quotes are escaped.
_COMPRESSION = b'"removeIds":'
# How much of a log is searched without a bookmark, and how much at most with one.
_UNMARKED_BYTES = 2**19
_MAX_SEARCH_BYTES = 2**24
_LAST_MESSAGE_BYTES = 2**18


class OpenCall(Struct):
    id: str
    name: str
    args: Any = None
    status: str = ""


class _Message(Struct, rename="camel"):
    tool_calls: list[OpenCall] = []


def last_compression(path: str) -> int:
    """The offset of the log's last compression, or 0 if none is known.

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
            start = max(0, searched - len(_COMPRESSION), size - _MAX_SEARCH_BYTES)
        file.seek(start)
        if (at := file.read(size - start).rfind(_COMPRESSION)) >= 0:
            found = start + at
        if size - searched > _UNMARKED_BYTES:
            write_files({bookmark: f"{size} {found}"})
    return found


def open_calls(path: str) -> list[OpenCall]:
    """The calls of the model's last message that the log still has no result for."""
    with suppress(OSError, ValueError, RecursionError, LifeloopError), open_regular(path) as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _LAST_MESSAGE_BYTES))
        before, key, after = file.read(_LAST_MESSAGE_BYTES).rpartition(b'"toolCalls":')
        line = before.rpartition(b"\n")[2] + key + after.partition(b"\n")[0]
        calls = msgspec.json.decode(line, type=_Message).tool_calls
        return [call for call in calls if call.status not in ("success", "error", "cancelled")]
    return []
