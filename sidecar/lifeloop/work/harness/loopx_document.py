"""Reads LoopX's ACTIVE_GOAL_STATE.md. A bad item is a diagnostic, and hides no other."""

import hashlib
import html
import os
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from msgspec import Struct

from lifeloop.formats.markdown import BOX, BULLET, CONFLICT_MARKER, hidden_lines
from lifeloop.storage.files import read_text, warning
from lifeloop.system.paths import abspath, expanduser, join_path
from lifeloop_protocol.errors import NotFound, RetiredEventSource, printable
from lifeloop_protocol.identifiers import is_identifier
from lifeloop_protocol.method import Diagnostic
from lifeloop_protocol.work.todos import Role
from lifeloop_protocol.work.views import MarkdownTodo

MAX_FILE_BYTES = 16 * 2**20
_MAX_ID_CHARS = 64

# The sections that hold todos, and the words in a heading that mark each. Tried in this order.
_SECTIONS = {
    "archive": ("work archive", "todo archive", "completed work", "completed archive", "归档"),
    "user": ("user todo", "owner review reading queue", "owner reading queue"),
    "agent": ("agent todo", "codex todo"),
}
_CHECKBOXES = {"": "open", "x": "done", "-": "deferred"}
_STATUSES = ("open", "blocked", "deferred", "done")
_HEADING = re.compile(r" {0,3}#{1,2}\s+(?P<title>.*)")
_ITEM = re.compile(r"\s*[-*+]\s*\[(?P<checkbox>[^\]]?| +)\](?!\()\s*(?P<text>.*)")
_PRIORITY = re.compile(r"\[(?P<priority>P[0-4])\]\s*", re.IGNORECASE)
_METADATA = re.compile(r"<!--\s*loopx:todo\s(.*?)-->")
# A box that LoopX does not read, with or without a bullet: `1. [ ]`, `- \[x\]`, `- [done]`.
_OTHER_BOX = re.compile(rf"[\s>]*+{BULLET}?\s*+{BOX}")
_BULLET = re.compile(rf"{BULLET}\s+(?!(?:none|n/a)\b|\[)", re.IGNORECASE)


class _Item(Struct):
    """A list item with a checkbox, as it stands in the file."""

    # One of _SECTIONS.
    section: str
    heading: str
    # Its place under the heading, from 1.
    index: int
    line: int
    checkbox: str
    words: list[str] = []
    metadata: dict[str, str] = {}


