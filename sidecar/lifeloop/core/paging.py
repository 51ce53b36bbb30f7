"""One page of a list that is already in order, and the cursor that asks for the next.

A cursor holds the last item's key, so a page stays right while items come and go. Every list
refuses a cursor that it cannot have given.
"""

from collections.abc import Callable, Collection, Iterable
from itertools import islice
from typing import Protocol, TypeVar

from lifeloop_protocol.errors import InvalidParams

T = TypeVar("T")

# Any text could be a name, so a cursor that holds one is marked.
_AFTER = "after:"


class Paged(Protocol):
    @property
    def limit(self) -> int: ...
    @property
    def cursor(self) -> str | None: ...


def bad_cursor() -> InvalidParams:
    return InvalidParams("cursor must be a next_cursor of this method", field="cursor")


def page_of(
    items: Collection[T], request: Paged, key: Callable[[T], str]
) -> tuple[list[T], str | None]:
    """The page after the request's cursor, and the next cursor if there is more."""
    last_seen = name_of(request.cursor)
    later = (item for item in items if key(item) > last_seen)
    page = list(islice(later, request.limit))
    return page, cursor_after(key(page[-1])) if next(later, None) is not None else None


def cursor_after(name: str) -> str:
    return _AFTER + name


def name_of(cursor: str | None) -> str:
    """The name of the last item that the caller has seen; empty on the first page."""
    if not cursor:
        return ""
    if not cursor.startswith(_AFTER):
        raise bad_cursor()
    return cursor.removeprefix(_AFTER)


def numbered_page(
    later: Iterable[T], limit: int, number: Callable[[T], int]
) -> tuple[list[T], str | None]:
    """A page and the next cursor, of items that a query has started after `number_of(cursor)`."""
    page = list(islice(later, limit + 1))
    return page[:limit], str(number(page[limit - 1])) if len(page) > limit else None


def number_of(cursor: str | None) -> int:
    """The number of the last item that the caller has seen; 0 on the first page."""
    if cursor and not (cursor.isdecimal() and len(cursor) < 19):
        raise bad_cursor()
    return int(cursor or 0)
