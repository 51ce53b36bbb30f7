"""Claude Code's hook events."""

import os

from msgspec.structs import replace

from lifeloop.hosts import json_hooks
from lifeloop.hosts.hook_contract import HookDialect, HookEvent, Moment

MOMENTS: dict[str, Moment] = {
    "SessionStart": "session_start",
    "PreCompact": "before_compaction",
    "SessionEnd": "session_end",
}


def _read_event(encoded: bytes) -> HookEvent | None:
    event = json_hooks.read_event(MOMENTS, encoded)
    if event is None:
        return None
    return replace(event, start_folder=os.environ.get("CLAUDE_PROJECT_DIR") or None)


HOOKS = HookDialect(read_event=_read_event, add_context=json_hooks.add_context)
