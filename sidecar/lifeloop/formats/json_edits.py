"""Brings a JSON text to a new value by small cuts and insertions, so the rest stays as it was.

Positions are found in a plain copy of the text, of the same length, in which comments and trailing
commas are spaces.
"""

import json
import re
from typing import Any

from msgspec import Struct

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_COMMENT = r"//[^\r\n]*|/\*.*?(?:\*/|\Z)"
_STRING_OR_COMMENT = re.compile(f"{_STRING}|({_COMMENT})", re.DOTALL)
_STRING_OR_TRAILING_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*+[\]}}])", re.DOTALL)
_SEPARATORS = re.compile(r"[\s,:]*")
_SPACE = re.compile(r"\s*")
_INDENT = re.compile(r'^[ \t]+(?=")', re.MULTILINE)
_read_value = json.JSONDecoder().raw_decode


class _Item(Struct, frozen=True):
    """A member of an object, or an element of a list."""

    key: str | None
    value: Any
    start: int
    value_start: int
    end: int


def plain_json(text: str) -> str:
    """The text, with spaces for its comments and trailing commas."""
    return _blanked(_STRING_OR_TRAILING_COMMA, _blanked(_STRING_OR_COMMENT, text))


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: re.sub(".", " ", found[0]) if found[1] else found[0], text)


def rewrite_json(text: str, wanted: dict[str, Any]) -> str:
    """The text of an object, changed as little as it takes to mean `wanted`."""
    while True:
        document = _Document(text)
        start = _after(_SPACE, document.plain, 0)
        value, end = _read_value(document.plain, start)
        if value == wanted:
            return text
        text = document.one_step_closer(_Item(None, value, start, start, end), wanted)


def _after(pattern: re.Pattern[str], text: str, position: int) -> int:
    found = pattern.match(text, position)
    return found.end() if found else position


class _Document:
    def __init__(self, text: str) -> None:
        self.text = text
        self.with_commas = _blanked(_STRING_OR_COMMENT, text)
        self.plain = _blanked(_STRING_OR_TRAILING_COMMA, self.with_commas)
        indent = _INDENT.search(self.plain)
        self.indent = indent[0] if indent else "  "

    def one_step_closer(self, place: _Item, wanted: Any) -> str:
        """The text, with the first difference between `place` and `wanted` mended."""
        if type(place.value) is not type(wanted) or not isinstance(wanted, dict | list):
            return self.text[: place.value_start] + _dump(wanted) + self.text[place.end :]
        items = self._items(place)
        if isinstance(wanted, dict):
            for at, item in enumerate(items):
                if item.key not in wanted:
                    return self._without(place, items, at)
                if item.value != wanted[item.key]:
                    return self.one_step_closer(item, wanted[item.key])
            key = next(key for key in wanted if key not in place.value)
            return self._with(place, items, f"{_dump(key)}: ", wanted[key])
        for at, item in enumerate(items):
            if at < len(wanted) and item.value == wanted[at]:
                continue
            if at == len(wanted) or wanted[at] in place.value[at + 1 :]:
                return self._without(place, items, at)
            return self.one_step_closer(item, wanted[at])
        return self._with(place, items, "", wanted[len(items)])

    def _items(self, container: _Item) -> list[_Item]:
        items, end = [], container.value_start + 1
        for _ in container.value:
            key = None
            start = value_start = _after(_SEPARATORS, self.plain, end)
            if isinstance(container.value, dict):
                key, key_end = _read_value(self.plain, start)
                value_start = _after(_SEPARATORS, self.plain, key_end)
            value, end = _read_value(self.plain, value_start)
            items.append(_Item(key, value, start, value_start, end))
        return items

    def _with(self, container: _Item, items: list[_Item], label: str, value: Any) -> str:
        """Add a last item, laid out like its neighbours."""
        text, close = self.text, container.end - 1
        at = len(text[:close].rstrip())  # Past any comment about the item before.
        if not items:
            outer = self._margin(container.start)
            added = self._on_own_line(label, value, outer + self.indent)
            closing = text[at:close] if "\n" in text[at:close] else f"\n{outer}"
            return text[:at] + added + closing + text[close:]
        last = items[-1]
        if "\n" not in text[container.value_start : last.start]:
            return f"{text[: last.end]}, {label}{_dump(value)}{text[last.end :]}"
        added = self._on_own_line(label, value, self._margin(last.start))
        if self._comma_after(last) is not None:
            return f"{text[:at]}{added},{text[at:]}"
        return f"{text[: last.end]},{text[last.end : at]}{added}{text[at:]}"

    def _without(self, container: _Item, items: list[_Item], index: int) -> str:
        """Cut an item, the space before it and one comma. Comments stay, even those inside it."""
        text, item = self.text, items[index]
        comma = self._comma_after(item)
        if comma is None and index:
            comma = self._comma_after(items[index - 1])
        start = len(text[: item.start].rstrip())
        if text[start - 1] != self.with_commas[start - 1] and not _ends_line(text, item.end):
            start = item.start  # What follows must not join the comment before.
        margin = self._margin(item.start)
        inside = _STRING_OR_COMMENT.findall(text, item.start, item.end)
        kept = "".join(f"\n{margin}{comment}" for comment in inside if comment)
        if kept and not _ends_line(text, item.end):
            kept += "\n"
        before, after = text[:start], text[item.end :]
        if comma is not None and comma < start:
            before = text[:comma] + text[comma + 1 : start]
        elif comma is not None:
            after = text[item.end : comma] + text[comma + 1 :]
        if start == container.value_start + 1 and len(items) == 1 and not kept:
            after = after.lstrip() if after.lstrip()[0] in "]}" else after
        return before + kept + after

    def _comma_after(self, item: _Item) -> int | None:
        position = _after(_SPACE, self.with_commas, item.end)
        return position if self.with_commas[position] == "," else None

    def _margin(self, position: int) -> str:
        line = self.text[self.text.rfind("\n", 0, position) + 1 : position]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _on_own_line(self, label: str, value: Any, margin: str) -> str:
        return f"\n{label}{_dump(value, self.indent)}".replace("\n", f"\n{margin}")


def _ends_line(text: str, position: int) -> bool:
    return re.compile(r",?[ \t]*\r?\n").match(text, position) is not None


def _dump(value: Any, indent: str | None = None) -> str:
    written = json.dumps(value, indent=indent, ensure_ascii=False, allow_nan=False)
    return written.encode(errors="backslashreplace").decode()
