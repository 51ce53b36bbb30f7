"""Reads LoopX's ACTIVE_GOAL_STATE.md. A bad item is a diagnostic, and hides no other."""

import hashlib
import html
import os
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from msgspec import Struct

from lifeloop.core.context import Context
from lifeloop.storage.files import read_text, warning
from lifeloop_protocol.errors import NotFound, RetiredEventSource, printable
from lifeloop_protocol.identifiers import is_identifier
from lifeloop_protocol.method import Diagnostic
from lifeloop_protocol.work.views import MarkdownTodo, MarkdownTodos, ReadMarkdown

MAX_FILE_BYTES = 16 * 2**20
MAX_ID_CHARS = 64

# Tried in this order, as substrings of a heading.
_SECTIONS = {
    "archive": ("work archive", "todo archive", "completed work", "completed archive", "归档"),
    "user": ("user todo", "owner review reading queue", "owner reading queue"),
    "agent": ("agent todo", "codex todo"),
}
_CHECKBOXES = {"": "open", "x": "done", "-": "deferred"}
_STATUSES = ("open", "blocked", "deferred", "done")
_HEADING = re.compile(r" {0,3}(#{1,2})\s+(.*)")
_ITEM = re.compile(r"\s*[-*+]\s*\[([^\]]?| +)\](?!\()\s*(.*)")
_PRIORITY = re.compile(r"\[(P[0-4])\]\s*", re.IGNORECASE)
_METADATA = re.compile(r"<!--\s*loopx:todo\s(.*?)-->")
_FENCE = re.compile(r"\s*(`{3,}(?!.*`)|~{3,})")


class _Item(Struct):
    kind: str
    heading: str
    index: int
    line: int
    checkbox: str
    words: list[str]
    metadata: dict[str, str] = {}


