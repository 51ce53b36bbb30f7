"""Puts a user's text into Markdown so that it stays text."""

import re

from lifeloop.formats.javascript import collapse, shorten

MAX_SPAN_UNITS = 200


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
