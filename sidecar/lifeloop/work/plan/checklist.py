"""Finds a plan's title and items in its Markdown.

Invariant: what looks like an item or a detail is read as one, or is remarked on. Only a code fence
or a comment hides it.
"""

import re

from markdown_it import MarkdownIt
from markdown_it.token import Token
from msgspec import Struct

from lifeloop.storage.files import unusable
from lifeloop.work.plan import details
from lifeloop.work.plan.items import (
    CHECKBOX,
    MAX_DEPTH,
    MAX_UNDER_CHARS,
    Item,
    Plan,
    Remarks,
    read_item,
    wording,
)
from lifeloop.work.plan.numbered import TASK_ID
from lifeloop.work.plan.page import Page
from lifeloop_protocol.work.plans import PlanFormat

# The parser passes over what is nested deeper than its own limit, so ours is met first.
_MAX_TOKEN_LEVEL = 2 * MAX_DEPTH + 1
_PARSER = MarkdownIt("commonmark", {"maxNesting": _MAX_TOKEN_LEVEL + 4}).disable(
    ["inline", "reference"]
)
_LOOKS_LISTED = re.compile(
    r"\s*+(?:[-*+•]|\d+[.)])?\s*+[*_`]{0,3}(?:\\?\[[ xX]\\?\](?!\()|[☐☑☒])"
    r"|\s*[-*+•]\s*(?:after|check|files):",
    re.IGNORECASE,
)
_COMMENT = re.compile(r"(?<!`)<!--(?:(?!<!--).)*?-->")
# A detail runs on only where the end of one line, or the start of the next, shows that it does.
_UNFINISHED = re.compile(r"(?:[,\\|]|&&)$")
_CONTINUING = re.compile(r"--?\w|&&|\|")


class _Bullet(Struct):
    """A list item that the reader is inside."""

    # The item that this is, or else the nearest one around it.
    item: Item | None
    # Its words, once they have been read, if it is to be named in `Item.under`.
    words: str | None = None
    is_begun: bool = False
    line: int = 0
    # How many items the file had before this began.
    items_before: int = 0


class _List(Struct):
    """A list that the reader is inside."""

    has_items: bool = False
    # The lines of its bullets that are neither an item, nor in one, nor around one.
    bare_lines: list[int] = []


def read_checklist(page: Page, kind: PlanFormat, remarks: Remarks) -> Plan:
    plan = Plan(format=kind, remarks=remarks, lines=page.numbered())
    _Reader(plan).read(_PARSER.parse("\n".join(page.lines)))
    if not plan.items and not remarks.mistakes:
        cure = "For a todo from each numbered heading, give --format claude-code"
        remarks.mistake(1, f"There is no checklist here; an item is written '- [ ] Text'. {cure}")
    return plan


