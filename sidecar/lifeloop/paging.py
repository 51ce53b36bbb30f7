"""One page of a list that is already in order. A cursor is the last item's key."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Protocol, TypeVar

T = TypeVar("T")


class Paged(Protocol):
    @property
    def limit(self) -> int: ...
    @property
    def cursor(self) -> str | None: ...


def page_of(
    items: Iterable[T], request: Paged, key: Callable[[T], str]
) -> tuple[list[T], str | None]:
    later = (item for item in items if key(item) > (request.cursor or ""))
    page = list(islice(later, request.limit))
    return page, key(page[-1]) if next(later, None) is not None else None
