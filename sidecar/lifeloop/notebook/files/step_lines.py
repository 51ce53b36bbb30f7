"""Finds the steps among the lines of a plan's body.

`1. [open] Parse` is a step wherever it stands, as it is for the TypeScript package. Under
`## Steps`, so is every other numbered item and every item with a box, whatever it says, so that no
later step changes its number. What else looks like an item there is warned of.

A subheading there may open a phase or some notes. It is a phase if it has a step of the first kind.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import cast

from lifeloop.formats.javascript import WHITESPACE, collapse
from lifeloop.formats.markdown import BOX, BULLET, HEADING, hidden_lines
from lifeloop.notebook.files.bindings_json import KnownStep, read_status
from lifeloop.notebook.files.folder import IGNORED_LINE
from lifeloop_protocol.notebook.common import Status

# Most plans need only `_OUR_STEP`, so the other patterns are compiled on first use.
_ITEM = rf"(?s)(?P<bullet>{BULLET})(?:\s*+{BOX}\s*+|\s++|$)(?P<text>.*)"
# A step as we write it, which is nearly every one.
_OUR_STEP = re.compile(r"\d{1,9}\. \[(?P<status>open|in_progress|claimed|proven)\] (?P<text>.+)")
# A box near the start of a line, as when an item's number is lost or mistyped.
_EARLY_BOX = rf"[\W\d]{{0,8}}?{BOX}"
# Any other way to number a line, such as `**1.`, `### 1.`, `(1)`, `1:`, `Step 1`, `a.` or `iv)`.
_NUMBERED = r"(?i)[\W_]{0,12}+(?:(?:step\W{0,2})?\d{1,3}(?!\d)|(?:[a-z]|[ivx]{2,4})\\?[.)][*_]*\s)"
_RULE = r"[-*\s]{3,}"
_STEPS_HEADING = "## Steps"
_NOTES_TITLES = ("note", "notes")
_CHECKBOXES: dict[str, Status] = {"": "open", "x": "claimed"}
_NOT_READ = "Not read as a step: write 1. [open] Text, or indent it under a step as a note"
_NEVER_CLOSED = "This is never closed, so it may hide steps below"
# An item indented by this much more than the step above it is inside that step.
_NESTING_INDENT = 2


def find_steps(
    lines: list[str], start: int, warnings: list[tuple[str, str, int]]
) -> Iterator[tuple[int, Status, str]]:
    """Each step's index, status and words, from `start` on.

    Each warning is added as its name, its message and an index.
    """
    hidden, unclosed_at = hidden_lines(lines, start)
    if unclosed_at is not None:
        warnings.append(("unreadable_line", _NEVER_CLOSED, unclosed_at))
    listing, doubtful = _under_steps_heading(lines, start, hidden)
    step_indent = None
    for at, line in enumerate(lines[start:], start):
        if (ours := _OUR_STEP.fullmatch(line)) and (text := collapse(ours["text"])):
            yield at, cast(Status, ours["status"]), text
            step_indent = 0
            continue
        trimmed = line.strip(WHITESPACE)
        if not trimmed or line == _STEPS_HEADING or (at not in listing and line.startswith("# ")):
            continue
        if at not in listing and at not in doubtful and not trimmed[0].isdigit():
            continue  # Out here only a numbered item can be a step.
        indent = len(line.expandtabs(4)) - len(line.expandtabs(4).lstrip())
        is_nested = step_indent is not None and indent >= step_indent + _NESTING_INDENT
        is_listed = at in listing and not is_nested
        item = _as_item(trimmed)
        if item and (step := _as_step(item, is_listed=is_listed)):
            status, text = step
            if status is None:
                message = f"[{item['mark']}] is not open, in_progress, claimed or proven"
                warnings.append(("unreadable_line", message, at))
            yield at, status or "open", text
            step_indent = step_indent if is_nested else indent
        elif at in listing and _has_early_status(trimmed):
            warnings.append(("unreadable_line", _NOT_READ, at))
        elif at in listing or at in doubtful:
            if not is_nested and (item or re.match(_NUMBERED, trimmed)):
                warnings.append((IGNORED_LINE, _NOT_READ, at))
        elif at not in hidden and item and item["bullet"][0].isdigit() and item["mark"] is not None:
            warnings.append(("unreadable_line", _NOT_READ, at))


def _as_item(line: str) -> re.Match[str] | None:
    return None if re.fullmatch(_RULE, line) else re.fullmatch(_ITEM, line)


def _has_early_status(line: str) -> bool:
    box = re.match(_EARLY_BOX, line)
    return bool(box and _status_in(box))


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


def _under_steps_heading(
    lines: list[str], start: int, hidden: set[int]
) -> tuple[set[int], set[int]]:
    """The indexes of the lines that list steps, and of those that may be either steps or notes.

    In a plan without the heading `## Steps`, its title stands for that.
    """
    sections = _sections(lines, start, hidden)
    has_heading = any(title == "steps" for _, title, _ in sections)
    listing: set[int] = set()
    doubtful: set[int] = set()
    steps_level = None  # That of the Steps heading, while it is in force.
    for level, title, indexes in sections:
        if title == "steps" or (not has_heading and level <= 1):
            steps_level = max(level, 2) if has_heading else 1
            listing.update(indexes if has_heading else indexes[bool(level) :])
        elif steps_level is None or level <= steps_level:
            steps_level = None
        elif title not in _NOTES_TITLES:
            is_phase = any(_is_step_anywhere(lines[at]) for at in indexes)
            (listing if is_phase else doubtful).update(indexes)
    return listing, doubtful


def _is_step_anywhere(line: str) -> bool:
    item = _as_item(line.strip(WHITESPACE))
    return bool(item and _as_step(item, is_listed=False))


def _sections(lines: list[str], start: int, hidden: set[int]) -> list[tuple[int, str, list[int]]]:
    """Each heading's level, title and visible lines. Those above the first have level 0."""
    indexes: list[int] = []
    sections = [(0, "", indexes)]
    for at in range(start, len(lines)):
        if at in hidden:
            continue
        if "#" in lines[at] and (heading := HEADING.match(lines[at])):
            title = heading["title"].strip("#:* \t").lower()
            sections.append((len(heading["level"]), title, indexes := []))
        indexes.append(at)
    return sections


