"""Draws the goals' progress and the groups.

The groups share the height, and each scrolls within its share, so that ten thousand ready todos
never push what is waiting off the screen.
"""

from collections.abc import Mapping
from datetime import datetime

from rich.cells import cell_len
from rich.text import Text
from textual.widget import Widget

from lifeloop.screen.wording import BAD, FAINT, GOOD, SELECTED, fitted, plain
from lifeloop_protocol.work.board import Board, BoardItem, Group

_MAX_GOAL_LINES = 3
_BAR_CELLS = 10
_MAX_ID_CELLS = 24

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

_NO_GOAL = """
  This project has no open goal. Write a Markdown checklist, and load it:

      lifeloop work plan load FILE

  Its work will then appear here.
  For a closed goal, use `lifeloop work goal reopen`."""


def identity(item: BoardItem) -> tuple[str, str]:
    return item.goal_id, item.todo_id


def made_at_s(board: Board) -> float:
    """The time from which ages are counted: the database's, which may not be this machine's."""
    return datetime.fromisoformat(board.generated_at).timestamp()


def ago(then_s: float, now_s: float) -> str:
    for unit, seconds in _UNITS:
        if now_s - then_s >= seconds:
            return f"{int((now_s - then_s) // seconds)}{unit} ago"
    return "just now"


def progress(board: Board, width: int) -> Text:
    """A line for each goal: its objective, how much is done, and any quota that is in use."""
    count, lines = board.goal_count, []
    for goal in board.goals if count <= _MAX_GOAL_LINES else board.goals[: _MAX_GOAL_LINES - 1]:
        filled = _BAR_CELLS * goal.done // max(goal.total, 1)
        figures = Text.assemble(
            "  ",
            ("█" * filled, GOOD),
            ("░" * (_BAR_CELLS - filled), FAINT),
            f" {goal.done:,}/{goal.total:,} done  ",
        )
        if goal.slots_left < goal.quota_slots or not goal.slots_left:
            figures.append(f"quota {goal.slots_left:,} left ", "" if goal.slots_left else BAD)
        name = f"{goal.goal_id}: " if count > 1 else ""
        title = Text(f" {name}{plain(goal.objective)}", "bold")
        lines.append(Text.assemble(fitted(title, width - figures.cell_len), figures))
    if count > len(lines):
        lines.append(Text(f" and {count - len(lines):,} more goals", FAINT))
    return Text("\n").join(lines) or Text(" Lifeloop", "bold")


