"""Claude Code's hook events."""

from functools import partial

from lifeloop.hosts import json_hooks
from lifeloop.hosts.hook_contract import HookDialect, Moment

MOMENTS: dict[str, Moment] = {
    "SessionStart": "session_start",
    "PreCompact": "before_compaction",
    "SessionEnd": "session_end",
}

HOOKS = HookDialect(
    read_event=partial(json_hooks.read_event, MOMENTS), add_context=json_hooks.add_context
)
