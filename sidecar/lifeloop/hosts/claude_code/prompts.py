"""Tells what a person typed from what Claude Code files under the user's name."""

import re

_NOT_TYPED = re.compile(
    r"\s*(?:<(?:local-command-|bash-|task-notification|system-reminder|teammate-message"
    r"|user-prompt-submit-hook)|\[Request interrupted by user|Stop hook feedback:"
    r"|Caveat: The messages below were generated|This session is being continued from a previous)"
)
# What an editor puts in front of the user's words.
_PREAMBLE = re.compile(r"(?:\s*<(ide_\w+|system-reminder)>.*?</\1>)+\s*", re.DOTALL)
_COMMAND = re.compile(r"\s*<command-(?:name|message)>")
_COMMAND_PART = re.compile(r"<command-(name|args)>(.*?)</command-\1>", re.DOTALL)
# The host answers these itself, so they are no prompt.
_OWN_COMMANDS = re.compile(
    r"/(?:clear|compact|config|context|cost|effort|exit|help|hooks|login|mcp|model|permissions"
    r"|plugin|rename|resume|status|usage)(?!\S)"
)


def typed_words(text: str) -> str | None:
    """The user's own words in a message, or None if there are none."""
    if preamble := _PREAMBLE.match(text):
        text = text[preamble.end() :]
    if _COMMAND.match(text):
        parts = dict(_COMMAND_PART.findall(text))
        # Without arguments it is a button, and says nothing.
        text = f"{parts.get('name', '')} {parts['args']}" if parts.get("args", "").strip() else ""
    if not text.strip() or _NOT_TYPED.match(text) or _OWN_COMMANDS.match(text):
        return None
    return text
