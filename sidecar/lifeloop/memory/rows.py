"""A list with one selected row.

It lays out only the rows in view. Textual's `OptionList` measures them all, which stalls the screen
on a session of thousands of entries.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Generic, TypeVar

from rich.text import Text
from textual.widget import Widget

from lifeloop.screen.wording import FAINT, SELECTED, fitted

T = TypeVar("T")
# A paragraph of a row, and the most lines that it may take.
Part = tuple[Text, int]
GAP: Part = (Text(), 1)


class Rows(Widget, Generic[T]):
    def __init__(self, name: str, parts_of: Callable[[T], list[Part]]) -> None:
        super().__init__(id=name)
        self.items: Sequence[T] = []
        self.index = 0
        self.rows_in_view = 1
        self._parts_of = parts_of
        self._if_empty = ""
        self._top = 0

    @property
    def selected(self) -> T | None:
        return self.items[self.index] if self.items else None

    def show(self, items: Sequence[T], index: int | None = None, if_empty: str = "") -> None:
        """Without an index, the selection keeps its place."""
        self.items, self._if_empty = items, if_empty
        if index is not None and index != self.index:
            self.index, self._top = index, max(index - 1, 0)
        self.move(0)

    def move(self, rows: int) -> None:
        self.index = max(min(self.index + rows, len(self.items) - 1), 0)
        self.border_subtitle = f"{self.index + 1:,}/{len(self.items):,}" if self.items else ""
        self.refresh()

    def render(self) -> Text:
        if not self.items:
            return Text(self._if_empty, FAINT)
        height, lines_of = self.size.height, cache(lambda index: list(self._lines(index)))
        top = self.index
        room = height - len(lines_of(top))
        # Scroll no further than the selected row needs, and leave no room unused at the end.
        below = sum(len(lines_of(index)) for index in range(top + 1, len(self.items))[:height])
        while top > 0 and len(lines_of(top - 1)) <= (room if top > self._top else room - below):
            top -= 1
            room -= len(lines_of(top))
        self._top = top
        lines: list[Text] = []
        while len(lines) <= height and top < len(self.items):
            lines += lines_of(top)
            top += 1
        if not lines[0]:  # No gap is needed at the top.
            del lines[0]
        self.rows_in_view = max(top - self._top - 1, 1)  # The last may be cut off.
        return Text("\n").join(lines[:height])

    def _lines(self, index: int) -> Iterator[Text]:
        width, marker, style = max(self.size.width - 2, 2), " ", ""
        if index == self.index:
            marker, style = ("▌", SELECTED) if self.has_class("active") else ("▏", "")
        for text, most in self._parts_of(self.items[index]):
            lines = list(text.wrap(self.app.console, width)) if most > 1 else [text]
            if len(lines) > most:
                lines[most - 1].rstrip()
                lines[most - 1].append("…")
            for line in lines[:most]:
                yield Text.assemble(marker, fitted(line, width), " ", style=style) if line else line
