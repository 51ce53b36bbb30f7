"""Markdown: the forms in which people write an item, and putting a user's text in as text."""

import re
from collections.abc import Sequence

from lifeloop.formats.javascript import collapse, shorten

BULLET = r"(?:[-*+•]|\d{1,9}[.)])"
# Such as `[x]` or `[open]`, also escaped or emphasised. A bracket that starts a link is no box.
BOX = r"(?P<emphasis>[*_`]{0,3})\\?\[(?P<mark>[^\]]{0,20}?)\\?\](?!\()(?P=emphasis)"
HEADING = re.compile(r" {0,3}(?P<level>#{1,6})\s++(?P<title>.*)")
# The `=======` between the two sides of a conflict is not here, since it also underlines headings.
CONFLICT_MARKER = re.compile(r"(?:<{7}|>{7})(?: |$)")
_FENCE = re.compile(r"\s*+(?P<delimiter>`{3,}+(?!.*`)|~{3,})")
_COMMENT_END = "-->"
_MAX_SPAN_UNITS = 200
# An escape or a code span is passed over whole, so that nothing inside it is taken for markup.
_MARKUP = re.compile(
    r"\\[^\w\s]|(?P<ticks>`++).+?(?<!`)(?P=ticks)(?!`)"
    r"|(?P<markup>`+|<(?=[A-Za-z/!?]|[^\s<>]*@)|&(?=#?\w+;)|(?<=\])\()"
)


def hidden_lines(lines: Sequence[str], start: int) -> tuple[set[int], int | None]:
    """The indexes from `start` that lie in a code block or in a comment that spans lines.

    With them comes the index of the line that opens one which is never closed, if any does.
    """
    hidden = set()
    closer, opened_at = None, 0
    for at, line in enumerate(lines[start:], start):
        if closer:
            hidden.add(at)
            if _closes(line, closer):
                closer = None
        elif closer := _closer_of(line):
            hidden.add(at)
            opened_at = at
    return hidden, opened_at if closer else None


def quoted_lines(lines: Sequence[str]) -> set[int]:
    """The indexes that lie in a code block or a long comment, if that is closed."""
    hidden, unclosed_at = hidden_lines(lines, 0)
    return {at for at in hidden if unclosed_at is None or at < unclosed_at}


def _closer_of(line: str) -> str | None:
    if fence := _FENCE.match(line):
        return fence["delimiter"]
    if line.lstrip().startswith("<!--") and _COMMENT_END not in line:
        return _COMMENT_END
    return None


def _closes(line: str, closer: str) -> bool:
    return closer in line if closer == _COMMENT_END else line.lstrip().startswith(closer)


# Puts a user's text into Markdown so that it stays text.


def inline(text: str) -> str:
    """One line's text, escaped only where a renderer would hide some of it or of what follows.

    That is HTML, an entity, a link's target, and a backtick that is never closed. Emphasis and code
    spans hide nothing, and stay, so that ordinary text is unchanged.
    """

    def escape(found: re.Match[str]) -> str:
        return "".join(f"\\{char}" for char in found["markup"]) if found["markup"] else found[0]

    return _MARKUP.sub(escape, text)


def verbatim(text: str) -> str:
    """One line's text with not a character changed: as it is, or as code if it holds markup."""
    return text if inline(text) == text else code_span(text, whole=True)


def code_span(text: str, *, whole: bool = False) -> str:
    """The text as code within a line, shortened if it is long unless it must be `whole`."""
    text = text if whole else shorten(collapse(text), _MAX_SPAN_UNITS)
    ticks = _more_ticks_than_in(text, least=1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"{ticks}{text}{ticks}"


def code_block(text: str) -> str:
    """The text exactly, on lines of its own."""
    ticks = _more_ticks_than_in(text, least=3)
    return f"{ticks}\n{text}\n{ticks}"


def _more_ticks_than_in(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
