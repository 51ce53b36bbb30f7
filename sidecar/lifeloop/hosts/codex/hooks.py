"""Codex's hook events."""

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
    # A call's `workdir` and `cd` never move Codex itself.
    return replace(event, start_folder=event.cwd)


HOOKS = HookDialect(read_event=_read_event, add_context=json_hooks.add_context)
