"""What a host's `hooks.py` gives: its events in our words, and our replies in its words."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

# The points in a session at which we act.
Moment = Literal["session_start", "before_compaction", "session_end"]


class HookEvent(Struct, frozen=True, kw_only=True):
    moment: Moment
    # The host's own name for the event, which a reply may have to repeat.
    name: str
    cwd: str | None
    session_id: str | None
    transcript: str | None
    # Where the host was started, if it says. `cwd` may follow the agent's shell.
    start_folder: str | None = None
    # Whether the session has only just begun, and is no resumed or compacted one.
    is_new: bool = False


class HookDialect(Struct, frozen=True, kw_only=True):
    # Gives None for an event that we do not act on, and raises InvalidParams for a malformed one.
    read_event: Callable[[bytes], HookEvent | None]
    # The JSON value that adds some text to the model's context.
    add_context: Callable[[HookEvent, str], object]
