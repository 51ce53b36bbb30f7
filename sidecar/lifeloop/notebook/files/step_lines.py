"""Finds the steps among the lines of a plan's body.

`1. [open] Parse` is a step wherever it stands, as it is for the TypeScript package. Under
`## Steps`, so is every other numbered item and every item with a box, whatever it says, so that no
later step changes its number. What else looks like an item there is warned of.
"""

import re
from collections.abc import Callable, Iterator

from lifeloop.formats.javascript import WHITESPACE, collapse
from lifeloop.formats.markdown_lines import BOX, BULLET, HEADING, hidden_lines
from lifeloop.notebook.files.bindings_json import read_status
from lifeloop_protocol.notebook.common import Status

_ITEM = re.compile(
    rf"(?P<bullet>{BULLET})(?:\s*+{BOX}\s*+|\s++|$)(?P<text>.*)",
    re.DOTALL,
)
# A box near the start of a line, as when an item's number is lost or mistyped.
_EARLY_BOX = re.compile(rf"[\W\d]{{0,8}}?{BOX}")
_CRAMPED = re.compile(r"\d{1,9}[.)][^\W\d]")
_RULE = re.compile(r"[-*\s]{3,}")
_CHECKBOXES: dict[str, Status] = {"": "open", "x": "claimed"}
_NOT_READ = "Not read as a step: write 1. [open] Text, or indent it under a step as a note"
# An item indented by this much more than the step above it is inside that step.
_NESTING_INDENT = 2


def find_steps(
    lines: list[str], start: int, warn: Callable[[int, str], None]
) -> Iterator[tuple[int, Status, str]]:
    """Each step's index, status and words, from `start` on. `warn` is given an index too."""
    hidden, unclosed_at = hidden_lines(lines, start)
    if unclosed_at is not None:
        warn(unclosed_at, "This is never closed, so it may hide steps below")
    listing = _under_steps_heading(lines, start, hidden)
    step_indent = None
    for at, line in enumerate(lines[start:], start):
        trimmed = line.strip(WHITESPACE)
        if not trimmed:
            continue
        indent = len(line.expandtabs(4)) - len(line.expandtabs(4).lstrip())
        is_nested = step_indent is not None and indent >= step_indent + _NESTING_INDENT
        is_listed = at in listing and not is_nested
        item = None if _RULE.fullmatch(trimmed) else _ITEM.fullmatch(trimmed)
        if item and (step := _as_step(item, is_listed=is_listed)):
            status, text = step
            if status is None:
                warn(at, f"[{item['mark']}] is not open, in_progress, claimed or proven")
            yield at, status or "open", text
            step_indent = step_indent if is_nested else indent
        elif at in listing:
            box = _EARLY_BOX.match(trimmed)
            if (box and _status_in(box)) or (is_listed and (item or _CRAMPED.match(trimmed))):
                warn(at, _NOT_READ)
        elif at not in hidden and item and item["bullet"][0].isdigit() and item["mark"] is not None:
            warn(at, _NOT_READ)


def _as_step(item: re.Match[str], *, is_listed: bool) -> tuple[Status | None, str] | None:
    """The status and words of an item that is a step. An unknown status is None, and stays text."""
    text = collapse(item["text"])
    is_numbered = item["bullet"][0].isdigit()
    if not text:
        return None
    if item["mark"] is None:
        return ("open", text) if is_listed and is_numbered else None
    if status := _status_in(item):
        is_plain_step = is_numbered and item["mark"].strip().lower() not in _CHECKBOXES
        return (status, text) if is_listed or is_plain_step else None
    return (None, collapse(item.string[item.end("bullet") :])) if is_listed else None


def _status_in(box: re.Match[str]) -> Status | None:
    mark = box["mark"].replace("\\", "").strip("*_` ").lower()
    return _CHECKBOXES.get(mark) or read_status(mark)


def _under_steps_heading(lines: list[str], start: int, hidden: set[int]) -> set[int]:
    """The indexes of the visible lines under `## Steps`, or of all if there is no such heading."""
    visible = [at for at in range(start, len(lines)) if at not in hidden]
    under = set()
    level = None  # That of the Steps heading, while it is in force.
    for at in visible:
        if heading := HEADING.match(lines[at]):
            if heading["title"].strip("#:* \t").lower() == "steps":
                level = max(len(heading["level"]), 2)
            elif level and len(heading["level"]) <= level:
                level = None
        if level:
            under.add(at)
    return under or set(visible)