class Listing(Widget):
    """The groups, each under its heading, and the item that the keys act on.

    Invariant: only the person moves the selection to another item. A new board may move the
    selected item, and the selection goes with it; if the item is gone, nothing is selected.
    """

    def __init__(self, board: Board) -> None:
        super().__init__()
        self.item: BoardItem | None = None
        # The selected row, or the place of one that has gone.
        self._index = 0
        # For each group, the index of the first item in view.
        self._tops = dict.fromkeys(HEADINGS, 0)
        self.follow(board)
        self._go_to(0)

    @property
    def group(self) -> Group | None:
        return self._rows[self._index][0] if self.item else None

    def follow(self, board: Board) -> None:
        """Show a new board, and find the selected item again on it."""
        wanted = identity(self.item) if self.item else None
        self.board, self.item = board, None
        self._items: dict[Group, list[BoardItem]] = {
            each: getattr(board, each) for each in HEADINGS
        }
        self._rows = [(group, item) for group, items in self._items.items() for item in items]
        for index, (_, item) in enumerate(self._rows):
            if identity(item) == wanted:
                self._go_to(index)

    def move(self, rows: int) -> None:
        if self.item is None and rows > 0:  # The row below has moved up into the empty place.
            rows -= 1
        self._go_to(self._index + rows)

    def move_to_group(self, step: int) -> None:
        """Go to the top of the next group that has items, or with -1 of the one before."""
        groups = [group for group, items in self._items.items() if items]
        if self.group:
            wanted = groups[(groups.index(self.group) + step) % len(groups)]
            self._go_to([group for group, _ in self._rows].index(wanted))
        else:
            self._go_to(0)

    def _go_to(self, index: int) -> None:
        if self._rows:
            self._index = min(max(index, 0), len(self._rows) - 1)
            self.item = self._rows[self._index][1]

    def render(self) -> Text:
        if not self.board.goal_count:
            return Text(_NO_GOAL)
        sizes = {
            group: len(items)
            for group, items in self._items.items()
            if items or group not in _HIDDEN_IF_EMPTY
        }
        if self.group and self.size.height <= len(sizes):  # No room for a row under them all.
            sizes = {self.group: sizes[self.group]}
        shares = _share_rows(sizes, self.size.height - len(sizes), self.group)
        in_view = {group: self._in_view(group, rows) for group, rows in shares.items()}
        ids = [self._label(item) for items in in_view.values() for item in items]
        id_cells = min(max(map(cell_len, ids), default=0), _MAX_ID_CELLS)
        lines = []
        for group, items in in_view.items():
            lines.append(self._heading(group, len(items)))
            lines += [self._row(group, item, id_cells) for item in items]
        return Text("\n").join(lines)

    def _in_view(self, group: Group, rows: int) -> list[BoardItem]:
        """A group's visible items. It scrolls no further than it must to show the selected one."""
        items, top = self._items[group], 0
        if self.item and group == self.group:
            index = items.index(self.item)
            top = min(max(self._tops[group], index - rows + 1), index, len(items) - rows)
        self._tops[group] = top
        return items[top : top + rows]

    def _heading(self, group: Group, shown: int) -> Text:
        title, colour = HEADINGS[group]
        count, top = self.board.counts[group], self._tops[group]
        heading = Text.assemble((f" {title} {count:,} ", f"bold {colour}" if count else FAINT))
        unseen = [f"↑ {top:,}"] if top else []
        if below := count - top - shown:
            is_cut = shown and top + shown == len(self._items[group])
            unseen.append(f"{below:,} more: / finds them" if is_cut else f"↓ {below:,} more")
        end = f" {'  '.join(unseen)} " if unseen else ""
        rule = "─" * (self.size.width - heading.cell_len - len(end))
        return fitted(heading.append(rule, "#484848").append(end, FAINT), self.size.width)

    def _label(self, item: BoardItem) -> str:
        return f"{item.goal_id} {item.todo_id}" if self.board.goal_count > 1 else item.todo_id

    def _row(self, group: Group, item: BoardItem, id_cells: int) -> Text:
        is_selected = item is self.item
        row = Text(" ▸ " if is_selected else "   ", f"bold {SELECTED}" if is_selected else "")
        row.append(fitted(Text(self._label(item), FAINT), id_cells))
        row.append(f" {item.priority} ", "bold" if item.priority == "P0" else FAINT)
        room = self.size.width - row.cell_len
        reason_cells = room * 9 // 20
        text = Text(plain(item.text))
        if item.why == "ready" and not item.assigned_to:  # Its heading says it all.
            return row.append(fitted(text, room))
        row.append(fitted(text, room - reason_cells - 2))
        return row.append("  ").append(fitted(reason_of(item, group, self.board), reason_cells))


def reason_of(item: BoardItem, group: Group, board: Board) -> Text:
    """Why an item is in its group, and when its holder was last seen."""
    reason = Text(plain(item.reason), HEADINGS[group][1])
    if item.holder and item.seen_at_epoch_s and item.why in ("leased", "holder_quiet"):
        reason.append(", last seen " if item.why == "holder_quiet" else ", ")
        reason.append(ago(item.seen_at_epoch_s, made_at_s(board)))
    return reason


def _share_rows(sizes: Mapping[Group, int], rows: int, selected: Group | None) -> dict[Group, int]:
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
