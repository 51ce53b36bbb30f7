"""Reads what Gemini CLI tells only as text: a prompt's own words, and how a command ended.

The patterns are compiled only when used, since the host waits for every hook.
"""

import re

from lifeloop_protocol.evidence import Outcome

SHELL_TOOL = "run_shell_command"

# Hooks' context goes before the user's words, and the files that they name with @ go after.
_HOOK_CONTEXT = r"(?:\s*<hook_context>[^<]*</hook_context>)+\s*"
_ATTACHED_FILES = "\n--- Content from referenced files ---"
# The first is our own reason for sending the agent back, which returns as a prompt.
_NOT_TYPED = (
    r"Lifeloop:|<session_context>|<state_snapshot>|Please continue\.$|System: Potential loop"
    r"|Here is (?:a summary of changes in )?the user's editor context"
)

_OPENING = r"(?:<untrusted_context[^>]*>\n)?(?:Output: )?"
# The host escapes this in a command's own output, so the first one is the host's.
_CLOSING = "\n</untrusted_context>"
_CLOSING_LINES = (
    r"(?P<failure>(?:\nExit Code: -?\d+)?(?:\nSignal: \w+)?)"
    r"(?:\nBackground PIDs: [\d, ]+)?\nProcess Group PGID: \d+$"
)
_CLOSING_LINES_CHARS = 4096
_CANCELLED = r"Command was (?:automatically )?cancelled"


def typed_words(text: str) -> str | None:
    """The user's own words in a prompt, or None if there are none."""
    if context := re.match(_HOOK_CONTEXT, text):
        text = text[context.end() :]
    text = text.partition(_ATTACHED_FILES)[0]
    return text if text.strip() and not re.match(_NOT_TYPED, text) else None


def shell_result(text: str) -> tuple[Outcome, str]:
    """How a command ended, and its output.

    Success has no line of its own: it is the host's last line, with no status above it. A result
    without that line was cancelled, sent to the background, or summarized by a model.
    """
    text = re.sub(_OPENING, "", text.partition(_CLOSING)[0], count=1)
    closing = re.compile(_CLOSING_LINES).search(text, max(0, len(text) - _CLOSING_LINES_CHARS))
    if closing is None:
        return "failed" if re.match(_CANCELLED, text) else "unknown", text
    if closing["failure"]:
        return "failed", text[: closing.end("failure")]
    return "succeeded", text[: closing.start()]