class Document:
    """A parsed file: its todos, what is wrong with it, and which lines the todos take up."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.lines = text.split("\n")
        self.sha256 = hashlib.sha256(text.encode()).hexdigest()
        self.todos: list[MarkdownTodo] = []
        self.archived: list[MarkdownTodo] = []
        self.diagnostics: list[Diagnostic] = []
        # By line number: the todo sections' headings, and every line that is part of an item.
        self.todo_headings: list[int] = []
        self.item_lines: set[int] = set()
        self._objective: list[str] = []
        self._has_next_action = False
        first_lines: dict[str, int] = {}
        for item in self._items():
            if todo := self._todo(item):
                first_line = first_lines.setdefault(todo.todo_id, todo.line)
                if first_line != todo.line:
                    message = f"{todo.todo_id} is also on line {first_line}"
                    self.warn("duplicate_id", message, todo.line)
                (self.archived if item.section == "archive" else self.todos).append(todo)
        if not self._has_next_action:
            self.warn("missing_section", "There is no ## Next Action section")
        if not self.todo_headings:
            self.warn("missing_section", "There is no ## Agent Todo or User Todo section")

    @property
    def objective(self) -> str | None:
        return html.unescape(" ".join(" ".join(self._objective).split())) or None

    def warn(self, name: str, message: str, line: int | None = None) -> None:
        self.diagnostics.append(warning(name, message, self.path, line))

    def _content(self) -> Iterator[tuple[int, str]]:
        """The numbered lines outside frontmatter, code blocks and comments that span lines."""
        lines = [line.rstrip() for line in self.lines]
        start = next((index for index, line in enumerate(lines) if line), 0)
        if lines[start] == "---" and "---" in lines[start + 1 :]:
            start = lines.index("---", start + 1) + 1
        else:
            self.warn("missing_section", "There is no frontmatter", 1)
        hidden, unclosed_at = hidden_lines(lines, start)
        for at, line in enumerate(lines[start:], start):
            if at not in hidden:
                yield at + 1, line
        if unclosed_at is not None:
            message = "Nothing after this is read, since it is never closed"
            self.warn("unreadable_line", message, unclosed_at + 1)

    def _items(self) -> list[_Item]:
        """The items of the todo sections. The headings and the objective are noted on the way."""
        items = []
        heading, section, index = "", None, 0
        item = None  # The one that an indented line would continue.
        for number, line in self._content():
            if found := _HEADING.fullmatch(line):
                heading = " ".join(found["title"].split())
                section, index, item = _section_of(heading), 0, None
                self._has_next_action |= "next action" in heading.lower()
                if section:
                    self.todo_headings.append(number)
            elif CONFLICT_MARKER.match(line):
                self.warn("unreadable_line", "A git merge is unfinished here", number)
                item = None
            elif heading.lower() == "objective":
                self._objective.append(line.lstrip("> "))
            elif section and (found := _ITEM.fullmatch(line)):
                index += 1
                item = _Item(section, heading, index, number, found["checkbox"].strip().lower())
                items.append(item)
                self._extend(item, number, found["text"])
            elif section and _has_other_box(line):
                self.warn("unreadable_line", "Not read as a todo: write - [ ] Text", number)
                item = None
            elif item and (line[:1].isspace() or _METADATA.match(line)):
                self._extend(item, number, line)
            elif line:
                self._warn_if_like_a_todo(number, line, section)
                item = None
        return items

    def _warn_if_like_a_todo(self, number: int, line: str, section: str | None) -> None:
        """A line that no item took. It may well be prose, unless it has a todo's metadata."""
        if _METADATA.match(line.lstrip()):
            self.warn("unreadable_line", "This metadata is under no todo that was read", number)
        elif section and _BULLET.match(line):
            self.warn("not_a_todo", "Taken for prose: a todo is written - [ ] Text", number)
        elif _ITEM.fullmatch(line) or _has_other_box(line):
            self.warn("not_a_todo", "Not read, since it is under no heading of todos", number)

    def _extend(self, item: _Item, number: int, line: str) -> None:
        """Add a line's words and metadata to an item."""
        self.item_lines.add(number)
        for comment in _METADATA.findall(line):
            for pair in comment.split():
                key, _, value = pair.partition("=")
                item.metadata[key.lower()] = unquote(value)
        item.words += _METADATA.sub("", line).split()

    def _todo(self, item: _Item) -> MarkdownTodo | None:
        """The todo that an item stands for, or None if it has no text."""
        metadata = item.metadata
        text = " ".join(item.words)
        prefix = _PRIORITY.match(text)
        title = text[prefix.end() :] if prefix else text
        status: Any = metadata.get("status", "").lower() or _CHECKBOXES.get(item.checkbox)
        if status not in _STATUSES:
            self.warn("unreadable_line", f"Unknown status {status or item.checkbox!r}", item.line)
            status = _CHECKBOXES.get(item.checkbox, "open")
        if not title:
            self.warn("unreadable_line", "This todo has no text", item.line)
            return None
        # Its section says whose it is, except in the archive, which holds both kinds.
        stated = metadata.get("role", "").lower() if item.section == "archive" else item.section
        role: Role = "user" if stated == "user" else "agent"
        todo_id = metadata.get("todo_id", "")
        id_is_generated = not is_identifier(todo_id) or len(todo_id) > _MAX_ID_CHARS
        if id_is_generated:
            if todo_id:
                self.warn("unreadable_line", f"{todo_id[:99]!r} is not usable as an id", item.line)
            key = f"{role}|{item.heading}|{item.index}|{text}"
            todo_id = "todo_" + hashlib.sha1(key.encode(), usedforsecurity=False).hexdigest()[:12]
            self.warn("generated_id", f"It has no id; {todo_id} changes if it moves", item.line)
        priority: Any = prefix["priority"].upper() if prefix else "P1"
        usual_class = "user_action" if role == "user" else "advancement_task"
        return MarkdownTodo(
            todo_id=todo_id,
            role=role,
            text=title,
            status=status,
            priority=priority,
            line=item.line,
            id_is_generated=id_is_generated,
            task_class=metadata.get("task_class") or usual_class,
            claimed_by=metadata.get("claimed_by"),
            superseded_by=metadata.get("superseded_by"),
            unblocks_todo_id=metadata.get("unblocks_todo_id"),
            resume_when=metadata.get("resume_when"),
            excluded_agents=listed(metadata, "excluded_agents"),
            required_write_scopes=listed(metadata, "required_write_scopes"),
            metadata=metadata,
        )


def _has_other_box(line: str) -> bool:
    box = _OTHER_BOX.match(line)
    return box is not None and box["mark"].strip().lower() in (*_CHECKBOXES, *_STATUSES, "todo")


def _section_of(heading: str) -> str | None:
    for section, phrases in _SECTIONS.items():
        if any(phrase in heading.lower() for phrase in phrases):
            return section
    return None


def listed(metadata: dict[str, str], key: str) -> list[str]:
    """The values under a metadata key that holds several, separated by commas."""
    return [each.strip() for each in metadata.get(key, "").split(",") if each.strip()]


def read_document(path: str) -> Document:
    """Parse the file at `path`. Refuse it if LoopX's retired event log may hold other todos."""
    path = abspath(expanduser(path))
    text = read_text(path, MAX_FILE_BYTES)
    if text is None:
        raise NotFound(f"There is no file {path}", field="path")
    events = join_path(os.path.dirname(path), "events.jsonl")
    if os.path.isfile(events) and os.path.getsize(events):
        reason = f"{events} is a retired source of todos, and is not empty"
        raise RetiredEventSource(reason, path=printable(events))
    return Document(path, text)
