"""Finds a plan's title and items in its Markdown.

Invariant: what looks like an item or a detail is read as one, or is remarked on. Only a code fence
or a comment hides it.
"""

import re
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from msgspec import Struct

from lifeloop.storage.files import unusable
from lifeloop.work.plan import details
from lifeloop.work.plan.items import MAX_DEPTH, MAX_UNDER_CHARS, Item, Plan, quoted, wording
from lifeloop.work.plan.numbered import TASK_ID

# The parser passes over what is nested deeper than its own limit, so ours is met first.
_MAX_TOKEN_LEVEL = 2 * MAX_DEPTH + 1
_PARSER = MarkdownIt("commonmark", {"maxNesting": _MAX_TOKEN_LEVEL + 4}).disable(
    ["inline", "reference"]
)
# The mark may be a wrong one. A bracket that starts a link, or holds a number, is no checkbox.
# Formatters escape the brackets, and people emphasise them.
_CHECKBOX = re.compile(
    r"(?P<emphasis>[*_]{0,3})\\?\[\s*+"
    r"(?P<mark>[^\]\s\d\\]?|(?i:open|todo|done|claimed|proven|blocked|in.{1,2}progress))"
    r"\s*+\\?\](?!\(|\[(?![Pp]\d))(?P=emphasis)(?P<optional>\\?\*(?=\s))?"
)
_IN_PROGRESS = ("-", "~", "/", ">")
_PRIORITY = re.compile(
    r"^[*_]{0,2}\\?\[(P\d+)\\?\](?!\()[*_]{0,2}:?|(?<= )\\?\[(P\d+)\\?\]$", re.IGNORECASE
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
    """A list item, with or without a checkbox."""

    line: int
    # The item that this is, or else the nearest one around it.
    item: Item | None
    # Its words, once they have been read, if it is to be named in `Item.under`.
    words: str | None = None
    is_begun: bool = False
    is_item: bool = False
    # Whether it has words, and is neither an item, nor in one, nor around one.
    is_bare: bool = False


class ChecklistReader:
    """Fills in a plan, in one pass over the parser's tokens."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._remarks = plan.remarks
        # The headings in force below the title, by their tags, h1 to h6.
        self._headings: dict[str, str] = {}
        # The lists that the reader is inside. It is in the last bullet of each.
        self._lists: list[list[_Bullet]] = []
        self._section_has_items = False
        # Whether nothing but the title has come so far.
        self._is_under_title = True
        # The item that text outside any is about: the last one, or the one that its heading names.
        self._subject: Item | None = None
        self._by_name: dict[str, Item] = {}

    @property
    def _item(self) -> Item | None:
        return self._lists[-1][-1].item if self._lists else None

    def read(self) -> None:
        lines = self._plan.lines
        tokens = _PARSER.parse(
            "\n".join("" if each.is_front_matter else each.text for each in lines)
        )
        line = 1
        for index, token in enumerate(tokens):
            line = token.map[0] + 1 if token.map else line
            if token.level > _MAX_TOKEN_LEVEL:
                raise unusable(self._remarks.path, f"Lists nest at most {MAX_DEPTH} deep", line)
            if token.type == "list_item_open":
                around = self._lists[-2][-1].item if self._lists[1:] else None
                self._lists[-1].append(_Bullet(line, around))
            elif token.type.endswith("_list_open"):
                self._lists.append([])
            elif token.type.endswith("_list_close"):
                self._warn_of_bare_bullets(self._lists.pop())
            elif token.type == "hr":
                self._subject = None
            elif token.type == "inline":
                opener = tokens[index - 1]
                if opener.type == "heading_open" and not self._lists:
                    self._read_heading(opener.tag, token.content)
                else:
                    self._read_paragraph(_COMMENT.sub("", token.content).split("\n"), line)
            elif token.type in ("fence", "code_block", "html_block"):
                self._read_verbatim(token, line)
            if token.map and token.content:
                for each in lines[slice(*token.map)]:
                    each.item = self._item or self._subject
        if not self._plan.items and not self._remarks.mistakes:
            message = "This seems to be no plan; an item is written '- [ ] Text'."
            cure = "For a todo from each numbered heading, or else one from it all, give"
            self._remarks.mistake(1, f"{message} {cure} --format claude-code")

    def _warn_of_bare_bullets(self, bullets: list[_Bullet]) -> None:
        if any(bullet.is_item for bullet in bullets):
            for line in (bullet.line for bullet in bullets if bullet.is_bare):
                self._remarks.warn("no_checkbox", line, "This has no [ ], so it is not a todo")

    def _read_heading(self, tag: str, written: str) -> None:
        self._section_has_items = False
        words = " ".join(written.split())
        self._subject = self._by_name.get(_name(words))
        self._is_under_title = self._plan.title is None and not self._plan.items
        if self._is_under_title and words:
            self._plan.title = words
            if tag == "h1":
                return
        self._headings = {above: text for above, text in self._headings.items() if above < tag}
        self._headings[tag] = words[:MAX_UNDER_CHARS]

    def _read_paragraph(self, lines: list[str], first_line: int) -> None:
        """A detail starts a new piece even without its bullet. Other lines continue a piece."""
        begins_bullet = self._lists and not self._lists[-1][-1].is_begun
        pieces: list[tuple[int, list[str]]] = []
        key = ""  # Of the detail that the last piece is, if it is one.
        for line, written in enumerate(map(str.strip, lines), first_line):
            detail = details.detail_in(written)
            if not (begins_bullet and line == first_line) and _LOOKS_LISTED.match(written):
                message = "Markdown sees no bullet here; begin it with '- ', and mind its indent"
                self._remarks.doubt(line, message)
            if pieces and not detail and self._runs_on(key, pieces[-1][1], written, line):
                pieces[-1][1].append(written)
            else:
                pieces.append((line, [written]))
                key = detail.key if detail else ""
        for line, parts in pieces:
            self._read_piece(" ".join(parts).strip(), line)

    def _runs_on(self, key: str, parts: list[str], written: str, line: int) -> bool:
        """Whether a line continues a piece. Prose never joins a command."""
        if not key:
            return True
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
        # The bullet that begins with this piece.
        bullet = self._lists[-1][-1] if self._lists and not self._lists[-1][-1].is_begun else None
        if bullet:
            bullet.is_begun = True
            box = _CHECKBOX.match(written)
            # In another tool's file, a bullet such as "[P] means parallel" is no checkbox.
            if box and (self._remarks.is_strict or box["mark"] != "P" or TASK_ID.match(written)):
                self._add_item(bullet, box, line)
                return
        if bullet and _LOOKS_LISTED.match(written):
            self._remarks.doubt(line, "A checkbox is a plain [ ] or [x], right after the bullet")
        elif self._read_detail(written, line):
            self._plan.lines[line - 1].is_read = True
            return
        if item := self._item or self._subject:
            item.notes.append(written)
        if bullet and not bullet.item:
            bullet.words, bullet.is_bare = written[:MAX_UNDER_CHARS], bool(written)

    def _read_detail(self, written: str, line: int) -> bool:
        if not (detail := details.detail_in(written)):
            return False
        if self._item:
            return details.add_detail(self._item, detail, line, self._remarks)
        if self._is_under_title:
            return details.add_goal_check(self._plan, written, line)
        if self._subject and not self._section_has_items and detail.is_exact:
            return details.add_detail(self._subject, detail, line, self._remarks)
        if self._lists and self._section_has_items and self._remarks.is_strict:
            self._remarks.mistake(line, f"'{detail.key}:' is under no item; indent it under one")
        return False

    def _add_item(self, bullet: _Bullet, box: re.Match[str], line: int) -> None:
        mark = box["mark"].lower()
        if mark not in ("", "x") and (self._remarks.is_strict or mark not in _IN_PROGRESS):
            self._remarks.doubt(line, f"A checkbox is [ ] or [x], and not [{box['mark']}]")
        text = " ".join(box.string[box.end() :].split())
        item = self._plan.add(Item(line=line, text=text, parent=bullet.item))
        item.is_ticked = mark in ("x", "done", "✓", "✔", "✅")
        item.is_optional = bool(box["optional"])
        self._read_priority(item)
        if not item.text:
            self._remarks.mistake(line, "This item has no text")
        item.under = ((self._plan.title or "")[:MAX_UNDER_CHARS], *self._headings.values())
        for outer in (bullets[-1] for bullets in self._lists[:-1]):
            outer.is_bare = False
            item.under += (outer.words,) if outer.words else ()
        self._subject = self._by_name[_name(item.text)] = bullet.item = item
        bullet.words = item.text[:MAX_UNDER_CHARS]
        self._section_has_items = bullet.is_item = True
        self._is_under_title = False

    def _read_priority(self, item: Item) -> None:
        """Take it out of the item's text, or else from its parent."""
        priority: Any = item.parent and item.parent.priority
        if stated := _PRIORITY.search(item.text):
            priority = (stated[1] or stated[2]).upper()
            item.text = _PRIORITY.sub("", item.text, count=1).strip()
        if not priority or re.fullmatch("P[0-4]", priority):
            item.priority = priority
        else:
            self._remarks.doubt(
                item.line, f"A priority is [P0] to [P4], and not {quoted(priority)}"
            )

    def _read_verbatim(self, token: Token, first_line: int) -> None:
        """Code under an item is part of its note. Items that it hides by accident are mistakes."""
        lines = token.content.removesuffix("\n").split("\n")
        is_comment = token.type == "html_block" and token.content.lstrip().startswith("<!--")
        if token.type == "fence" or is_comment:
            start, end = token.map or (0, 0)
            is_closed = "-->" in token.content if is_comment else end - start > len(lines) + 1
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
