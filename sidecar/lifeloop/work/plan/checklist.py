"""Finds a plan's title and items in its Markdown.

Invariant: what looks like an item or a detail is read as one, or is a mistake. Only a code fence
or a comment hides it.
"""

import re

from markdown_it import MarkdownIt
from markdown_it.token import Token
from msgspec import Struct

from lifeloop.formats.markdown import CONFLICT_MARKER
from lifeloop.storage.files import read_text, unusable
from lifeloop.work.plan import items
from lifeloop.work.plan.items import CHECKBOX, Item, Remarks, wording
from lifeloop_protocol.errors import NotFound

MAX_FILE_BYTES = 8 * 2**20
MAX_LINES = 200_000
MAX_ITEMS = 20_000
MAX_DEPTH = 16
# How much of a heading or an outer item is kept to say where an item stands.
MAX_UNDER_CHARS = 100

# The parser passes over what is nested deeper than its own limit, so ours is met first.
_MAX_TOKEN_LEVEL = 2 * MAX_DEPTH + 1
_PARSER = MarkdownIt("commonmark", {"maxNesting": _MAX_TOKEN_LEVEL + 4}).disable(
    ["inline", "reference"]
)
_FRONT_MATTER = re.compile(r"---[ \t]*\n(?=\w[\w-]*:).*?\n---[ \t]*$", re.DOTALL | re.MULTILINE)
_LOOKS_LISTED = re.compile(
    r"\s*+(?:[-*+•]|\d+[.)])?\s*+[*_`]{0,3}(?:\\?\[[ xX]\\?\](?!\()|[☐☑☒])"
    r"|\s*[-*+•]\s*(?:after|check|files):",
    re.IGNORECASE,
)
_COMMENT = re.compile(r"(?<!`)<!--(?:(?!<!--).)*?-->")


class Checklist(Struct):
    # The first heading, if it comes before the items.
    title: str | None
    items: list[Item]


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


def read_checklist(path: str, remarks: Remarks) -> Checklist:
    """Parse the file. Its mistakes go to `remarks`; a file past a limit is refused at once."""
    text = read_text(path, MAX_FILE_BYTES)
    if text is None:
        raise NotFound(f"There is no file {path}", field="path")
    if text.count("\n") > MAX_LINES:
        raise unusable(path, f"The file has more than {MAX_LINES} lines")
    text = text.replace("\N{NO-BREAK SPACE}", " ")
    if front_matter := _FRONT_MATTER.match(text):
        text = "\n" * front_matter[0].count("\n") + text[front_matter.end() :]
    for line, written in enumerate(text.split("\n"), 1):
        if CONFLICT_MARKER.match(written):
            remarks.mistake(line, "A git merge is unfinished here")
    reader = _Reader(remarks)
    reader.read(_PARSER.parse(text))
    if not reader.items and not remarks.mistakes:
        remarks.mistake(1, "There is no checklist here; an item is written '- [ ] Text'")
    for item in reader.items:
        items.finish_item(item, remarks)
    _find_duplicates(reader.items, remarks)
    return Checklist(reader.title, reader.items)


class _Reader:
    """One pass over the parser's tokens."""

    def __init__(self, remarks: Remarks) -> None:
        self.title: str | None = None
        self.items: list[Item] = []
        self._remarks = remarks
        # The headings in force below the title, by their tags, h1 to h6.
        self._headings: dict[str, str] = {}
        self._bullets: list[_Bullet] = []
        self._lists: list[_List] = []
        self._section_has_items = False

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
            elif token.type == "inline":
                opener = tokens[index - 1]
                if opener.type == "heading_open" and not self._bullets:
                    self._read_heading(opener.tag, token.content)
                else:
                    self._read_paragraph(_COMMENT.sub("", token.content).split("\n"), line)
            elif token.type in ("fence", "code_block", "html_block"):
                self._read_verbatim(token, line)

    def _warn_of_bare_bullets(self, closed: _List) -> None:
        if closed.has_items:
            for line in closed.bare_lines:
                self._remarks.warn("no_checkbox", line, "This has no [ ], so it is not a todo")

    def _read_heading(self, tag: str, written: str) -> None:
        self._section_has_items = False
        words = " ".join(written.split())
        if self.title is None and not self.items and words:
            self.title = words
            if tag == "h1":
                return
        self._headings = {above: text for above, text in self._headings.items() if above < tag}
        self._headings[tag] = words[:MAX_UNDER_CHARS]

    def _read_paragraph(self, lines: list[str], first_line: int) -> None:
        """A detail starts a new piece even without its bullet. Other lines continue a piece."""
        bullet = self._bullets[-1] if self._bullets else None
        begins_bullet = bullet is not None and not bullet.is_begun
        pieces: list[tuple[int, list[str]]] = []
        for line, written in enumerate(map(str.strip, lines), first_line):
            if not (begins_bullet and line == first_line) and _LOOKS_LISTED.match(written):
                message = "Markdown sees no bullet here; begin it with '- ', and mind its indent"
                self._remarks.mistake(line, message)
            elif not pieces or items.detail_in(written):
                pieces.append((line, [written]))
            else:
                pieces[-1][1].append(written)
        for line, parts in pieces:
            self._read_piece(" ".join(parts).strip(), line)

    def _read_piece(self, written: str, line: int) -> None:
        if not self._bullets:
            return
        bullet = self._bullets[-1]
        is_first, bullet.is_begun = not bullet.is_begun, True
        if is_first and CHECKBOX.match(written):
            self._add_item(bullet, written, line)
        elif is_first and _LOOKS_LISTED.match(written):
            self._remarks.mistake(line, "A checkbox is a plain [ ] or [x], right after the bullet")
        elif detail := items.detail_in(written):
            if bullet.item:
                items.add_detail(bullet.item, *detail, line, self._remarks)
            elif self._section_has_items:
                self._remarks.mistake(line, f"'{detail[0]}:' is under no item; indent it under one")
        elif bullet.item:
            bullet.item.notes.append(written)
        elif is_first:
            bullet.words = written[:MAX_UNDER_CHARS]

    def _add_item(self, bullet: _Bullet, written: str, line: int) -> None:
        if len(self.items) == MAX_ITEMS:
            raise unusable(self._remarks.path, f"A plan has at most {MAX_ITEMS} items", line)
        title = (self.title or "")[:MAX_UNDER_CHARS]
        outer = (each.words for each in self._bullets if each.words)
        under = (title, *self._headings.values(), *outer)
        bullet.item = items.read_item(written, line, under, bullet.item, self._remarks)
        bullet.words = bullet.item.text[:MAX_UNDER_CHARS]
        self.items.append(bullet.item)
        self._section_has_items = self._lists[-1].has_items = True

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
                    self._remarks.mistake(line, f"Markdown sees no bullet here; {cure}")
        if self._item and token.type != "html_block":
            self._item.notes += lines


def _find_duplicates(listed: list[Item], remarks: Remarks) -> None:
    """Two items that a later load could not tell apart are a mistake."""
    first_lines: dict[object, int] = {}
    for item in listed:
        key = item.label.casefold() if item.label else (item.under, wording(item.text))
        first_line = first_lines.setdefault(key, item.line)
        if first_line != item.line and item.text:
            what = "has the id of" if item.label else "repeats"
            remarks.mistake(item.line, f"This item {what} the one on line {first_line}")