def realign(old_steps: Sequence[KnownStep], new_steps: Sequence[KnownStep]) -> dict[int, int]:
    """Map each old step's index to that of the step which it has become, after edits by hand.

    Steps are matched by their words. One whose words are gone is taken to have been reworded, and
    maps to the nearest step with new words. If there is none, it is left out.
    """
    if [step.text for step in old_steps] == [step.text for step in new_steps]:
        return {index: index for index in range(len(old_steps))}
    old_by_text = _by_text(old_steps)
    new_by_text = _by_text(new_steps)
    new_index: dict[int, int] = {}
    for text, old_twins in old_by_text.items():
        new_twins = new_by_text[text]
        if len(new_twins) == len(old_twins):
            new_index |= zip(old_twins, new_twins, strict=True)
            continue
        # One with the same words came or went, so statuses must tell them apart.
        free = set(new_twins)
        proven_first = sorted(old_twins, key=lambda old: old_steps[old].marked != "proven")
        for old in proven_first[: len(free)]:
            alike = {new for new in free if new_steps[new].marked == old_steps[old].marked}
            new_index[old] = min(alike or free, key=lambda new: abs(new - old))
            free.remove(new_index[old])
    reworded = {new for new, step in enumerate(new_steps) if step.text not in old_by_text}
    for old in range(len(old_steps)):
        if old not in new_index and reworded:
            after_predecessor = new_index.get(old - 1, old - 1) + 1
            new_index[old] = min(reworded, key=lambda new: abs(new - after_predecessor))
            reworded.remove(new_index[old])
    return new_index


def _by_text(steps: Sequence[KnownStep]) -> defaultdict[str, list[int]]:
    indexes = defaultdict(list)
    for index, step in enumerate(steps):
        indexes[step.text].append(index)
    return indexes
