"""Tells what a person typed into a prompt from the logs and the code that they pasted into it."""

import re
from itertools import groupby

from lifeloop.formats.markdown import quoted_lines

# A shorter stretch is treated as typed, whatever it looks like.
_MIN_PASTE_CHARS = 300
_KEPT_AT_EACH_END = 100
_MESSAGE_START = (
    r"\s*(?:at \S+[(:]|File \"|\w+@[\w.-]+:\S*\$ |\W*(?:INFO|WARN|ERROR|DEBUG|FAIL|PASS)"
    r"|[$❯⎿⏺\u2500-\u259f]|[?▲◆◇✓✔✖✗✘] +[!-~]"  # noqa: RUF001
    r"|\W*(?:npm )?(?:warn |(?:warning|error|hint|fatal):)|npm error"
    r"|\W?\d+[-:/]\d\d[-:/]\d|[\w./-]+:\d+)"
)
_MACHINE_CHARS = r"[\d_=<>{}\[\]()/\\|:;$%#@*&^~+\u2500-\u259f]"
_MAX_SHARE_IN_PROSE = 0.15


def typed_part(text: str) -> str:
    """Without the pastes, nor any line that begins as a program's do, however few those are."""
    lines = "\n".join(part for is_pasted, part in _parts(text) if not is_pasted).split("\n")
    return "\n".join(line for line in lines if not re.match(_MESSAGE_START, line))


def with_short_pastes(text: str) -> str:
    """All that was typed, with only the start and the end of each paste."""
    return "\n".join(
        f"{part[:_KEPT_AT_EACH_END]} […] {part[-_KEPT_AT_EACH_END:]}" if is_pasted else part
        for is_pasted, part in _parts(text)
    )


def _parts(text: str) -> list[tuple[bool, str]]:
    """The text's stretches of whole lines, each with whether it was pasted."""
    if len(text) < _MIN_PASTE_CHARS:
        return [(False, text)]
    lines = text.split("\n")
    fenced, marked, is_pasted = quoted_lines(lines), [], False
    for at, line in enumerate(lines):
        if line.strip():  # A blank line goes with the one before it.
            is_pasted = at in fenced or _looks_machine_made(line)
        marked.append((is_pasted, line))
    runs = (
        (is_pasted, "\n".join(line for _, line in run))
        for is_pasted, run in groupby(marked, key=lambda each: each[0])
    )
    return [(is_pasted and len(part) >= _MIN_PASTE_CHARS, part) for is_pasted, part in runs]


def _looks_machine_made(line: str) -> bool:
    share = len(re.findall(_MACHINE_CHARS, line)) / len(line)
    return share > _MAX_SHARE_IN_PROSE or bool(re.match(rf"\t| {{4}}|>|{_MESSAGE_START}", line))
