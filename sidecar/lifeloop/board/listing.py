"""Draws the goals' progress and the groups.

The groups share the height, and each scrolls within its share, so that ten thousand ready todos
never push what is waiting off the screen.
"""

from collections.abc import Mapping
from datetime import datetime
from typing import get_args

from rich.cells import cell_len
from rich.text import Text
from textual.widget import Widget

from lifeloop.screen.wording import BAD, FAINT, GOOD, SELECTED, fitted, plain
from lifeloop_protocol.work.board import Board, BoardItem, GoalProgress, Group

MAX_GOAL_LINES = 3
BAR_CELLS = 10
MAX_ID_CELLS = 24

HEADINGS: dict[Group, tuple[str, str]] = {
    "needs_you": ("Needs you", "#ffcb52"),
    "suspect": ("Suspect", BAD),
    "to_merge": ("To merge", "#e0a0f0"),
    "working": ("Working", "#6cc7f5"),
    "ready": ("Ready", GOOD),
    "waiting": ("Waiting", "#b8b0d8"),
    "finished": ("Finished", "#a8a8a8"),
}
_CAN_WAIT = ("ready", "waiting")
_HIDDEN_IF_EMPTY = ("to_merge", "finished")
_UNITS = (("d", 86_400), ("h", 3600), ("m", 60))

NO_GOAL = """
  This project has no open goal. Write a Markdown checklist, and load it:

      lifeloop work plan load FILE

  Its work will then appear here."""
GROUPS: tuple[Group, ...] = get_args(Group)


# Which item the keys act on.
#
# Invariant: only the person moves the selection to another item. A new board may move the selected
# item, and the selection goes with it; if the item is gone, nothing is selected.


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


def made_at_s(board: Board) -> float:
    """The time from which ages are counted: the database's, which may not be this machine's."""
    return datetime.fromisoformat(board.generated_at).timestamp()


def ago(then_s: float, now_s: float) -> str:
    for unit, seconds in _UNITS:
        if now_s - then_s >= seconds:
            return f"{int((now_s - then_s) // seconds)}{unit} ago"
    return "just now"


class Progress(Widget):
    """A line for each goal: its objective, how much is done, and the quota left."""

    def __init__(self, board: Board) -> None:
        super().__init__()
        self.board = board

    def render(self) -> Text:
        goals, count = self.board.goals, self.board.goal_count
        if not goals:
            return Text(" Lifeloop", "bold")
        shown = goals if count <= MAX_GOAL_LINES else goals[: MAX_GOAL_LINES - 1]
        lines = [self._line(goal) for goal in shown]
        if count > len(shown):
            lines.append(Text(f" and {count - len(shown):,} more goals", FAINT))
        return Text("\n").join(lines)

    def _line(self, goal: GoalProgress) -> Text:
        filled = BAR_CELLS * goal.done // max(goal.total, 1)
        figures = Text.assemble(
            "  ",
            ("█" * filled, HEADINGS["ready"][1]),
            ("░" * (BAR_CELLS - filled), FAINT),
            f" {goal.done:,}/{goal.total:,} done  ",
            (f"quota {goal.slots_left:,} left ", "" if goal.slots_left else HEADINGS["suspect"][1]),
        )
        name = f"{goal.goal_id}: " if self.board.goal_count > 1 else ""
        title = Text(f" {name}{plain(goal.objective)}", "bold")
        return Text.assemble(fitted(title, self.app.size.width - figures.cell_len), figures)


