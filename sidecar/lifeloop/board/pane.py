"""The pane under the list. It shows the selected item's detail, which it reads for itself."""

import asyncio

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.widgets import Static

from lifeloop.board.detail import BAD, Detail, describe, read_detail
from lifeloop.board.listing import FAINT, HEADINGS, reason_of
from lifeloop.board.selection import identity
from lifeloop.board.wording import made_at_s, trouble
from lifeloop.client import Client, ClientError
from lifeloop_protocol.errors import LifeloopError
from lifeloop_protocol.work.board import Board, BoardItem, Group

# A detail asks git about the files, so rows that the person runs past are not all read.
READING_DELAY_S = 0.1


class Pane(VerticalScroll, can_focus=False):
    DEFAULT_CSS = """
    Pane {
        padding: 0 1; border-top: solid #707070; border-title-color: $text;
        scrollbar-size-vertical: 1; background: $surface;
    }
    """

    def __init__(self, client: Client) -> None:
        super().__init__()
        self._client = client
        self._text = Static()
        self._item: BoardItem | None = None
        self._reason = Text()
        self._now_s = 0.0
        self._detail: Detail | None = None
        self._is_stale = asyncio.Event()

    def compose(self) -> ComposeResult:
        yield self._text

    def on_mount(self) -> None:
        self.run_worker(self._keep_reading())

    def show_page(self, title: str, text: Text) -> None:
        """Show something other than an item."""
        self._item = None
        self.border_title = Text(title)
        self._text.update(text)

    def show_item(self, board: Board, group: Group | None, item: BoardItem | None) -> None:
        if item is None or group is None:
            self.show_page("", Text("Press ↓ or ↑ to select a row.", FAINT))
            return
        before, self._item = self._item, item
        if before is None or identity(before) != identity(item):
            self._detail = None
            self.scroll_home(animate=False)
        self._reason = Text(reason_of(item, board), HEADINGS[group][1])
        self._now_s = made_at_s(board)
        self.border_title = Text(f"{item.goal_id} {item.todo_id}")
        self._text.update(describe(item, self._reason, self._detail, self._now_s))
        if item != before:
            self.read_again()

    def read_again(self) -> None:
        """Have the shown item's detail read. However busy the goal, one reading runs at a time."""
        self._is_stale.set()

    async def _keep_reading(self) -> None:
        while await self._is_stale.wait():
            await asyncio.sleep(READING_DELAY_S)
            self._is_stale.clear()
            if self._item:
                await self._read(self._item)

    async def _read(self, item: BoardItem) -> None:
        try:
            detail = await asyncio.to_thread(read_detail, self._client, item)
        except (LifeloopError, ClientError) as error:
            detail, problem = None, Text(f"\nThe rest cannot be read: {trouble(error)}", BAD)
        else:
            problem = Text()
        if self._item and identity(self._item) == identity(item):
            self._detail = detail
            self._text.update(describe(self._item, self._reason, detail, self._now_s) + problem)
