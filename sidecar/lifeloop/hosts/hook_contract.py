"""What a host's `hooks.py` gives: its events in our words, and our replies in its words."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from msgspec import Struct, field

from lifeloop.hosts.conversation import PlanChange, Said
from lifeloop.shell.call import Call
from lifeloop.system.paths import HOME_VARIABLE, join_path, normpath, spelled
from lifeloop_protocol.method import Params

# Set by `doctor`, whose trials must leave no trace.
TRIAL_VARIABLE = "LIFELOOP_TRIAL"

# The points in a session at which we act.
Moment = Literal[
    "session_start",
    "prompt",
    "before_our_tool",
    "after_tool",
    "sub_agent_start",
    "stop",
    "before_compaction",
    "after_compaction",
    "session_end",
]


class HookRequest(Params, frozen=True, kw_only=True):
    """One event, with all that its hook's process knows. Whoever answers it looks nowhere else."""

    # As the host sent it.
    event: bytes
    # Sixteen hex digits. An event that is handed in again keeps them, and is stored once.
    event_id: str = field(default_factory=lambda: os.urandom(8).hex())
    at_epoch_s: float
    # The hook's working folder and its variables.
    folder: str
    variables: dict[str, str] = {}
    # What its command line says: the host, the notebook, and whether it is the user's own hook.
    host: str | None = None
    spec: str = "default"
    is_users: bool = False

    def path(self, named: str, within: str | None = None) -> str:
        """The absolute form of a path that the event names."""
        home = self.variables.get(HOME_VARIABLE)
        if home and (named == "~" or named.startswith("~/")):
            named = spelled(home) + named[1:]
        return normpath(join_path(within or self.folder, named))


class NotOurs(Exception):
    """An event that we cannot act on, and that is no fault of the host's. Its text says why."""

    def __init__(self, reason: str, program: str | None = None) -> None:
        super().__init__(reason)
        # The one that sent it, if that is not the host whose hook it ran.
        self.program = program


class OurToolCall(Struct, frozen=True):
    """A call that the host is about to send to our MCP server."""

    # Without the prefix that the host gives it.
    tool: str
    arguments: dict[str, Any]


class HookEvent(Struct, kw_only=True):
    moment: Moment
    # The host's own name for the event, which a reply may have to repeat.
    name: str
    # This and the other paths are absolute.
    cwd: str | None
    # In a sub-agent, still the id of the session that started it.
    session_id: str | None
    # The session's own log; never a sub-agent's.
    transcript: str | None
    # Where the host was started, if it says. `cwd` may follow the agent's shell.
    start_folder: str | None = None
    # Whether the session has only just begun, and is no resumed or compacted one.
    is_new: bool = False
    # Whether it takes the place of one that the user has just cleared.
    follows_clear: bool = False
    sub_agent_id: str | None = None
    # Whether a program started the session, with nobody at its screen.
    is_scripted: bool = False

    # Whether a reply to this event should carry the brief:
    # "always": the model's context is fresh. "once": unless this context has had it already.
    wants_brief: Literal["always", "once", "no"] = "no"
    # For a host that does not announce its compactions: anything that changes with each one.
    context_mark: str = ""

    # A prompt is among these only if a person typed it, as far as the event shows.
    said: Sequence[Said] = ()
    # The id of a prompt that the user has just taken back, for a host whose log will not tell.
    rewound_to: str | None = None
    # Its `cwd` is None if the host tells only where its shell is afterwards.
    shell_call: Call | None = None
    plan: PlanChange | None = None
    our_tool_call: OurToolCall | None = None
    # At a stop: whether a hook has sent the agent back already in this turn.
    was_sent_back: bool = False
    # At a stop, for a host that passes off hooks' reasons as prompts: what began the turn.
    turn_began_with: str | None = None


def usual_context(event: HookEvent, text: str, notice: str) -> object:
    reply = {"hookSpecificOutput": {"hookEventName": event.name, "additionalContext": text}}
    return {**reply, "systemMessage": notice} if notice else reply


class HookDialect(Struct, frozen=True, kw_only=True):
    # A pattern that only this host's payloads hold. It is sought only when the hook names no host.
    mark: bytes
    # Gives None for an event that needs nothing done. It raises InvalidParams for a malformed one,
    # and NotOurs for one that is another program's, or of an unknown name.
    read_event: Callable[[HookRequest], HookEvent | None]
    # The JSON values that add some text to the model's context, with a line for the person if the
    # second text is not empty; and that refuse a stop.
    add_context: Callable[[HookEvent, str, str], object] = usual_context
    send_back: Callable[[str], object] = lambda reason: {"decision": "block", "reason": reason}
    # How much added context reaches the model whole, in UTF-16 units and in UTF-8 bytes.
    max_context_chars: int
    max_context_bytes: int | None = None
    # The session that an MCP call's `_meta` names, if it does, and the sub-agent within it.
    caller_of: Callable[[Mapping[str, Any]], tuple[str, str | None] | None] = lambda meta: None
    # The `_meta` of an MCP tool that must not be hidden behind the host's tool search.
    daily_tool_meta: Mapping[str, Any] = {}
    # The variable that names the session to its shell commands, if there is one.
    session_variable: str | None = None
    # Otherwise, a variable that at least shows them to be this host's.
    shell_variable: str | None = None

    def recognizes(self, payload: bytes) -> bool:
        return bool(re.search(self.mark, payload))
