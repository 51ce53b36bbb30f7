"""Puts a user's text into Markdown so that it stays text."""

import re

from lifeloop.formats.javascript import collapse, shorten

MAX_SPAN_UNITS = 200
# An escape or a code span is passed over whole, so that nothing inside it is taken for markup.
_MARKUP = re.compile(
    r"\\[^\w\s]|(?P<ticks>`++).+?(?<!`)(?P=ticks)(?!`)"
    r"|(?P<markup>`+|<(?=[A-Za-z/!?]|[^\s<>]*@)|&(?=#?\w+;)|(?<=\])\()"
)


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
    text = text if whole else shorten(collapse(text), MAX_SPAN_UNITS)
    ticks = _more_ticks_than_in(text, least=1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"{ticks}{text}{ticks}"


def code_block(text: str) -> str:
    """The text exactly, on lines of its own."""
    ticks = _more_ticks_than_in(text, least=3)
    return f"{ticks}\n{text}\n{ticks}"


def _more_ticks_than_in(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
