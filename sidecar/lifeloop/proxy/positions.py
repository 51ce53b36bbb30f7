"""Supplies the `output_index` and `content_index` that some backends leave out of their events.

The official client's `responses.stream()` cannot do without them.
"""

from collections import Counter

from msgspec import Struct

_ITEM_ADDED, _ITEM_DONE = "response.output_item.added", "response.output_item.done"
_PART_ADDED = "response.content_part.added"
_ABOUT_A_PART = tuple(
    f"response.{kind}." for kind in ("content_part", "output_text", "reasoning_text", "refusal")
)


class _Item(Struct):
    id: str | None = None
    call_id: str | None = None


class Positioned(Struct):
    """The fields by which an event says what it is about."""

    type: str = ""
    output_index: int | None = None
    content_index: int | None = None
    item_id: str | None = None
    item: _Item | None = None


class Positions:
    """Follows one stream's items, in the order in which they were added."""

    def __init__(self) -> None:
        self._added = 0
        self._unfinished: list[int] = []
        self._index_by_name: dict[str, int] = {}
        self._parts: Counter[int] = Counter()

    def missing_from(self, event: Positioned) -> dict[str, int]:
        """The indexes that the stream's next event should have, and lacks."""
        is_about_a_part = event.type.startswith(_ABOUT_A_PART)
        if not (event.item or event.item_id or is_about_a_part):
            return {}
        index = self._output_index(event)
        missing = {"output_index": index} if event.output_index is None else {}
        if event.type == _PART_ADDED:
            self._parts[index] += 1
        if is_about_a_part and event.content_index is None:
            missing["content_index"] = max(self._parts[index] - 1, 0)
        return missing

    def _output_index(self, event: Positioned) -> int:
        given = (event.item.id, event.item.call_id) if event.item else (event.item_id,)
        names = [name for name in given if name]
        known = (self._index_by_name[name] for name in names if name in self._index_by_name)
        if event.output_index is not None:
            index = event.output_index
        elif event.type == _ITEM_ADDED:
            index = self._added
        elif event.type == _ITEM_DONE and self._unfinished:
            index = next(known, self._unfinished[0])
        else:
            index = next(known, max(self._added - 1, 0))
        if event.type == _ITEM_ADDED:
            self._added = max(self._added, index + 1)
            self._unfinished.append(index)
            self._index_by_name |= dict.fromkeys(names, index)
        elif event.type == _ITEM_DONE and index in self._unfinished:
            self._unfinished.remove(index)
        return index
