"""One page of a list that is already in order. A cursor is the last item's key."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Protocol, TypeVar

from lifeloop_protocol.errors import InvalidParams

T = TypeVar("T")


class Paged(Protocol):
    @property
    def limit(self) -> int: ...
    @property
    def cursor(self) -> str | None: ...


def page_of(
    items: Iterable[T], request: Paged, key: Callable[[T], str]
) -> tuple[list[T], str | None]:
    """The page after the request's cursor, and the next cursor if there is more."""
    later = (item for item in items if key(item) > (request.cursor or ""))
    page = list(islice(later, request.limit))
    return page, key(page[-1]) if next(later, None) is not None else None


def numbered_page(
    later: Iterable[T], limit: int, number: Callable[[T], int]
) -> tuple[list[T], str | None]:
    """A page and the next cursor, of items that a query has started after `number_of(cursor)`."""
    page = list(islice(later, limit + 1))
    return page[:limit], str(number(page[limit - 1])) if len(page) > limit else None


def number_of(cursor: str | None) -> int:
    """The number of the last item that the caller has seen; 0 on the first page."""
    if cursor and not (cursor.isdecimal() and len(cursor) < 19):
        raise InvalidParams("cursor must be a next_cursor of this method", field="cursor")
    return int(cursor or 0)
