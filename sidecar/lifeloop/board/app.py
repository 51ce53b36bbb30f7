"""The screen: lays out its parts, and turns keys into writes and new boards into pictures."""

import asyncio
from collections.abc import Callable
from typing import Literal

from msgspec.structs import replace
from rich.text import Text
from textual.app import ComposeResult
from textual.message import Message

from lifeloop.board.follower import Follower
from lifeloop.board.listing import HEADINGS, Listing, Progress, Selection
from lifeloop.board.pane import Pane
from lifeloop.board.verbs import ALWAYS_ASKING, Act, Question, Verbs
from lifeloop.client import Client, ClientError, OutcomeUnknown
from lifeloop.screen import prompt
from lifeloop.screen.app import ScreenApp, bindings
from lifeloop.screen.wording import BAD, GOOD, plain, trouble
from lifeloop_protocol.errors import LifeloopError, NotPermitted
from lifeloop_protocol.work.board import MAX_MATCHING_CHARS, Board, GetBoard

Page = Literal["detail", "diff", "help"]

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


class News(Message):
    """From the follower: a changed board, or why none could be read."""

    def __init__(self, news: Board | Exception) -> None:
        super().__init__()
        self.news = news


class BoardApp(ScreenApp):
    BINDINGS = bindings(_KEYS)
    CSS = """
    Progress { height: auto; background: $panel; }
    Listing { height: 1fr; }
    Pane { height: 25%; }
    .enlarged Listing { display: none; }
    .enlarged Pane { height: 1fr; }
    """

    def __init__(self, client: Client, operator_id: str, request: GetBoard, board: Board) -> None:
        super().__init__()
        self.board = board
        self.selection = Selection(board)
        self._client = client
        self._operator_id = operator_id
        self._follower = Follower(
            client, request, board.stamp, lambda news: self.post_message(News(news))
        )
        self._progress = Progress(board)
        self._listing = Listing(board, self.selection)
        self._pane = Pane(client)
        # What the pane shows while it has the whole screen.
        self._enlarged: Page | None = None
        # The last key's outcome; and why the board is out of date, if it is.
        self._said = Text()
        self._outage = ""

    def compose(self) -> ComposeResult:
        yield from (self._progress, self._listing, self._pane, self._prompt, self._key_line)

    def on_mount(self) -> None:
        self._follower.start()
        self._draw()

    def on_unmount(self) -> None:
        self._follower.stop()

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def on_news(self, message: News) -> None:
        if isinstance(message.news, Exception):
            self._outage = f"Out of date, and trying again: {trouble(message.news)}"
        else:
            self._outage = ""
            self.board = self._progress.board = self._listing.board = message.news
            self.selection.follow(self.board)
            if self.selection.item is None and self._enlarged != "help":
                self._enlarged = None
        self._draw()

    # Keys that look around.

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """The help hides what a verb would act on."""
        is_hidden = action == "verb" and self._enlarged == "help"
        return super().check_action(action, parameters) and not is_hidden

    def action_move(self, rows: int) -> None:
        if self._enlarged:
            self._pane.scroll_relative(y=rows, animate=False)
        else:
            self.selection.move(rows)
            self._say("")

    def action_group(self, step: int) -> None:
        self.selection.move_to_group(step)
        self._say("")

    def action_enlarge(self, page: Page) -> None:
        can_show = page == "help" or self.selection.item is not None
        self._enlarged = page if can_show and self._enlarged != page else None
        self._pane.scroll_home(animate=False)
        self._pane.read_again()  # The files may have changed, which no board tells.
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
        matching = words[:MAX_MATCHING_CHARS] or None
        self._follower.ask_now(replace(self._follower.request, matching=matching))
        self._draw()

    def action_finished(self) -> None:
        request = self._follower.request
        self._follower.ask_now(replace(request, include_finished=not request.include_finished))
        self._say("" if self.board.counts["finished"] else "Nothing here is finished yet.")

    # Keys that write.

    def action_verb(self, name: str, *arguments: str) -> None:
        if item := self.selection.item:
            verb = getattr(Verbs(self.board, item, self._operator_id), name)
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
            self._ask(step)
        self._say("")

    def _ask(self, question: Question) -> None:
        def on_typed(text: str) -> None:
            self._take_step(lambda: question.then(text))

        self._prompt.ask(question.prompt, on_typed)

    async def _write(self, act: Act) -> None:
        try:
            written = await asyncio.to_thread(self._client.call, act.method, act.params)
        except (LifeloopError, ClientError) as error:
            verdict = "Unsure" if isinstance(error, OutcomeUnknown) else "Not done"
            self._say(f"{verdict}: {trouble(error)}{_way_out(error)}", BAD)
        else:
            warnings = [f"{warning.message.rstrip('.')}." for warning in written.warnings]
            colour = HEADINGS["needs_you"][1] if warnings else GOOD
            self._say(" ".join([act.outcome, *warnings]), colour)
        self._follower.ask_now()

    # Drawing.

    def _say(self, words: str, style: str = "") -> None:
        self._said = Text(plain(words), style)
        self._draw()

    def _draw(self) -> None:
        self.set_class(self._enlarged is not None, "enlarged")
        self._progress.refresh(layout=True)
        self._listing.refresh()
        self._pane.display = bool(self._enlarged or self.board.goal_count)
        if self._enlarged == "help":
            acting = Text(f"\n\nYou act as the operator {self._operator_id}.")
            self._pane.show_page("Keys", prompt.every_key(_EVERY_KEY) + acting)
        else:
            self._pane.show_item(
                self.board,
                self.selection.group,
                self.selection.item,
                as_diff=self._enlarged == "diff",
            )
        troubles = [self._outage, *(warning.message for warning in self.board.warnings)]
        lines = [self._said, *(Text(plain(words), BAD) for words in troubles)]
        self._prompt.show(Text("\n").join(filter(None, lines)))
        self._show_keys(prompt.WHILE_TYPING if self._prompt.is_asking else self._hints())

    def _hints(self) -> list[prompt.Hint]:
        """The keys that are of use now, the most useful first."""
        item, matching = self.selection.item, self._follower.request.matching
        hints = [("esc", "back"), ("↑↓", "scroll")] if self._enlarged else []
        if matching and not self._enlarged:
            hints.append(("esc", f"stop finding “{plain(matching)[:12]}”"))
        if item and self._enlarged != "help":
            hints += Verbs(self.board, item, self._operator_id).hints()
        if self.board.goal_count and not self._enlarged:
            hints += [("enter", "detail"), ("f", "finished"), ("/", "find")]
        return hints


def _way_out(error: Exception) -> str:
    """Advice for a person whose name may not act, as when an agent has the same one."""
    if isinstance(error, NotPermitted) and error.fields.get("field") == "operator_id":
        return ". Start the board with --operator-id NAME"
    return ""