class Listing(Widget):
    """The groups, each under its heading."""

    def __init__(self, board: Board, selection: Selection) -> None:
        super().__init__()
        self.board = board
        self._selection = selection
        # For each group, the index of the first item in view.
        self._tops = dict.fromkeys(GROUPS, 0)

    def render(self) -> Text:
        if not self.board.goal_count:
            return Text(NO_GOAL)
        groups = [
            each for each in GROUPS if each not in _HIDDEN_IF_EMPTY or items_of(self.board, each)
        ]
        sizes = {group: len(items_of(self.board, group)) for group in groups}
        selected = self._selection.group
        if selected and self.size.height <= len(groups):  # No room for a row under them all.
            groups, sizes = [selected], {selected: sizes[selected]}
        shares = share_rows(sizes, self.size.height - len(groups), selected)
        in_view = {group: self._in_view(group, shares[group]) for group in groups}
        ids = [self._label(item) for items in in_view.values() for item in items]
        id_cells = min(max(map(cell_len, ids), default=0), MAX_ID_CELLS)
        lines = []
        for group, items in in_view.items():
            lines.append(self._heading(group, len(items)))
            lines += [self._row(group, item, id_cells) for item in items]
        return Text("\n").join(lines)

    def _in_view(self, group: Group, rows: int) -> list[BoardItem]:
        """A group's visible items. It scrolls no further than it must to show the selected one."""
        items = items_of(self.board, group)
        top = 0
        if self._selection.item and group == self._selection.group:
            index = items.index(self._selection.item)
            top = min(max(self._tops[group], index - rows + 1), index, len(items) - rows)
        self._tops[group] = top
        return items[top : top + rows]

    def _heading(self, group: Group, shown: int) -> Text:
        title, colour = HEADINGS[group]
        count, top = self.board.counts[group], self._tops[group]
        heading = Text.assemble((f" {title} {count:,} ", f"bold {colour}" if count else FAINT))
        unseen = [f"↑ {top:,}"] if top else []
        if below := count - top - shown:
            is_cut = shown and top + shown == len(items_of(self.board, group))
            unseen.append(f"{below:,} more: / finds them" if is_cut else f"↓ {below:,} more")
        end = f" {'  '.join(unseen)} " if unseen else ""
        rule = "─" * (self.size.width - heading.cell_len - len(end))
        return fitted(heading.append(rule, "#484848").append(end, FAINT), self.size.width)

    def _label(self, item: BoardItem) -> str:
        return f"{item.goal_id} {item.todo_id}" if self.board.goal_count > 1 else item.todo_id

    def _row(self, group: Group, item: BoardItem, id_cells: int) -> Text:
        is_selected = item is self._selection.item
        row = Text(" ▸ " if is_selected else "   ", f"bold {SELECTED}" if is_selected else "")
        row.append(fitted(Text(self._label(item), FAINT), id_cells))
        row.append(f" {item.priority} ", "bold" if item.priority == "P0" else FAINT)
        room = self.size.width - row.cell_len
        reason_cells = room * 9 // 20
        text = Text(plain(item.text))
        if item.why == "ready" and not item.assigned_to:  # Its heading says it all.
            return row.append(fitted(text, room))
        reason = Text(reason_of(item, self.board), HEADINGS[group][1])
        row.append(fitted(text, room - reason_cells - 2))
        return row.append("  ").append(fitted(reason, reason_cells))


def reason_of(item: BoardItem, board: Board) -> str:
    """Why an item is in its group, and when its holder was last seen."""
    if not (item.holder and item.seen_at_epoch_s and item.why in ("leased", "holder_quiet")):
        return plain(item.reason)
    seen = ago(item.seen_at_epoch_s, made_at_s(board))
    if item.why == "holder_quiet":
        return f"{plain(item.reason)}, last seen {seen}"
    return f"{plain(item.reason)}, {seen}"


def share_rows(sizes: Mapping[Group, int], rows: int, selected: Group | None) -> dict[Group, int]:
    """How many rows each group gets.

    Each has one, the selected group first. Then the groups that a person must not overlook share
    the rest evenly with the selected one, and what they leave goes to the others.
    """
    shares = dict.fromkeys(sizes, 0)
    in_turn = sorted(sizes, key=lambda group: group != selected)
    pressing = [group for group in in_turn if group == selected or group not in _CAN_WAIT]
    for groups, most in ((in_turn, 1), (pressing, rows), (in_turn, rows)):
        for level in range(most):
            for group in groups:
                if rows > 0 and shares[group] == level < sizes[group]:
                    shares[group] += 1
                    rows -= 1
    return shares