class Document:
    def __init__(self, path: str, text: str) -> None:
        self.path, self.lines = path, text.split("\n")
        self.sha256 = hashlib.sha256(text.encode()).hexdigest()
        self.todos: list[MarkdownTodo] = []
        self.archived: list[MarkdownTodo] = []
        self.diagnostics: list[Diagnostic] = []
        # By line number: the todo sections' headings, and every line that is part of an item.
        self.todo_headings: list[int] = []
        self.item_lines: set[int] = set()
        self._objective: list[str] = []
        self._headings: list[str] = []
        first_lines: dict[str, int] = {}
        for item in list(self._items()):
            todo = self._todo(item)
            if todo is None:
                continue
            if first_lines.setdefault(todo.todo_id, todo.line) != todo.line:
                self.warn(
                    "duplicate_id",
                    f"{todo.todo_id} is also on line {first_lines[todo.todo_id]}",
                    todo.line,
                )
            (self.archived if item.kind == "archive" else self.todos).append(todo)
        for name, found in {
            "Next Action": any("next action" in heading for heading in self._headings),
            "Agent Todo or User Todo": self.todo_headings,
        }.items():
            if not found:
                self.warn("missing_section", f"There is no ## {name} section")

    @property
    def objective(self) -> str | None:
        return html.unescape(" ".join(" ".join(self._objective).split())) or None

    def warn(self, name: str, message: str, line: int | None = None) -> None:
        self.diagnostics.append(warning(name, message, self.path, line))

    def _content(self) -> Iterator[tuple[int, str]]:
        """The lines outside frontmatter, fences and comments that span lines."""
        lines = [line.rstrip() for line in self.lines]
        start = next((at for at, line in enumerate(lines) if line), 0)
        if lines[start] == "---" and "---" in lines[start + 1 :]:
            start = lines.index("---", start + 1) + 1
        else:
            self.warn("missing_section", "There is no frontmatter", 1)
        closer, opened = "", 0
        for number, line in enumerate(lines[start:], start + 1):
            if closer:
                if closer in line if closer == "-->" else line.lstrip().startswith(closer):
                    closer = ""
            elif fence := _FENCE.match(line):
                closer, opened = fence[1], number
            elif line.lstrip().startswith("<!--") and "-->" not in line:
                closer, opened = "-->", number
            else:
                yield number, line
        if closer:
            self.warn(
                "unreadable_line", f"Nothing after this is read: no {closer} closes it", opened
            )

    def _items(self) -> Iterator[_Item]:
        kind, heading, index, item = None, "", 0, None
        for number, line in self._content():
            if found := _HEADING.fullmatch(line):
                heading, index, item = " ".join(found[2].split()), 0, None
                self._headings.append(heading.lower())
                named = (
                    name
                    for name, forms in _SECTIONS.items()
                    if any(form in heading.lower() for form in forms)
                )
                if kind := next(named, None):
                    self.todo_headings.append(number)
            elif heading.lower() == "objective":
                self._objective.append(line.lstrip("> "))
            elif kind and (found := _ITEM.fullmatch(line)):
                index += 1
                yield (item := _Item(kind, heading, index, number, found[1].strip().lower(), []))
                self._extend(item, number, found[2])
            elif item and (line[:1].isspace() or _METADATA.match(line)):
                self._extend(item, number, line)
            elif line:
                item = None

    def _extend(self, item: _Item, number: int, line: str) -> None:
        self.item_lines.add(number)
        for comment in _METADATA.findall(line):
            pairs = (pair.partition("=") for pair in comment.split())
            item.metadata |= {key.lower(): unquote(value) for key, _, value in pairs}
        item.words += _METADATA.sub("", line).split()

    def _todo(self, item: _Item) -> MarkdownTodo | None:
        metadata, text = item.metadata, " ".join(item.words)
        prefix = _PRIORITY.match(text)
        title = text[prefix.end() :] if prefix else text
        status: Any = metadata.get("status", "").lower() or _CHECKBOXES.get(item.checkbox)
        if status not in _STATUSES:
            self.warn("unreadable_line", f"Unknown status {status or item.checkbox!r}", item.line)
            status = _CHECKBOXES.get(item.checkbox, "open")
        if not title:
            self.warn("unreadable_line", "This todo has no text", item.line)
            return None
        role: Any = metadata.get("role", "").lower() if item.kind == "archive" else item.kind
        role = "user" if role == "user" else "agent"
        todo_id = metadata.get("todo_id", "")
        if todo_id and not is_name(todo_id):
            self.warn("unreadable_line", f"{todo_id[:99]!r} is not usable as an id", item.line)
        if generated := not is_name(todo_id):
            key = f"{role}|{item.heading}|{item.index}|{text}"
            todo_id = "todo_" + hashlib.sha1(key.encode(), usedforsecurity=False).hexdigest()[:12]
            self.warn("generated_id", f"It has no id; {todo_id} changes if it moves", item.line)
        priority: Any = prefix[1].upper() if prefix else "P1"
        return MarkdownTodo(
            todo_id=todo_id,
            role=role,
            text=title,
            status=status,
            priority=priority,
            line=item.line,
            id_is_generated=generated,
            task_class=metadata.get("task_class")
            or ("user_action" if role == "user" else "advancement_task"),
            claimed_by=metadata.get("claimed_by"),
            superseded_by=metadata.get("superseded_by"),
            unblocks_todo_id=metadata.get("unblocks_todo_id"),
            resume_when=metadata.get("resume_when"),
            excluded_agents=listed(metadata, "excluded_agents"),
            required_write_scopes=listed(metadata, "required_write_scopes"),
            metadata=metadata,
        )


def is_name(text: str) -> bool:
    return bool(is_identifier(text)) and len(text) <= MAX_ID_CHARS


def listed(metadata: dict[str, str], key: str) -> list[str]:
    return [each.strip() for each in metadata.get(key, "").split(",") if each.strip()]


def read_document(path: str) -> Document:
    path = os.path.abspath(os.path.expanduser(path))
    text = read_text(path, MAX_FILE_BYTES)
    if text is None:
        raise NotFound(f"There is no file {path}", field="path")
    events = os.path.join(os.path.dirname(path), "events.jsonl")
    if os.path.isfile(events) and os.path.getsize(events):
        reason = f"{events} is a retired source of todos, and is not empty"
        raise RetiredEventSource(reason, path=printable(events))
    return Document(path, text)


def read_markdown(context: Context, request: ReadMarkdown) -> MarkdownTodos:
    document = read_document(request.path)
    return MarkdownTodos(
        objective=document.objective,
        todos=document.todos,
        archived_todos=document.archived,
        diagnostics=document.diagnostics,
    )
