"""The screen: lays out its parts, and turns keys into writes and new boards into pictures."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Literal

import anyio
from msgspec.structs import replace
from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Static

from lifeloop.board.detail import Detail, coloured, describe
from lifeloop.board.listing import HEADINGS, Listing, identity, made_at_s, progress, reason_of
from lifeloop.board.verbs import ALWAYS_ASKING, Act, Question, Verbs
from lifeloop.client import Client, OutcomeUnknown
from lifeloop.screen.app import WHILE_TYPING, Hint, ScreenApp, bindings, every_key
from lifeloop.screen.wording import BAD, FAILURES, FAINT, GOOD, plain, trouble
from lifeloop_protocol.errors import LifeloopError, NotPermitted
from lifeloop_protocol.work import board as wire
from lifeloop_protocol.work.views import DIFF, REVIEW, GetDiff, GetReview

View = Literal["detail", "diff", "help"]

POLL_INTERVAL_S = 0.5
_POLL_TIMEOUT_S = 10
# A detail asks git about the files, so rows that the person runs past are not all read.
READING_DELAY_S = 0.1

_KEYS = {
    "tab": "group(1)",
    "shift+tab": "group(-1)",
    "enter": "enlarge('detail')",
    "question_mark": "enlarge('help')",
    "d": "enlarge('diff')",
    "r": "verb('free')",
    "f": "finished",
    "a": "verb('answer')",
    "y": "verb('approve')",
    "n": "verb('reject')",
    "s": "verb('sign_off')",
    "g": "verb('assign')",
    "o": "verb('reopen')",
    "c": "verb('cancel')",
    **{str(digit): f"verb('prioritise', 'P{digit}')" for digit in range(5)},
}
_EVERY_KEY = {
    "a": "Answer a question; or approve a gate with a note",
    "y  n": "Approve or reject a gate; y also finishes or accepts a todo",
    "s": "Sign off",
    "d": "Show the diff of what the todo changed",
    "r": "Free a todo from its holder",
    "g": "Assign to an agent; with no name, to anyone",
    "0-4": "Set the priority; 0 is the most urgent",
    "o": "Reopen; or send back what waits for a sign-off",
    "c": "Cancel",
    "↑ ↓  k j": "Move; also page up, page down, home and end",
    "tab": "Go to the next group",
    "enter": "Give the detail the whole screen",
    "f": "Show or hide what is finished",
    "/": "Find, among all the todos",
    "esc": "Go back",
    "q": "Quit",
}


class BoardApp(ScreenApp):
    BINDINGS = bindings(_KEYS)
    CSS = """
    #progress { background: $panel; }
    Listing { height: 1fr; }
    Page { height: 25%; border-top: solid #707070; background: $surface; }
    .enlarged Listing { display: none; }
    .enlarged Page { height: 1fr; }
    """

    def __init__(
        self, client: Client, operator_id: str, request: wire.GetBoard, board: wire.Board
    ) -> None:
        super().__init__(client)
        self._operator_id = operator_id
        self._request = request
        self._progress = Static(id="progress")
        self._listing = Listing(board)
        # What the page shows while it has the whole screen.
        self._enlarged: View | None = None
        # Which item the page is about and whether as a diff; that item; and what was read of it.
        self._subject: tuple[tuple[str, str], bool] | None = None
        self._shown: wire.BoardItem | None = None
        self._detail: Detail | None = None
        self._board_is_stale, self._detail_is_stale = asyncio.Event(), asyncio.Event()
        # The last key's outcome; and why the board is out of date, if it is.
        self._said = Text()
        self._outage = ""

    def compose(self) -> ComposeResult:
        yield from (self._progress, self._listing, self._page, self._prompt, self._key_line)

    def on_mount(self) -> None:
        # They end with the parts that they draw.
        self._listing.run_worker(self._follow_board())
        self._page.run_worker(self._follow_detail())
        self._draw()

    # Reading.

    async def _follow_board(self) -> None:
        """One call is made at a time, so an older board never arrives after a newer one."""
        while True:
            with anyio.move_on_after(POLL_INTERVAL_S):
                await self._board_is_stale.wait()
            self._board_is_stale.clear()
            stamp = None if self._outage else self._listing.board.stamp
            request = replace(self._request, unless_stamp=stamp)
            call = partial(self._client.call, wire.BOARD, request, timeout_s=_POLL_TIMEOUT_S)
            try:  # In a thread that quitting does not wait for.
                board = await anyio.to_thread.run_sync(call, abandon_on_cancel=True)
            except FAILURES as error:
                self._outage = f"Out of date, and trying again: {trouble(error)}"
            else:
                if board.unchanged:
                    continue
                self._outage = ""
                self._listing.follow(board)
                if self._listing.item is None and self._enlarged != "help":
                    self._enlarged = None
            self._draw()

    async def _follow_detail(self) -> None:
        """However busy the goal, one reading runs at a time."""
        while await self._detail_is_stale.wait():
            await asyncio.sleep(READING_DELAY_S)
            self._detail_is_stale.clear()
            if subject := self._subject:
                detail = await self._read_detail(*subject[0], as_diff=subject[1])
                if subject == self._subject:
                    self._detail = detail
                    self._draw_page()

    async def _read_detail(self, goal_id: str, todo_id: str, *, as_diff: bool) -> Detail:
        try:
            if as_diff:
                return coloured(await self._call(DIFF, GetDiff(goal_id=goal_id, todo_id=todo_id)))
            return (
                await self._call(REVIEW, GetReview(goal_id=goal_id, todo_id=todo_id)),
                await self._call(wire.HISTORY, wire.GetHistory(goal_id=goal_id, todo_id=todo_id)),
            )
        except FAILURES as error:
            return Text(f"The rest cannot be read: {trouble(error)}", BAD)

    # Keys that look around.

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """The help hides what a verb would act on."""
        is_hidden = action == "verb" and self._enlarged == "help"
        return super().check_action(action, parameters) and not is_hidden

    def action_move(self, rows: int) -> None:
        if self._enlarged:
            self._page.scroll_relative(y=rows, animate=False)
        else:
            self._listing.move(rows)
            self._say("")

    def action_group(self, step: int) -> None:
        self._listing.move_to_group(step)
        self._say("")

    def action_enlarge(self, view: View) -> None:
        can_show = view == "help" or self._listing.item is not None
        self._enlarged = view if can_show and self._enlarged != view else None
        self._page.scroll_home(animate=False)
        self._detail_is_stale.set()  # The files may have changed, which no board tells.
        self._say("")

    def action_go_back(self) -> None:
        if self._prompt.is_asking:
            self._prompt.stop_asking()
        elif self._enlarged:
            self._enlarged = None
        else:
            self._find("")
        self._say("")

    def action_search(self) -> None:
        self._prompt.ask("Find words in a text, an id or an agent's name:", self._find)
        self._say("")

    def _find(self, words: str) -> None:
        self._request = replace(self._request, matching=words[: wire.MAX_MATCHING_CHARS] or None)
        self._board_is_stale.set()
        self._draw()

    def action_finished(self) -> None:
        self._request = replace(self._request, include_finished=not self._request.include_finished)
        self._board_is_stale.set()
        self._say("" if self._listing.board.counts["finished"] else "Nothing here is finished yet.")

    # Keys that write.

    def action_verb(self, name: str, *arguments: str) -> None:
        if item := self._listing.item:
            verb = getattr(Verbs(self._listing.board, item, self._operator_id), name)
            self._take_step(lambda: verb(*arguments))
        else:
            self._say("Nothing is selected. Choose a row with ↓ or ↑ first.", BAD)
        if name in ALWAYS_ASKING and not self._prompt.is_asking:
            # The person may be typing their line already, and its letters must not act as keys.
            self._prompt.ask("Press enter or esc to go on.", lambda text: self._say(""))
            self._draw()

    def _take_step(self, next_step: Callable[[], Act | Question]) -> None:
        try:
            step = next_step()
        except LifeloopError as error:
            self._say(f"Not done: {error.reason}", BAD)
            return
        if isinstance(step, Act):
            self.run_worker(self._write(step))
        else:
            self._prompt.ask(step.prompt, lambda text: self._take_step(partial(step.then, text)))
        self._say("")

    async def _write(self, act: Act) -> None:
        try:
            written = await self._call(act.method, act.params)
        except FAILURES as error:
            verdict = "Unsure" if isinstance(error, OutcomeUnknown) else "Not done"
            self._say(f"{verdict}: {trouble(error)}{_way_out(error)}", BAD)
        else:
            warnings = [f"{warning.message.rstrip('.')}." for warning in written.warnings]
            colour = HEADINGS["needs_you"][1] if warnings else GOOD
            self._say(" ".join([act.outcome, *warnings]), colour)
        self._board_is_stale.set()

    # Drawing.

    def _say(self, words: str, style: str = "") -> None:
        self._said = Text(plain(words), style)
        self._draw()

    def _draw(self) -> None:
        self.set_class(self._enlarged is not None, "enlarged")
        board = self._listing.board
        self._progress.update(progress(board, self.size.width))
        self._listing.refresh()
        self._page.display = bool(self._enlarged or board.goal_count)
        self._draw_page()
        troubles = [self._outage, *(warning.message for warning in board.warnings)]
        lines = [self._said, *(Text(plain(words), BAD) for words in troubles)]
        self._prompt.show(Text("\n").join(filter(None, lines)))
        self._show_keys(WHILE_TYPING if self._prompt.is_asking else self._hints())

    def _draw_page(self) -> None:
        board, group, item = self._listing.board, self._listing.group, self._listing.item
        subject = None
        if item and self._enlarged != "help":
            subject = identity(item), self._enlarged == "diff"
        if subject != self._subject:
            self._subject, self._shown, self._detail = subject, None, None
            self._page.scroll_home(animate=False)
        if item != self._shown:
            self._shown = item
            self._detail_is_stale.set()
        if self._enlarged == "help":
            acting = Text(f"\n\nYou act as the operator {self._operator_id}.")
            self._page.show(Text("Keys"), every_key(_EVERY_KEY) + acting)
        elif item and group:
            text = describe(item, reason_of(item, group, board), self._detail, made_at_s(board))
            self._page.show(Text(f"{item.goal_id} {item.todo_id}"), text)
        else:
            self._page.show(Text(), Text("Press ↓ or ↑ to select a row.", FAINT))

    def _hints(self) -> list[Hint]:
        """The keys that are of use now, the most useful first."""
        item, matching = self._listing.item, self._request.matching
        hints = [("esc", "back"), ("↑↓", "scroll")] if self._enlarged else []
        if matching and not self._enlarged:
            hints.append(("esc", f"stop finding “{plain(matching)[:12]}”"))
        if item and self._enlarged != "help":
            hints += Verbs(self._listing.board, item, self._operator_id).hints()
        if self._listing.board.goal_count and not self._enlarged:
            hints += [("enter", "detail"), ("f", "finished"), ("/", "find")]
        return hints


def _way_out(error: Exception) -> str:
    """Advice for a person whose name may not act, as when an agent has the same one."""
    if isinstance(error, NotPermitted) and error.fields.get("field") == "operator_id":
        return ". Start the board with --operator-id NAME"
    return ""