class _Reader:
    """One pass over the parser's tokens."""

    def __init__(self, plan: Plan) -> None:
        self.items = plan.items
        self._plan = plan
        self._remarks = plan.remarks
        # The headings in force below the title, by their tags, h1 to h6.
        self._headings: dict[str, str] = {}
        self._bullets: list[_Bullet] = []
        self._lists: list[_List] = []
        self._section_has_items = False
        # Whether nothing but the title has come so far.
        self._is_under_title = True
        # The item that text outside any is about: the last one, or the one that its heading names.
        self._subject: Item | None = None
        self._by_name: dict[str, Item] = {}

    @property
    def _item(self) -> Item | None:
        return self._bullets[-1].item if self._bullets else None

    def read(self, tokens: list[Token]) -> None:
        line = 1
        for index, token in enumerate(tokens):
            line = token.map[0] + 1 if token.map else line
            if token.level > _MAX_TOKEN_LEVEL:
                raise unusable(self._remarks.path, f"Lists nest at most {MAX_DEPTH} deep", line)
            if token.type == "list_item_open":
                self._bullets.append(_Bullet(self._item, line=line, items_before=len(self.items)))
            elif token.type == "list_item_close":
                bullet = self._bullets.pop()
                if bullet.words and not bullet.item and bullet.items_before == len(self.items):
                    self._lists[-1].bare_lines.append(bullet.line)
            elif token.type.endswith("_list_open"):
                self._lists.append(_List())
            elif token.type.endswith("_list_close"):
                self._warn_of_bare_bullets(self._lists.pop())
            elif token.type == "hr":
                self._subject = None
            elif token.type == "inline":
                opener = tokens[index - 1]
                if opener.type == "heading_open" and not self._bullets:
                    self._read_heading(opener.tag, token.content)
                else:
                    self._read_paragraph(_COMMENT.sub("", token.content).split("\n"), line)
            elif token.type in ("fence", "code_block", "html_block"):
                self._read_verbatim(token, line)
            if token.map and token.content:
                for each in self._plan.lines[slice(*token.map)]:
                    each.item = self._item or self._subject

    def _warn_of_bare_bullets(self, closed: _List) -> None:
        if closed.has_items:
            for line in closed.bare_lines:
                self._remarks.warn("no_checkbox", line, "This has no [ ], so it is not a todo")

    def _read_heading(self, tag: str, written: str) -> None:
        self._section_has_items = False
        words = " ".join(written.split())
        self._subject = self._by_name.get(_name(words))
        self._is_under_title = self._plan.title is None and not self.items
        if self._is_under_title and words:
            self._plan.title = words
            if tag == "h1":
                return
        self._headings = {above: text for above, text in self._headings.items() if above < tag}
        self._headings[tag] = words[:MAX_UNDER_CHARS]

    def _read_paragraph(self, lines: list[str], first_line: int) -> None:
        """A detail starts a new piece even without its bullet. Other lines continue a piece."""
        bullet = self._bullets[-1] if self._bullets else None
        begins_bullet = bullet is not None and not bullet.is_begun
        pieces: list[tuple[int, list[str]]] = []
        key = None  # Of the detail that the last piece is.
        for line, written in enumerate(map(str.strip, lines), first_line):
            detail = details.detail_in(written)
            if not (begins_bullet and line == first_line) and _LOOKS_LISTED.match(written):
                message = "Markdown sees no bullet here; begin it with '- ', and mind its indent"
                self._remarks.doubt(line, message)
            if (
                pieces
                and not detail
                and (not key or self._runs_on(key, pieces[-1][1], written, line))
            ):
                pieces[-1][1].append(written)
            else:
                pieces.append((line, [written]))
                key = detail[0] if detail else None
        for line, parts in pieces:
            self._read_piece(" ".join(parts).strip(), line)

    def _runs_on(self, key: str, parts: list[str], written: str, line: int) -> bool:
        """Whether a line continues a detail. Prose never joins a command."""
        is_open_span = sum(part.count("`") for part in parts[-20:]) % 2
        if is_open_span or _UNFINISHED.search(parts[-1]) or _CONTINUING.match(written):
            parts[-1] = parts[-1].removesuffix("\\").rstrip()
            return True
        if written[:1].isupper() and not parts[-1].endswith(":"):
            return False
        if key == "check" and not parts[-1].endswith(":") and not written.startswith("`"):
            self._remarks.warn("unclear", line, "This is a note, and no part of the check above")
            return False
        return key != "id"

    def _read_piece(self, written: str, line: int) -> None:
        bullet = self._bullets[-1] if self._bullets else None
        is_first = bullet is not None and not bullet.is_begun
        if bullet:
            bullet.is_begun = True
        box = CHECKBOX.match(written) if is_first else None
        # In another tool's file, a bullet such as "[P] means parallel" is no checkbox.
        if (
            bullet
            and box
            and (self._remarks.is_strict or box["mark"] != "P" or TASK_ID.match(written))
        ):
            self._add_item(bullet, written, line)
            return
        if is_first and _LOOKS_LISTED.match(written):
            self._remarks.doubt(line, "A checkbox is a plain [ ] or [x], right after the bullet")
        elif self._read_detail(written, line):
            self._plan.lines[line - 1].is_read = True
            return
        if item := self._item or self._subject:
            item.notes.append(written)
        if bullet and is_first and not bullet.item:
            bullet.words = written[:MAX_UNDER_CHARS]

    def _read_detail(self, written: str, line: int) -> bool:
        if not (detail := details.detail_in(written)):
            return False
        if self._item:
            return details.add_detail(self._item, *detail, line, self._remarks)
        if self._is_under_title:
            return details.add_goal_check(self._plan, written, line)
        if self._subject and not self._section_has_items and detail[2]:
            return details.add_detail(self._subject, *detail, line, self._remarks)
        if self._bullets and self._section_has_items and self._remarks.is_strict:
            self._remarks.mistake(line, f"'{detail[0]}:' is under no item; indent it under one")
        return False

    def _add_item(self, bullet: _Bullet, written: str, line: int) -> None:
        title = (self._plan.title or "")[:MAX_UNDER_CHARS]
        outer = (each.words for each in self._bullets if each.words)
        under = (title, *self._headings.values(), *outer)
        item = self._plan.add(read_item(written, line, under, bullet.item, self._remarks))
        self._subject = self._by_name[_name(item.text)] = bullet.item = item
        bullet.words = item.text[:MAX_UNDER_CHARS]
        self._section_has_items = self._lists[-1].has_items = True
        self._is_under_title = False

    def _read_verbatim(self, token: Token, first_line: int) -> None:
        """Code under an item is part of its note. Items that it hides by accident are mistakes."""
        lines = token.content.removesuffix("\n").split("\n")
        is_comment = token.type == "html_block" and token.content.lstrip().startswith("<!--")
        if token.type == "fence" or is_comment:
            assert token.map
            is_closed = (
                "-->" in token.content
                if is_comment
                else (token.map[1] - token.map[0] > len(lines) + 1)
            )
            if not is_closed and any(map(_LOOKS_LISTED.match, lines)):
                self._remarks.mistake(first_line, "This is never closed, so it hides items below")
        else:
            cure = "indent it less" if token.type == "code_block" else "put a blank line above it"
            for line, written in enumerate(lines, first_line):
                if _LOOKS_LISTED.match(written):
                    self._remarks.doubt(line, f"Markdown sees no bullet here; {cure}")
        if not is_comment and (item := self._item or self._subject):
            item.notes += lines


def _name(text: str) -> str:
    """What an item has in common with a heading that gives its details."""
    found = TASK_ID.match(text)
    return found["id"] if found else wording(text)
