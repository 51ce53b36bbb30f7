"""Which item the keys act on.

Invariant: only the person moves the selection to another item. A new board may move the selected
item, and the selection goes with it; if the item is gone, nothing is selected.
"""

from typing import get_args

from lifeloop_protocol.work.board import Board, BoardItem, Group

GROUPS: tuple[Group, ...] = get_args(Group)


def items_of(board: Board, group: Group) -> list[BoardItem]:
    items: list[BoardItem] = getattr(board, group)
    return items


def identity(item: BoardItem) -> tuple[str, str]:
    return item.goal_id, item.todo_id


class Selection:
    def __init__(self, board: Board) -> None:
        self.item: BoardItem | None = None
        self._rows: list[tuple[Group, BoardItem]] = []
        # The selected row, or the place of one that has gone.
        self._index = 0
        self.follow(board)
        self._go_to(0)

    @property
    def group(self) -> Group | None:
        return self._rows[self._index][0] if self.item else None

    def follow(self, board: Board) -> None:
        """Find the selected item again on a new board."""
        wanted = identity(self.item) if self.item else None
        self._rows = [(group, item) for group in GROUPS for item in items_of(board, group)]
        self.item = None
        for index, (_, item) in enumerate(self._rows):
            if identity(item) == wanted:
                self._go_to(index)

    def move(self, rows: int) -> None:
        if self.item is None and rows > 0:  # The row below has moved up into the empty place.
            rows -= 1
        self._go_to(self._index + rows)

    def move_to_group(self, step: int) -> None:
        """Go to the top of the next group that has items, or with -1 of the one before."""
        tops: dict[Group, int] = {}
        for index, (group, _) in enumerate(self._rows):
            tops.setdefault(group, index)
        if self.group is None:
            self._go_to(0)
            return
        groups = list(tops)
        self._go_to(tops[groups[(groups.index(self.group) + step) % len(groups)]])

    def _go_to(self, index: int) -> None:
        if self._rows:
            self._index = min(max(index, 0), len(self._rows) - 1)
            self.item = self._rows[self._index][1]
